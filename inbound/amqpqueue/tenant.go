package amqpqueue

import (
	"context"
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/semaphore"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/inbound/internal/delivery"
)

// fetched is an event that waits for a worker.
type fetched struct {
	amqp.Delivery
	message message
	at      time.Time
}

// tenant serves one tenant's queue.
//
// The broker closes the channel, and so delivers again what every handler is working on, once any one delivery has
// been held for 30 minutes. With many tenants behind, a turn can take longer than that. So an event that has waited for
// maxHold goes back to its queue, while the tenant keeps its place in the line for the event that comes instead.
type tenant struct {
	*consumer
	share   *semaphore.Weighted
	waiting []fetched // oldest first
	turn    chan bool // nil unless the tenant is in the line; gives false if the wait was cut short
}

func (c *consumer) serveTenant(ctx context.Context, queue string, deliveries <-chan amqp.Delivery) {
	t := &tenant{consumer: c, share: semaphore.NewWeighted(int64(c.policy.TenantWorkers()))}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	fetch := func(d amqp.Delivery) {
		m := c.names.read(d)
		m.home = queue
		t.waiting = append(t.waiting, fetched{d, m, time.Now()})
	}
	for open := true; open && ctx.Err() == nil; {
		var overdue <-chan time.Time
		if len(t.waiting) > 0 {
			t.joinLine(ctx)
			overdue = time.After(c.maxHold - time.Since(t.waiting[0].at))
		}
		var d amqp.Delivery
		select {
		case d, open = <-deliveries:
			if open {
				fetch(d)
			}
		case granted := <-t.turn:
			t.takeTurn(ctx, granted)
		case <-overdue:
			t.giveBack(ctx, t.next())
		case <-ctx.Done():
		}
	}

	if cancel(); t.turn != nil {
		t.takeTurn(ctx, <-t.turn)
	}
	for d := range until(ctx, deliveries) {
		fetch(d)
	}
	for _, f := range t.waiting {
		// The broker counts each return towards its delivery limit. A fresh copy keeps stops from adding up.
		if f.Redelivered {
			t.giveBack(ctx, f)
		}
	}
}

func (t *tenant) joinLine(ctx context.Context) {
	if t.turn != nil {
		return
	}
	turn := make(chan bool, 1)
	t.turn = turn
	go func() { turn <- t.share.Acquire(ctx, 1) == nil && t.workers.Acquire(ctx, 1) == nil }()
}

// takeTurn starts the oldest event on the worker that was granted, or passes the worker on.
func (t *tenant) takeTurn(ctx context.Context, granted bool) {
	t.turn = nil
	release := func() {
		t.workers.Release(1)
		t.share.Release(1)
	}
	switch {
	case !granted:
	case len(t.waiting) == 0 || ctx.Err() != nil:
		release()
	default:
		f := t.next()
		t.tasks.Go(func() {
			failure := t.policy.Handle(ctx, t.handle, f.message.body, f.message.attempts)
			release()
			t.settle(ctx, f.Delivery, f.message, failure)
		})
	}
}

func (t *tenant) next() fetched {
	f := t.waiting[0]
	t.waiting[0], t.waiting = fetched{}, t.waiting[1:]
	return f
}

// giveBack queues a fresh copy, by way of a retry if the queue is full. If that fails too, closing returns the event.
func (t *tenant) giveBack(ctx context.Context, f fetched) {
	t.tasks.Go(func() {
		t.policy.Record(ctx, func(ctx context.Context) error {
			m := f.message.requeued()
			err := t.move(ctx, f.Delivery, m.home, m)
			if errors.Is(err, inbound.ErrQueueFull) {
				m.at = time.Now().Add(delivery.RetryPause)
				return t.move(ctx, f.Delivery, t.names.retry(delivery.RetryPause), m)
			}
			return err
		})
	})
}
