package guard

import (
	"context"

	"github.com/gqlonce/gqlonce/internal/adapter"
)

// The tests of the policy stand in for an adapter.
type (
	Attempt = attempt
	Request = adapter.Request
	Result  = adapter.Result
)

func (g *Guard) Begin(ctx context.Context, request Request) (*Attempt, *Error) {
	return g.begin(ctx, request)
}
