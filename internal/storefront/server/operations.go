package server

import (
	"context"
	"math"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/gqlerror"
	"golang.org/x/sync/semaphore"
)

// operations bounds running GraphQL operations in time, and counts them, because http.Server.Shutdown does not wait
// for those on a WebSocket.
type operations struct {
	timeout time.Duration
	slots   *semaphore.Weighted
}

func newOperations(timeout time.Duration) *operations {
	return &operations{timeout: timeout, slots: semaphore.NewWeighted(math.MaxInt64)}
}

func (o *operations) admit(ctx context.Context, next graphql.OperationHandler) graphql.ResponseHandler {
	if !o.slots.TryAcquire(1) {
		refusal := coded("SHUTTING_DOWN", "the server is shutting down and ran nothing: connect again and retry")
		refusal.Extensions["retryable"] = true
		return graphql.OneShot(&graphql.Response{Errors: gqlerror.List{refusal}})
	}
	limited, cancel := context.WithTimeout(ctx, o.timeout)
	// Every transport ends ctx once it has sent the response.
	context.AfterFunc(ctx, func() {
		cancel()
		o.slots.Release(1)
	})
	return next(limited)
}

// drain refuses new operations and waits for the running ones.
func (o *operations) drain(ctx context.Context) error {
	return o.slots.Acquire(ctx, math.MaxInt64)
}
