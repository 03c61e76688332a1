// Package adapter is the contract between package guard and the adapters, which translate GraphQL, HTTP and webhooks
// to keyed calls. It is internal so that guard does not have to export it. Every error in it is a *guard.Error.
package adapter

import (
	"context"
	"time"
)

// Guard is what an adapter sees of a guard.
type Guard interface {
	// Begin decides what a keyed call gets. After an error nothing may run. Otherwise the caller defers the attempt's
	// Close. Unless the attempt is a replay, it runs the work on the attempt's Context, and then calls Settle.
	Begin(ctx context.Context, request Request) (Attempt, error)

	// Expect marks where an adapter starts on a keyed call, if the application's code runs before Begin, as GraphQL
	// directives do. That code then gets the request's downstream keys, and its NoEffect reaches the attempt. If it asks
	// for a key that the request may not have, guard.DownstreamKey panics with the refusal, which the adapter recovers.
	Expect(ctx context.Context, request *Request) context.Context

	// WithCall marks where an adapter starts on work that has no key of its own. part is as in [Request].
	// Under an attempt, as when a guarded HTTP handler serves GraphQL, the work takes its downstream keys from that
	// attempt, so that a rerun repeats them. Several such calls are told apart by their order.
	WithCall(ctx context.Context, part func(context.Context) string) context.Context

	// Update replaces a note that all instances share, such as the parts of a message that have come so far. change gets
	// the note, or nil, and is called again if another instance wrote first. Its result must fit in MaxAnswerBytes, and is
	// sealed and kept for the request's Retention. The request's key must never be given to Begin.
	Update(ctx context.Context, request Request, change func(note []byte) []byte) error

	// Refused logs and observes a refusal that the adapter made without calling Begin.
	Refused(ctx context.Context, operation string, refusal error)

	// Keyless observes a call that could have carried a key, and runs without one.
	Keyless(ctx context.Context, operation string)

	// MaxAnswerBytes is the size of the largest answer that is kept, so that an adapter can stop recording there.
	MaxAnswerBytes() int
}

// Attempt is one keyed call that Begin let through: a replay, or work to be run.
type Attempt interface {
	// Replay returns the stored result, if the work has already run and must not run again.
	Replay() (Result, bool)
	// Context is the work's context. It has the request's values but not its cancellation,
	// and ends with the attempt or after the guard's Timeout.
	Context() context.Context
	// Again is Context for work that the application's own middleware starts over within one attempt,
	// with the values of ctx. The attempt then has no effect only if each start called guard.NoEffect.
	Again(ctx context.Context) context.Context
	// RecordID names the key's record in logs and operator commands.
	RecordID() string
	// Started is when the key was first claimed. It is the same for reruns and replays.
	Started() time.Time
	// Refusal returns what the caller must get in place of the work's own result, because a step has found that the key
	// belongs to another request or that an effect is in doubt. It is nil otherwise.
	Refusal() error
	// Settle records how the work ended, and keeps result.Answer. If the store is down the write goes on in the background.
	Settle(result Result)
	// Discard takes back a deferred answer that never reached the caller, and records the failure that did.
	// If that is nil, the outcome is unknown. It does nothing once the deferral has been decided.
	Discard(failure []byte)
	// Close ends the attempt. Without an earlier Settle it records that the work left no answer.
	Close()
}
