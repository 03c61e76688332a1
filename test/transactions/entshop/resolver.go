package entshop

import (
	"context"

	"github.com/gqlonce/gqlonce/test/transactions/entshop/ent"
)

// Resolver writes orders in the operation's transaction. Each field calls it last, with its own name,
// so that a test can count the field, fail it or hold it up.
type Resolver func(ctx context.Context, field string) error

// Mutation implements ResolverRoot.
func (r Resolver) Mutation() MutationResolver { return r }

// Order implements ResolverRoot.
func (r Resolver) Order() OrderResolver { return r }

// Query implements ResolverRoot.
func (r Resolver) Query() QueryResolver { return r }

// Ready implements QueryResolver.
func (Resolver) Ready(context.Context) (bool, error) { return true, nil }

// Hold implements MutationResolver.
func (r Resolver) Hold(ctx context.Context, customer string) (*ent.Order, error) {
	order, err := ent.FromContext(ctx).Order.Create().SetCustomer(customer).Save(ctx)
	if err != nil {
		return nil, err
	}
	return order, r(ctx, "order")
}

// Rerun implements MutationResolver.
func (r Resolver) Rerun(ctx context.Context, customer string) (*ent.Order, error) {
	return r.Hold(ctx, customer)
}

// Audit implements MutationResolver.
func (r Resolver) Audit(ctx context.Context) (bool, error) { return true, r(ctx, "audit") }

// Notify implements MutationResolver.
func (r Resolver) Notify(ctx context.Context) (*bool, error) { return new(true), r(ctx, "notify") }

// Receipt implements OrderResolver.
func (r Resolver) Receipt(ctx context.Context, _ *ent.Order) (*string, error) {
	return new("paid"), r(ctx, "receipt")
}

// Total implements OrderResolver.
func (r Resolver) Total(ctx context.Context, _ *ent.Order) (int, error) { return 5, r(ctx, "total") }
