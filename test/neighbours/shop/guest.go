package shop

import (
	"context"
	"errors"

	"github.com/99designs/gqlgen/graphql"
)

// Scope is guard.Config.Scope. The prefixes keep a cart and a user with the same id apart.
func Scope(ctx context.Context) string {
	if field := graphql.GetFieldContext(ctx); field != nil && field.Field.Name == "checkout" {
		return "cart:" + field.Args["cartId"].(string)
	}
	if id := sessionOf(ctx).userID; id != "" {
		return "user:" + id
	}
	return ""
}

// OwnsCart implements @ownsCart, which runs before a replay too.
func OwnsCart(ctx context.Context, _ any, next graphql.Resolver) (any, error) {
	if own := sessionOf(ctx).cartID; own == "" || own != graphql.GetFieldContext(ctx).Args["cartId"] {
		return nil, errors.New("this is not your cart")
	}
	return next(ctx)
}
