// Package graph is the application's generated gqlgen server.
package graph

//go:generate go tool gqlgen generate

import "context"

// Resolver is the work of every mutation.
type Resolver func(ctx context.Context, job string) ([]byte, error)

// Billing implements ResolverRoot.
func (r Resolver) Billing() BillingResolver { return r }

// Mutation implements ResolverRoot.
func (r Resolver) Mutation() MutationResolver { return mutations{r} }

// Query implements ResolverRoot.
func (r Resolver) Query() QueryResolver { return r }

// Ready implements QueryResolver.
func (Resolver) Ready(context.Context) (bool, error) { return true, nil }

// Charge implements BillingResolver.
func (r Resolver) Charge(ctx context.Context, _ *Billing, job string) (*Receipt, error) {
	text, err := r(ctx, job)
	return &Receipt{Text: string(text)}, err
}

type mutations struct{ work Resolver }

func (m mutations) Hold(ctx context.Context, job string, _ *string) (*Receipt, error) {
	return m.work.Charge(ctx, nil, job)
}

func (m mutations) Rerun(ctx context.Context, job string, _ *string) (*Receipt, error) {
	return m.work.Charge(ctx, nil, job)
}

func (mutations) Billing(context.Context) (*Billing, error) { return &Billing{}, nil }
