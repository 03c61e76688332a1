package shop

import (
	"context"
	"errors"

	"github.com/99designs/gqlgen/graphql"

	"github.com/gqlonce/gqlonce/guard"
)

// InvalidError refuses input. Resolvers return it only before their first effect.
type InvalidError string

func (e InvalidError) Error() string { return string(e) }

// FreeKeyIfInvalid is for srv.AroundFields.
func FreeKeyIfInvalid(ctx context.Context, next graphql.Resolver) (any, error) {
	result, err := next(ctx)
	if _, invalid := errors.AsType[InvalidError](err); invalid {
		guard.NoEffect(ctx)
	}
	return result, err
}
