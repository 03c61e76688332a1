package graph

import (
	"context"
	"regexp"
	"strings"

	"github.com/99designs/gqlgen/graphql"

	"github.com/gqlonce/gqlonce/graph/model"
	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

var orderID = regexp.MustCompile(`order_[0-9a-f-]{36}`)

// Reference is the guard's Config.Reference. It names the order that a mutation is about, so that an operator can get
// from a key to its buyer. A record shows it in clear, so nothing else of the caller's text is kept.
func Reference(ctx context.Context) string {
	field := graphql.GetFieldContext(ctx)
	if field == nil {
		return ""
	}
	var id string
	switch input := field.Args["input"].(type) {
	case shop.ReceiptInput:
		id = input.OrderID
	case shop.ShipmentInput:
		id = input.OrderID
	case shop.RefundInput:
		id = input.OrderID
	case model.OrderBillingRetryInput:
		id = input.OrderID
	}
	return orderID.FindString(strings.ToLower(id))
}
