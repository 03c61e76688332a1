package inbound

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"
)

// maxOverdue bounds the events that a publisher which ignores its deadline can hold in memory.
const maxOverdue = 256

var errPanicked = errors.New("panic")

// publish gives up at the deadline even if the publisher does not, so that the claim is free for the retry.
func (g *Gateway) publish(ctx context.Context, deadline time.Time, event Event) error {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if err := ctx.Err(); err != nil {
		return err
	}
	if g.overdue.Load() >= maxOverdue {
		return fmt.Errorf("%d earlier calls to Publish have not returned", maxOverdue)
	}
	if event.Unreadable != "" {
		g.config.Logger.Warn().Ctx(ctx).Str("source", event.Source).Str("cause", event.Unreadable).
			Msg("inbound event is unreadable")
	}
	return await(ctx, func() error {
		inTime := context.AfterFunc(ctx, func() { g.overdue.Add(1) })
		defer func() {
			if !inTime() {
				g.overdue.Add(-1)
			}
		}()
		return g.config.Publisher.Publish(ctx, event)
	})
}

// await returns work's error, or leaves it running when ctx ends.
func await(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- contain(work) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// contain turns a panic into an error, as net/http does not recover other goroutines.
// The panic's value is left out because it may quote an event.
func contain(work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%w with a %T:\n%s", errPanicked, value, debug.Stack())
		}
	}()
	return work()
}
