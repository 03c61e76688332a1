package guard

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gqlonce/gqlonce/internal/framed"
	"github.com/gqlonce/gqlonce/internal/stepcall"
)

// This file is what package step sees of a call.

var errUnclaimed = errors.New("the call's key is not claimed here, as in a directive or in field middleware; move the step into the resolver")

// stepUse is how a step has been used since the work last started.
type stepUse struct{ inTx, done bool }

// step is one use of a step.
type step struct {
	work *work
	slot digest
	inTx bool
}

var (
	_ stepcall.Call = (*call)(nil)
	_ stepcall.Step = (*step)(nil)
)

func (c *call) Keyed() bool { return c.request != nil || c.attempt() != nil }

func (c *call) Step(ctx context.Context, name string, inTx bool) (stepcall.Step, error) {
	w := c.attempt()
	switch {
	case !c.Keyed():
		return nil, nil
	case w == nil || w.writer == nil:
		return nil, errUnclaimed
	}
	if refused := w.admit(ctx); refused != nil {
		return nil, refused
	}
	s := &step{work: w, inTx: inTx, slot: w.identity.digest('s', &[32]byte{}, string(framed.Append(nil, c.partOf(ctx)))+name)}
	w.mu.Lock()
	defer w.mu.Unlock()
	// A name may be used again after a rollback. The guard cannot see one, so a repeat in a transaction passes here,
	// and the journal decides.
	if use, used := w.steps[s.slot]; used && !(use.done && use.inTx && inTx) {
		return nil, stepcall.ErrRepeated
	}
	if w.steps == nil {
		w.steps, w.start = map[digest]stepUse{}, []byte(rand.Text())
	}
	w.steps[s.slot] = stepUse{inTx: inTx}
	w.marked.Add(1)
	return s, nil
}

func (s *step) Close(effect, result bool) {
	w := s.work
	if !effect {
		w.marked.Add(-1)
	} else if !s.inTx { // A Once cannot be taken back, so NoEffect must not free the key. A Tx may have been rolled back.
		w.hadEffect.Store(true)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if delete(w.steps, s.slot); result && w.steps != nil {
		w.steps[s.slot] = stepUse{inTx: s.inTx, done: true}
	}
}

func (s *step) Place() stepcall.Place {
	w, t := s.work, &s.work.writer.tenure
	w.mu.Lock()
	defer w.mu.Unlock()
	first := w.identity.sealFingerprint(&w.first, w.identity.digest('f', &w.first, ""))
	place := stepcall.Place{
		Record: w.writer.name, Slot: s.slot[:], Attempt: w.start,
		Request: slices.Concat(t.intent[:], t.target[:], t.rights[:], first.digest[:], first.masked[:]),
		Keep:    t.reach() + w.writer.guard.config.Timeout, Timeout: w.timeout, Wait: w.wait,
		Age: t.age(), Retention: t.retention,
	}
	if t.date.IsZero() && w.writer.memory > 0 { // A dated key is refused after retention, so it has had no earlier request.
		place.Memory = w.writer.memory + time.Since(t.claimed)
	}
	if w.writer.unclaimed { // A reshape does not renew the record, so it must not renew the rows.
		place.Retention = 0
	}
	if t.verdict != nil { // A release starts the key's age afresh, so the verdict carries the first claim's time.
		place.Release, place.Age = t.verdict.At.UnixMilli(), time.Since(time.UnixMilli(t.verdict.started))
	}
	return place
}

func (s *step) Recognize(request []byte) error {
	w, t := s.work, &s.work.writer.tenure
	in := framed.Reader{Rest: request}
	intent, target, rights := in.Fixed(16), in.Fixed(4), in.Fixed(16)
	var sealed sealedFingerprint
	copy(sealed.digest[:], in.Fixed(16))
	copy(sealed.masked[:], in.Fixed(32))
	first, err := w.identity.openFingerprint(&sealed)
	switch {
	case err != nil:
		return fmt.Errorf("its row in the journal: %w", err)
	case !bytes.Equal(target, t.target[:]) && !bytes.Equal(intent, t.intent[:]):
		return w.stop(keyReuse(DiffersInOperation, Unknown))
	case !bytes.Equal(intent, t.intent[:]):
		return w.stop(keyReuse(DiffersInInput, Unknown))
	case !bytes.Equal(rights, t.rights[:]):
		return w.stop(resultUnavailable(Unknown))
	}
	// If the store has forgotten the first attempt, the row still knows where the downstream keys came from.
	w.mu.Lock()
	defer w.mu.Unlock()
	w.first = first
	return nil
}

func (s *step) MayRun() error {
	if s.work.writer.unclaimed {
		return s.work.refuseShape()
	}
	return nil
}

func (s *step) InDoubt(running bool) error {
	if running {
		return s.work.stop(refusal(CodeInProgress, nil))
	}
	return s.work.stop(refusal(CodeOutcomeUnknown, nil))
}

func (s *step) Seal(result []byte) []byte {
	return s.work.identity.cipher().Seal(nil, nil, result, s.slot[:])
}

func (s *step) Open(sealed []byte) ([]byte, error) {
	return s.work.identity.cipher().Open(nil, nil, sealed, s.slot[:])
}

// admit says why an attempt may have no more effects. Either it was stopped, or it has changed its shape and is in a
// part that the intent leaves out. A retry may rename such a part, so its effect would get a new step or key.
func (w *work) admit(ctx context.Context) *Error {
	if w.reads != nil && w.reads(ctx) {
		w.mu.Lock()
		first := w.identity.digest('f', &w.first, "")
		w.mu.Unlock()
		if first != w.writer.exact {
			return w.refuseShape()
		}
	}
	return w.stopped.Load()
}

func (w *work) refuseShape() *Error {
	state := Unknown // After a loss, only the journal knows of the earlier attempt.
	if w.writer.earlier != nil {
		state = w.writer.earlier.state()
	}
	return w.stop(keyReuse(DiffersInSelection, state))
}

// stop makes a refusal the attempt's outcome, unless it has one, and returns that.
func (w *work) stop(refused *Error) *Error {
	refused.RecordID = w.writer.name
	w.stopped.CompareAndSwap(nil, refused)
	return w.stopped.Load()
}
