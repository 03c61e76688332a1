package inbound

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/adapter"
)

const (
	// lease is how long a dead gateway holds an event back. Twilio gives up 15 seconds after its first try.
	lease = 3 * time.Second
	// maxAnswerBytes is room for an answer whose id has every character escaped.
	maxAnswerBytes = 1024
	// itemsAtOnce lets the items of a batch share the store's and the queue's waits for the disk.
	itemsAtOnce = 64
)

// answer is what a settled record keeps. Every later release must read it.
type answer struct {
	ID         string    `json:"id"`
	ReceivedAt time.Time `json:"receivedAt"`
	BodyHash   string    `json:"bodyHash,omitempty"`
}

// item is a message and what makes it the event that it is.
type item struct {
	message
	who identity
}

// admit returns nil if each of a delivery's events has been published, now or earlier. It returns when ctx ends,
// whatever the store and the publisher do.
func (g *Gateway) admit(ctx context.Context, source Source, messages []message, body []byte) error {
	g.logMisses(ctx, source, messages)
	items := make([]item, len(messages))
	for i, m := range messages {
		if m.part != nil {
			var err error
			if m, err = g.join(ctx, source, m); err != nil {
				return err
			}
		}
		items[i] = item{m, identify(source.Sender, m)}
	}
	var done atomic.Bool
	published := func() { done.Store(true) }
	err := await(ctx, func() error {
		if len(items) == 1 {
			return g.decide(ctx, source, items[0], published)
		}
		return g.decideBatch(ctx, source, items, body, published)
	})
	if done.Load() {
		return nil // A slow settling must not make the sender deliver again.
	}
	return err
}

func (g *Gateway) logMisses(ctx context.Context, source Source, messages []message) {
	misses := map[string]int{}
	for _, m := range messages {
		if m.missed != "" {
			misses[m.missed]++
		}
	}
	for where, events := range misses {
		g.config.Logger.Warn().Ctx(ctx).Str("source", source.Name).Str("path", where).Int("events", events).
			Msg("inbound id was not found, so events are compared by their content")
	}
}

// decideBatch gives each item a record of its own. A batch that failed part-way may be retried hours later, so those
// records all last as long as an id's. Items that have only their bytes are named after a record of the whole delivery,
// whose minute starts only once all are published.
func (g *Gateway) decideBatch(ctx context.Context, source Source, items []item, body []byte, published func()) error {
	var whole adapter.Attempt
	var name string
	if slices.ContainsFunc(items, func(it item) bool { return it.who.basis == byBytes }) {
		who := ofContent(byBytes, "batch-", string(body))
		var refused *guard.Error
		if whole, refused = g.begin(ctx, source, who, " batch"); refused != nil {
			return causeOf(refused)
		}
		defer whole.Close()
		name = who.eventID(whole)
	}

	var all errgroup.Group
	all.SetLimit(itemsAtOnce)
	var failed atomic.Bool
	var accepted atomic.Int64
	for i, it := range items {
		if failed.Load() {
			break // The retry brings the rest.
		}
		if it.who.basis == byBytes {
			it.who = identity{basis: byBytes, key: name + "-" + strconv.Itoa(i)}
		}
		it.who.retention = max(source.Sender.retention, idRetention)
		all.Go(func() error {
			err := contain(func() error {
				return g.decide(ctx, source, it, func() {
					if accepted.Add(1) == int64(len(items)) {
						published()
					}
				})
			})
			if err != nil {
				failed.Store(true)
			}
			return err
		})
	}
	err := all.Wait()
	if err == nil && whole != nil {
		whole.Settle(adapter.Result{})
	}
	return err
}

// decide claims, publishes and settles the event, or drops it as a duplicate. Either way it calls published.
func (g *Gateway) decide(ctx context.Context, source Source, it item, published func()) error {
	arrived, who := time.Now().UTC(), it.who
	deadline, _ := ctx.Deadline()
	var kind string
	if who.basis == byBytes || it.missed != "" {
		kind = " unidentified"
	}
	attempt, refused := g.begin(ctx, source, who, kind)
	if refused != nil {
		switch {
		case refused.Code == guard.CodeResultUnavailable: // An operator has said that it was published.
			g.twins.add(Twin{Source: source.Name, Tenant: source.Tenant, LockKey: refused.RecordID, EventID: who.key, At: arrived})
		case !source.FailOpen || who.basis != byID || ctx.Err() != nil || !storeFailed(refused):
			return causeOf(refused)
		default:
			g.config.Logger.Warn().Ctx(ctx).Str("source", source.Name).Err(causeOf(refused)).Msg("inbound event let through unchecked")
			if err := g.publish(context.WithoutCancel(ctx), deadline, it.event(source, who.key, arrived)); err != nil {
				return err
			}
		}
		published()
		return nil
	}
	// Unlike a settled failure, a closed attempt outlasts retention, so an event keeps its id however late the retry.
	defer attempt.Close()

	first, bodyHash := answer{ID: who.eventID(attempt), ReceivedAt: attempt.Started().UTC()}, it.bodyHash()
	if stored, ok := attempt.Replay(); ok {
		_ = json.Unmarshal(stored.Answer, &first) // The event is settled, even if its answer says no more.
		if !it.shared {
			g.twins.add(Twin{
				Source: source.Name, Tenant: source.Tenant, LockKey: attempt.RecordID(), EventID: first.ID,
				FirstAt: first.ReceivedAt, At: arrived, Differs: first.BodyHash != "" && first.BodyHash != bodyHash,
			})
		}
		published()
		return nil
	}

	if err := g.publish(attempt.Context(), deadline, it.event(source, first.ID, first.ReceivedAt)); err != nil {
		return fmt.Errorf("record %s: publishing: %w", attempt.RecordID(), err)
	}
	published()
	first.BodyHash = bodyHash
	encoded, err := json.Marshal(first)
	attempt.Settle(adapter.Result{Answer: encoded})
	return err
}

// begin claims a record. kind ends the operation's name, by which the guard's observer counts.
func (g *Gateway) begin(ctx context.Context, source Source, who identity, kind string) (adapter.Attempt, *guard.Error) {
	attempt, err := g.config.Guard.Adapter().Begin(ctx, adapter.Request{
		Source:    source.Name,
		Key:       who.key,
		Operation: "inbound " + source.Sender.name + kind,
		Retention: who.retention,
		Lease:     lease,
		Wait:      g.config.Timeout / 2,
	})
	refused, _ := errors.AsType[*guard.Error](err)
	return attempt, refused
}

// causeOf is a refusal in the operator's terms.
func causeOf(refused *guard.Error) error {
	return fmt.Errorf("record %s: %w", refused.RecordID, errors.Join(errors.New(string(refused.Code)), refused.Unwrap()))
}

// storeFailed tells trouble with the store from a concurrent duplicate and from a guard that is shutting down.
func storeFailed(refused *guard.Error) bool {
	cause := refused.Unwrap()
	return refused.Code == guard.CodeUnavailable && cause != nil && !errors.Is(cause, guard.ErrShuttingDown)
}
