package inbound

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/adapter"
)

const (
	// maxOverdue bounds the events that a publisher which ignores its deadline can hold in memory.
	maxOverdue = 256
	// lease is how long a dead gateway holds an event back. Twilio gives up 15 seconds after its first try.
	lease = 3 * time.Second
	// maxAnswerBytes is room for an answer whose id has every character escaped.
	maxAnswerBytes = 1024
)

// answer is what a settled record keeps. Every later release must read it.
type answer struct {
	ID         string    `json:"id"`
	ReceivedAt time.Time `json:"receivedAt"`
}

// admit returns nil if the message's event has been published, now or earlier. It returns when ctx ends,
// whatever the store and the publisher do.
func (g *Gateway) admit(ctx context.Context, source Source, m message) error {
	var published atomic.Bool
	err := await(ctx, func() error { return g.decide(ctx, source, m, &published) })
	if published.Load() {
		return nil // A slow settling must not make the sender deliver again.
	}
	return err
}

// decide claims, publishes and settles the event, or drops it as a twin.
func (g *Gateway) decide(ctx context.Context, source Source, m message, published *atomic.Bool) error {
	arrived, who := time.Now().UTC(), identify(m)
	deadline, _ := ctx.Deadline()
	attempt, err := g.config.Guard.Adapter().Begin(ctx, adapter.Request{
		Source:    source.Name,
		Key:       who.key,
		Operation: "inbound " + source.Sender.name,
		Retention: who.retention(),
		Lease:     lease,
		Wait:      g.config.Timeout / 2,
	})
	refused, _ := errors.AsType[*guard.Error](err)
	if refused != nil && refused.Code == guard.CodeResultUnavailable { // An operator has said that it was published.
		g.twins.add(Twin{Source: source.Name, Tenant: source.Tenant, LockKey: refused.RecordID, EventID: who.key, At: arrived})
		return nil
	}
	if refused != nil {
		cause := fmt.Errorf("record %s: %w", refused.RecordID, errors.Join(errors.New(string(refused.Code)), refused.Unwrap()))
		if !source.FailOpen || who.basis != byID || ctx.Err() != nil || !storeFailed(refused) {
			return cause
		}
		g.config.Logger.Warn().Ctx(ctx).Str("source", source.Name).Err(cause).Msg("inbound event let through unchecked")
		return g.publish(context.WithoutCancel(ctx), deadline, m.event(source, who.key, arrived))
	}
	// Unlike a settled failure, a closed attempt outlasts retention, so an SMS keeps its id however late the retry.
	defer attempt.Close()

	first := answer{ID: who.eventID(attempt), ReceivedAt: attempt.Started().UTC()}
	if stored, ok := attempt.Replay(); ok {
		_ = json.Unmarshal(stored.Answer, &first) // The event is settled, even if its answer says no more.
		g.twins.add(Twin{
			Source: source.Name, Tenant: source.Tenant, LockKey: attempt.RecordID(),
			EventID: first.ID, FirstAt: first.ReceivedAt, At: arrived,
		})
		return nil
	}

	if err := g.publish(attempt.Context(), deadline, m.event(source, first.ID, first.ReceivedAt)); err != nil {
		if who.basis == byNothing {
			guard.NoEffect(attempt.Context()) // No retry will have this key, so its record need not be kept.
		}
		return fmt.Errorf("record %s: publishing: %w", attempt.RecordID(), err)
	}
	published.Store(true)
	encoded, err := json.Marshal(first)
	attempt.Settle(adapter.Result{Answer: encoded})
	return err
}

// storeFailed tells trouble with the store from a twin in flight and from a guard that is shutting down.
func storeFailed(refused *guard.Error) bool {
	cause := refused.Unwrap()
	return refused.Code == guard.CodeUnavailable && cause != nil && !errors.Is(cause, guard.ErrShuttingDown)
}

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
			err = fmt.Errorf("panic with a %T:\n%s", value, debug.Stack())
		}
	}()
	return work()
}
