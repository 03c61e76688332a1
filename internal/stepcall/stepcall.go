// Package stepcall is the contract between package guard, which knows who is calling, and package step, which keeps
// the journal. It is internal so that neither has to export it.
package stepcall

import (
	"context"
	"errors"
	"time"
)

// ErrRepeated refuses a second use of a name, which a rerun could not tell from the first.
var ErrRepeated = errors.New("this attempt has used the name already; give each step its own, such as by adding the item's id")

// Key finds the [Call] in a context.
type Key struct{}

// Call is the call that a context belongs to.
type Call interface {
	// Keyed reports whether the call has a key.
	Keyed() bool
	// Step returns the step of that name in the part of the work that ctx belongs to, or nil if the call has no key.
	// The step must be closed.
	Step(ctx context.Context, name string, inTx bool) (Step, error)
}

// Place is where a step's row is, and what the attempt writes in it.
type Place struct {
	Record string
	// Slot stands for the resolver's path and the step's name.
	Slot []byte
	// Request lets a later attempt know the request again, even if the guard's store has forgotten it.
	Request []byte
	// Attempt is random for each start of the work.
	Attempt []byte
	// Release identifies the operator's latest release of the key, or is zero.
	Release int64
	// Keep is how long another attempt may still come to this step.
	Keep time.Duration
	// A key without a date may be used again after retention, and the earlier request's rows must then be ignored.
	// A row is that request's if its Retention had ended before this request's first claim, which was Age ago. But only
	// if the store has lost nothing since the row's last use, since this request might otherwise be the same one.
	// Memory is how far back the store remembers, and is zero if no row can be an earlier request's.
	Age, Retention, Memory time.Duration
	// Timeout is when the attempt's time is up, and Wait how long it may wait for an earlier one.
	Timeout time.Time
	Wait    time.Duration
}

// Step is one use of a step by an attempt. The errors that it returns also stop the attempt, whatever the work does with them.
type Step interface {
	Place() Place
	// Recognize checks that a row which was found belongs to the same request.
	Recognize(request []byte) error
	// MayRun stops an attempt that may only read results back.
	MayRun() error
	// InDoubt stops the attempt at a step that began and has no result. If running is set, it may yet get one.
	InDoubt(running bool) error

	Seal(result []byte) []byte
	Open(sealed []byte) ([]byte, error)

	// Close says whether the step has had an effect or may have, and whether it gave a result.
	Close(effect, result bool)
}

// NoEffectKey finds the *atomic.Bool that guard.NoEffect sets when it is called inside a step.
type NoEffectKey struct{}
