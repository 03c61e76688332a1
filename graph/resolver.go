// Package graph is the reference storefront's GraphQL schema, with resolvers that only call the shop.
package graph

//go:generate go run github.com/99designs/gqlgen generate

import (
	"time"

	"github.com/99designs/gqlgen/graphql"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/storefront/egress"
	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

// Resolver holds what the resolvers call.
type Resolver struct {
	Shop  *shop.Shop
	Guard *guard.Guard
	// Egress says where a webhook may be.
	Egress egress.Policy
}

// NewSchema returns the executable schema, in which a page costs as much as the items on it.
func NewSchema(resolver *Resolver) graphql.ExecutableSchema {
	config := Config{Resolvers: resolver}
	config.Complexity.Query.Orders = func(each int, _ *time.Time, first int, _ *string) int {
		return pageCost(each, first)
	}
	config.Complexity.Wallet.Debits = func(each, first int, _ *string) int { return pageCost(each, first) }
	return NewExecutableSchema(config)
}

func pageCost(each, first int) int { return each * min(max(first, 1), shop.MaxPageSize) }

func nullIfZero(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC())
}
