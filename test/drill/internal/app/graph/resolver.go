// Package graph is the drill's generated gqlgen server.
package graph

//go:generate go tool gqlgen generate

import "context"

// Resolver is the work of both mutations.
type Resolver func(context.Context) (string, error)

// Mutation implements ResolverRoot.
func (r Resolver) Mutation() MutationResolver { return r }

// Query implements ResolverRoot.
func (r Resolver) Query() QueryResolver { return r }

// Ready implements QueryResolver.
func (Resolver) Ready(context.Context) (bool, error) { return true, nil }

// Hold implements MutationResolver.
func (r Resolver) Hold(ctx context.Context, _ int, _ *string) (string, error) { return r(ctx) }

// Rerun implements MutationResolver.
func (r Resolver) Rerun(ctx context.Context, _ int, _ *string) (string, error) { return r(ctx) }
