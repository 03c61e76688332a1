package delivery

import (
	"context"
	"sync"
	"time"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/internal/backoff"
)

const (
	// RetryPause is the wait before a database or a broker is tried again.
	RetryPause = 500 * time.Millisecond
	// stopGrace is how long a stopping consumer tries to record an outcome.
	stopGrace = 5 * time.Second
)

// Calls lets Close end a queue's long calls and wait for them.
type Calls struct {
	open  context.Context
	close context.CancelCauseFunc

	mu      sync.Mutex // orders Run and Close
	running sync.WaitGroup
}

// NewCalls returns an open set of calls.
func NewCalls() *Calls {
	c := &Calls{}
	c.open, c.close = context.WithCancelCause(context.Background())
	return c
}

// Run calls f with a context that Close also ends.
func (c *Calls) Run(ctx context.Context, f func(context.Context) error) error {
	c.mu.Lock()
	if c.open.Err() != nil {
		c.mu.Unlock()
		return inbound.ErrQueueClosed
	}
	c.running.Add(1)
	c.mu.Unlock()
	defer c.running.Done()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.open, cancel)()
	return f(ctx)
}

// Close ends the running calls, waits for them, and refuses more.
func (c *Calls) Close() {
	c.mu.Lock()
	c.close(inbound.ErrQueueClosed)
	c.mu.Unlock()
	c.running.Wait()
}

// Linger returns a context that ends a few seconds after ctx has, counted from now at the earliest.
func Linger(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		backoff.Sleep(longer, stopGrace)
		cancel()
	})
	return longer, func() {
		stop()
		cancel()
	}
}

// Record repeats write, which records a message's outcome, until it succeeds or ctx has been over for a few
// seconds. In that case the message is delivered again.
func (p Policy) Record(ctx context.Context, write func(context.Context) error) {
	ctx, cancel := Linger(ctx)
	defer cancel()
	for first := true; ; first = false {
		err := write(ctx)
		if err == nil {
			return
		}
		if first {
			p.Logger.Warn().Err(err).Msg("cannot record an event's outcome yet; it may be delivered again")
		}
		if !backoff.Sleep(ctx, RetryPause) {
			return
		}
	}
}
