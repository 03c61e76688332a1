// Package split is the shop's code as gqlgen generates it in a file for each schema file, with function syntax and no panic handler.
package split

//go:generate go tool gqlgen generate

import (
	"github.com/99designs/gqlgen/graphql"

	"github.com/gqlonce/gqlonce/test/neighbours/shop"
)

var ownsCart = shop.OwnsCart // gqlgen.yml names it.

// New returns the generated schema, unguarded.
func New(r *shop.Resolver) graphql.ExecutableSchema {
	return NewExecutableSchema(Config{Resolvers: root{r}})
}

type root struct{ r *shop.Resolver }

func (r root) Billing() BillingResolver           { return r.r }
func (r root) Entity() EntityResolver             { return r.r }
func (r root) Mutation() MutationResolver         { return r.r }
func (r root) Order() OrderResolver               { return r.r }
func (r root) Query() QueryResolver               { return r.r }
func (r root) Subscription() SubscriptionResolver { return r.r }
