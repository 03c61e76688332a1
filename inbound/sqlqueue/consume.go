package sqlqueue

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/inbound/internal/delivery"
	"github.com/gqlonce/gqlonce/internal/backoff"
	"github.com/gqlonce/gqlonce/internal/sqldb"
)

// pollEvery bounds the wait for a retry that has come up, or for an event from another process.
const pollEvery = 100 * time.Millisecond

// consumer is one call of Consume. It claims only what it can start at once, so a stop has nothing to give back.
type consumer struct {
	*Queue
	handle   inbound.EventFunc
	cursor   string // the queue that was served last
	handlers sync.WaitGroup
	freed    chan struct{}

	mu      sync.Mutex // guards the fields below
	running map[string]int
	total   int
}

// claim is an event under a lease.
type claim struct {
	id                   int64
	queue, owner         string
	message              []byte
	attempts, deliveries int
}

// Consume implements [inbound.Queue].
func (q *Queue) Consume(ctx context.Context, handle inbound.EventFunc) error {
	return q.calls.Run(ctx, func(ctx context.Context) error {
		c := &consumer{Queue: q, handle: handle, freed: make(chan struct{}, 1), running: map[string]int{}}
		defer c.handlers.Wait()
		for failing := false; ctx.Err() == nil; {
			more, err := c.serveTurn(ctx)
			if err != nil && !failing && ctx.Err() == nil {
				q.policy.Logger.Warn().Err(err).Msg("cannot read the queue; trying again")
			}
			if failing = err != nil; failing {
				backoff.Sleep(ctx, delivery.RetryPause)
			} else if !more {
				select {
				case <-c.freed:
				case <-q.arrived:
				case <-time.After(pollEvery):
				case <-ctx.Done():
				}
			}
		}
		return nil
	})
}

// serveTurn shares the free workers among the next queues that have events due, and reports whether it found any.
func (c *consumer) serveTurn(ctx context.Context) (bool, error) {
	c.mu.Lock()
	running, free := maps.Clone(c.running), c.policy.Workers-c.total
	c.mu.Unlock()
	if free == 0 {
		return false, nil
	}

	// Queues that have their share already are passed over, so as many more are asked for.
	limit := free + len(running)
	names, err := c.due(ctx, c.cursor, limit)
	if err == nil && len(names) < limit && c.cursor != "" {
		var first []string
		first, err = c.due(ctx, "", limit-len(names))
		names = append(names, slices.DeleteFunc(first, func(name string) bool { return slices.Contains(names, name) })...)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return running[name] >= c.policy.TenantWorkers() })
	if err != nil || len(names) == 0 {
		return false, err
	}
	names = names[:min(len(names), free)]
	c.cursor = names[len(names)-1]

	var claims errgroup.Group // together, so that they share a commit
	for _, name := range names {
		claims.Go(func() error { return c.start(ctx, name, min(free/len(names), c.policy.TenantWorkers()-running[name])) })
	}
	return true, claims.Wait()
}

func (c *consumer) due(ctx context.Context, after string, limit int) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return sqldb.Read(ctx, c.db, sqldb.Column[string], dueSQL, after, limit)
}

// start claims up to limit events of a queue, and starts a handler for each.
func (c *consumer) start(ctx context.Context, queue string, limit int) error {
	// A claim that a stop cut short would leave its events waiting for the lease to lapse.
	claiming, cancel := delivery.Linger(ctx)
	defer cancel()
	owner := rand.Text()
	var claims []claim
	err := c.write(claiming, queue, func(locked *lockedQueue) (err error) {
		claims, err = sqldb.Select(locked.Tx, func(e *claim) []any { return []any{&e.id, &e.message, &e.attempts, &e.deliveries} },
			claimSQL, queue, owner, c.lease.Milliseconds(), limit)
		return err
	})
	if err != nil {
		return err
	}
	for _, e := range claims {
		e.queue, e.owner = queue, owner
		c.count(queue, 1)
		c.handlers.Go(func() {
			c.work(ctx, e)
			c.count(queue, -1)
			signal(c.freed)
		})
	}
	return nil
}

func (c *consumer) count(queue string, change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.total += change
	if c.running[queue] += change; c.running[queue] == 0 {
		delete(c.running, queue)
	}
}

func (c *consumer) work(ctx context.Context, e claim) {
	var failure *delivery.Failure
	if lost := e.deliveries - 1; lost > delivery.MaxLost {
		failure = &delivery.Failure{Reason: delivery.LostReason, Attempts: e.attempts}
		c.policy.Logger.Error().Str("queue", e.queue).Str("reason", failure.Reason).Msg("event dead-lettered")
	} else {
		held, release := context.WithCancel(context.WithoutCancel(ctx))
		c.handlers.Go(func() { c.renewUntil(held, e) })
		failure = c.policy.Handle(ctx, c.handle, e.message, e.attempts)
		release()
	}
	c.policy.Record(ctx, func(ctx context.Context) error {
		return c.write(ctx, e.queue, func(locked *lockedQueue) error {
			return e.settle(locked, failure)
		})
	})
}

func (c *consumer) renewUntil(ctx context.Context, e claim) {
	for backoff.Sleep(ctx, c.lease/3) {
		// At worst the lease lapses, and the event is delivered twice.
		_ = c.write(ctx, e.queue, func(locked *lockedQueue) error {
			_, err := locked.Exec(renewSQL, e.id, e.owner, c.lease.Milliseconds())
			return err
		})
	}
}

// settle changes nothing if another consumer has taken the event over, so it is safe to repeat.
func (e claim) settle(locked *lockedQueue, failure *delivery.Failure) (err error) {
	var left int
	switch {
	case failure == nil:
		left, err = locked.Exec(finishSQL, e.id, e.owner)
	case failure.RetryIn == 0:
		left, err = locked.Exec(burySQL, e.id, e.owner, failure.Attempts, failure.Reason)
	default:
		_, err = locked.Exec(retrySQL, e.id, e.owner, failure.Attempts, failure.Reason, failure.RetryIn.Milliseconds())
	}
	locked.size -= left
	return err
}
