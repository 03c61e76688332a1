package server

import (
	"context"
	"net/http"
	"slices"

	"github.com/99designs/gqlgen/graphql"

	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

// customerFields are the root fields that a customer's token may call. A new field is closed until it is listed here.
var customerFields = []string{"orderCreate", "orderBillingRetry", "order", "orders", "idempotencyStatus", "__schema", "__type"}

var errCustomer = &shop.Error{Code: shop.Forbidden, Message: "a customer's token can only place, pay and read that customer's orders"}

func confineCustomers(ctx context.Context, next graphql.RootResolver) graphql.Marshaler {
	if shop.Customer(ctx) == "" || slices.Contains(customerFields, graphql.GetRootFieldContext(ctx).Field.Name) {
		return next(ctx)
	}
	graphql.AddError(ctx, errCustomer)
	return graphql.Null
}

// barCustomers keeps a REST route for the workspace's own tokens.
func barCustomers(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if shop.Customer(r.Context()) != "" {
			writeRESTError(w, r, http.StatusForbidden, errCustomer)
			return
		}
		next.ServeHTTP(w, r)
	})
}
