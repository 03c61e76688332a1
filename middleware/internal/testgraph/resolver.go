// Package testgraph is a generated gqlgen server whose behaviour tests script.
package testgraph

//go:generate go run github.com/99designs/gqlgen generate

import (
	"context"
	"io"
	"strconv"

	"github.com/99designs/gqlgen/graphql"
)

// Fragile is a scalar whose marshalling panics on the value "panic".
type Fragile string

// MarshalGQL implements graphql.Marshaler.
func (f Fragile) MarshalGQL(w io.Writer) {
	if f == "panic" {
		panic("cannot marshal")
	}
	graphql.MarshalString(string(f)).MarshalGQL(w)
}

// UnmarshalGQL implements graphql.Unmarshaler.
func (f *Fragile) UnmarshalGQL(any) error { return nil }

// Resolver sends every mutation to Work, and every nested field of an order to Nested.
type Resolver struct {
	Work   func(context.Context) (*Order, error)
	Nested func(context.Context) (string, error)
}

// Mutation implements ResolverRoot.
func (r *Resolver) Mutation() MutationResolver { return resolvers{r} }

// Query implements ResolverRoot.
func (r *Resolver) Query() QueryResolver { return resolvers{r} }

// Subscription implements ResolverRoot.
func (r *Resolver) Subscription() SubscriptionResolver { return resolvers{r} }

// Order implements ResolverRoot.
func (r *Resolver) Order() OrderResolver { return resolvers{r} }

// Billing implements ResolverRoot.
func (r *Resolver) Billing() BillingResolver { return resolvers{r} }

type resolvers struct{ script *Resolver }

func (resolvers) Ping(context.Context) (string, error) { return "pong", nil }

func (resolvers) Ticks(context.Context) (<-chan int, error) {
	ticks := make(chan int, 1)
	ticks <- 1
	close(ticks)
	return ticks, nil
}

func (r resolvers) Customer(ctx context.Context, _ *Order) (string, error) {
	return r.script.Nested(ctx)
}

func (r resolvers) Note(ctx context.Context, _ *Order) (*string, error) {
	note, err := r.script.Nested(ctx)
	return &note, err
}

func (r resolvers) OrderCreate(ctx context.Context, _ OrderInput) (*Order, error) {
	return r.script.Work(ctx)
}

func (r resolvers) OrderMaybe(ctx context.Context, _ OrderInput) (*Order, error) {
	return r.script.Work(ctx)
}

func (r resolvers) OrderRerun(ctx context.Context, _ OrderInput) (*Order, error) {
	return r.script.Work(ctx)
}

func (r resolvers) OrderRefundCreate(ctx context.Context, _ OrderInput) (*Order, error) {
	return r.script.Work(ctx)
}

func (r resolvers) OrderDeclared(ctx context.Context, _ OrderInput, _ *string) (*Order, error) {
	return r.script.Work(ctx)
}

func (r resolvers) OrderOwnKey(ctx context.Context, _ KeyedInput) (*Order, error) {
	return r.script.Work(ctx)
}

func (r resolvers) OrderUpsert(ctx context.Context, _ string) (*Order, error) {
	return r.script.Work(ctx)
}

func (r resolvers) OrderSave(ctx context.Context, _ OrderInput) (*Order, error) {
	return r.script.Work(ctx)
}

func (r resolvers) OrderUnmarked(ctx context.Context) (*Order, error) { return r.script.Work(ctx) }

func (r resolvers) OrderAudited(ctx context.Context) (*Order, error) { return r.script.Work(ctx) }

func (resolvers) Billing(context.Context) (*Billing, error) { return &Billing{}, nil }

func (r resolvers) Charge(ctx context.Context, _ *Billing, _ OrderInput) (*Order, error) {
	return r.script.Work(ctx)
}

func (r resolvers) Outcomes(ctx context.Context) ([]Outcome, error) {
	order, err := r.script.Work(ctx)
	return []Outcome{order, &Problem{Reason: "<none>"}, nil}, err
}

func (r resolvers) Echo(ctx context.Context, value any) (any, error) {
	_, err := r.script.Work(ctx)
	return value, err
}

func (r resolvers) Upload(ctx context.Context, file graphql.Upload) (string, error) {
	if _, err := r.script.Work(ctx); err != nil {
		return "", err
	}
	size, err := io.Copy(io.Discard, file.File)
	return strconv.FormatInt(size, 10), err
}
