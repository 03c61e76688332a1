// Package shop is a small application on SQL. Each of its other Go files is one recipe of docs/recipes.md.
package shop

import (
	"context"
	"database/sql"
	"net/http"

	"github.com/99designs/gqlgen/graphql"

	"github.com/gqlonce/gqlonce/guard"
)

// DDL creates the tables. An order of more than 100 breaks a constraint that is checked only at the commit.
const DDL = `
CREATE TABLE approvals (quantity INTEGER PRIMARY KEY);
CREATE TABLE orders (
	id          INTEGER PRIMARY KEY,
	request_key TEXT NOT NULL,
	approval    INTEGER REFERENCES approvals DEFERRABLE INITIALLY DEFERRED
)`

// Order is a row of orders.
type Order struct{ ID string }

// IsEntity is for federation.
func (Order) IsEntity() {}

// Billing is a namespace.
type Billing struct{}

// Resolver resolves every type of the schema.
type Resolver struct {
	DB    *sql.DB
	Guard *guard.Guard
	// Fulfil is called once an order's row is written.
	Fulfil func(ctx context.Context, quantity int) error
	// LoadProduct returns the name of an order's product.
	LoadProduct func(ctx context.Context, orderID string) (string, error)
	// Placed feeds the subscription.
	Placed func(ctx context.Context) <-chan graphql.Event[*Order]
}

// OrderCreate writes an order, in the operation's transaction if there is one.
func (r *Resolver) OrderCreate(ctx context.Context, quantity int, _ *string) (*Order, error) {
	if quantity < 1 {
		return nil, InvalidError("the quantity must be at least 1")
	}
	queryRow := r.DB.QueryRowContext
	if tx, ok := ctx.Value(txKey{}).(*sql.Tx); ok {
		queryRow = tx.QueryRowContext
	}
	var order Order
	err := queryRow(ctx, `INSERT INTO orders (request_key, approval) VALUES ($1, iif($2 > 100, $2, NULL)) RETURNING id`,
		guard.DownstreamKey(ctx, "order"), quantity).Scan(&order.ID)
	if err != nil {
		return nil, err
	}
	return &order, r.Fulfil(ctx, quantity)
}

// Checkout orders what is in a cart.
func (r *Resolver) Checkout(ctx context.Context, _ string) (*Order, error) {
	return r.OrderCreate(ctx, 1, nil)
}

// OrderImport is a mutation that nobody has marked yet.
func (r *Resolver) OrderImport(ctx context.Context) (*Order, error) {
	return r.OrderCreate(ctx, 1, nil)
}

// Billing opens the namespace.
func (*Resolver) Billing(context.Context) (*Billing, error) { return &Billing{}, nil }

// Charge is the mutation in the namespace.
func (r *Resolver) Charge(ctx context.Context, _ *Billing, quantity int) (*Order, error) {
	return r.OrderCreate(ctx, quantity, nil)
}

// Product is a nested resolver.
func (r *Resolver) Product(ctx context.Context, order *Order) (string, error) {
	return r.LoadProduct(ctx, order.ID)
}

// OrderPlaced is the subscription.
func (r *Resolver) OrderPlaced(ctx context.Context) (<-chan graphql.Event[*Order], error) {
	return r.Placed(ctx), nil
}

// FindOrderByID resolves federation's references.
func (*Resolver) FindOrderByID(_ context.Context, id string) (*Order, error) {
	return &Order{ID: id}, nil
}

type session struct{ userID, cartID string }

type sessionKey struct{}

// Sessions stands for an application's sign-in and cart cookie: it believes the User and Cart headers.
func Sessions(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s := session{userID: r.Header.Get("User"), cartID: r.Header.Get("Cart")}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), sessionKey{}, s)))
	})
}

func sessionOf(ctx context.Context) session {
	s, _ := ctx.Value(sessionKey{}).(session)
	return s
}
