package journal

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gqlonce/gqlonce/internal/stepcall"
)

// The limits of a step.
const (
	maxNameBytes   = 255
	maxResultBytes = 1 << 20
)

var errNoCall = errors.New("this context belongs to no call, so a retry could not find the step and would repeat it; " +
	"pass the context of the mutation's resolver or of the guarded handler, or in a job or a unit test make a call with guard.Unkeyed(ctx)")

// use is one execution of a step in a keyed call.
type use struct {
	stepcall.Step
	place stepcall.Place
	began time.Time
	name  string
	run   []byte // random, so a row that holds it is this execution's own
	// effect says that the step has had an effect or may have, and result that it gave one.
	effect, result bool
}

// begin checks all that can be checked before the step has an effect. It returns nil in a call without a key.
func begin[T any](ctx context.Context, j *Journal, name string, inTx bool) (*use, error) {
	call, ok := ctx.Value(stepcall.Key{}).(stepcall.Call)
	switch {
	case j == nil:
		return nil, errors.New("the journal is nil; make one with step.New")
	case strings.TrimSpace(name) == "" || len(name) > maxNameBytes || !utf8.ValidString(name) || strings.ContainsRune(name, 0):
		return nil, fmt.Errorf("its name must be text of 1 to %d bytes", maxNameBytes)
	case !ok:
		return nil, errNoCall
	}
	if err := checkType[T](); err != nil {
		return nil, err
	}
	step, err := call.Step(ctx, name, inTx)
	if step == nil {
		return nil, err
	}
	return &use{Step: step, place: step.Place(), began: time.Now(), name: name, run: []byte(rand.Text())}, nil
}

func (u *use) close() { u.Close(u.effect, u.result) }

// args are those of an upsert, for a step that has the given time to act.
func (u *use) args(limit time.Duration, result []byte) []any {
	p := &u.place
	args := []any{
		p.Record, p.Slot, u.name, p.Request, u.run, p.Attempt, p.Release,
		limit.Milliseconds(), p.Retention.Milliseconds(), p.Keep.Milliseconds(), nil,
	}
	if result != nil { // Some drivers take a nil slice for an empty value.
		args[len(args)-1] = result
	}
	return args
}

func (u *use) enterArgs(limit time.Duration) []any {
	return append(u.args(limit, nil), (u.place.Age + time.Since(u.began)).Milliseconds(), u.place.Memory.Milliseconds())
}

func (u *use) owns(r *row) bool { return bytes.Equal(r.run, u.run) }

// released reports whether an operator has released the key since a step was left in doubt.
func (u *use) released(r *row) bool { return r.result == nil && u.place.Release > r.released }

// recorded returns the result that is sealed in a row.
func recorded[T any](u *use, sealed []byte) (value T, err error) {
	text, err := u.Open(sealed)
	if err == nil {
		err = json.Unmarshal(text, &value)
	}
	if u.result = err == nil; err != nil {
		var zero T
		return zero, failed(u.name, fmt.Errorf("it has run and will not run again, but its recorded result no longer decodes as %T: %w", value, err))
	}
	return value, nil
}

// failed names the step in one of the journal's own errors. The application's errors are returned as they are.
func failed(name string, err error) error {
	return fmt.Errorf("step %.*q: %w", maxNameBytes, name, err)
}
