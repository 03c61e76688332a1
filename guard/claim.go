package guard

import (
	"bytes"
	"crypto/rand"
	"errors"
	"time"

	"github.com/gqlonce/gqlonce/store"
)

// This file is an arrival's dealings with the store.

// errRaced means that the record changed between two store calls, so the decision starts over.
var errRaced = errors.New("the record changed")

func (in *arrival) look() (*sighting, error) {
	s, err := in.guard.records.read(in.attempt.id)
	if s == nil && err == nil {
		return nil, errRaced
	}
	return s, err
}

// claim tries to take the key from the record over, which is nil if the key seems absent.
// It returns the record that stands in the way, or nil once the key is won.
func (in *arrival) claim(over *sighting) (*sighting, error) {
	w, err := in.writerOver(over)
	switch {
	case err != nil:
		return nil, err
	case in.guard.backlog.full():
		return in.lookOnly(over, errBacklog)
	case !in.guard.enter():
		return in.lookOnly(over, ErrShuttingDown)
	}
	if !in.date.IsZero() { // The store's time is known only from the reply, so assume the latest date. vouch corrects it.
		w.ahead = maxAhead + clockDoubt
	}
	w.stamp(w.running())
	holds, err := in.guard.records.put(w.name, w.held, w.value, w.last.ttl())
	if err == nil && bytes.Equal(holds, w.value) {
		w.held, in.claimed = w.value, w
		return nil, nil
	}
	if err != nil && !errors.Is(err, store.ErrNotWritten) {
		// The claim may have landed, or may yet. It is taken back once the store answers.
		w.stamp(w.undone())
		in.guard.backlog.add(in.attempt.ctx, w, err)
		return nil, err
	}
	in.guard.leave()
	switch {
	case err != nil:
		return nil, err
	case holds == nil:
		return nil, errRaced
	}
	return sight(holds)
}

// vouch checks that the key which has just been claimed is not one that the store has forgotten.
// The claim comes first so that the store's memory can come with its reply. A refusal gives the key back.
func (in *arrival) vouch() (refused *Error) {
	w, ctx := in.claimed, in.attempt.ctx
	switch m, err := in.guard.memory(ctx, w.name); {
	case err != nil && in.rerunFor > 0 && in.date.IsZero(): // Such a key runs even after a loss, so it need not be refused.
	case err != nil:
		refused = refusal(CodeUnavailable, err)
	case w.earlier != nil && !in.trusts(w.earlier, m):
		refused = refusal(CodeOutcomeUnknown, errBeforeMemory)
	case w.earlier == nil:
		refused = in.refusalFrom(m, w.verdict, in.request.Key)
		fallthrough
	default:
		w.ahead, w.memory = max(in.date.Sub(m.Now.Add(-clockDoubt)), 0), min(m.Now.Sub(m.Since), forever)
	}
	if refused != nil {
		in.claimed = nil
		w.end(ctx, w.undone(), Event{})
	}
	return refused
}

// reshape lets work run again whose every effect is done, for an answer in another shape. That needs no claim, since
// it is stopped at any effect that the first answer did not have. So the first answer stays in the store, whatever
// becomes of this attempt.
func (in *arrival) reshape(over *sighting) *Error {
	w, err := in.writerOver(over)
	if err == nil && !in.guard.enter() {
		err = ErrShuttingDown
	}
	if err != nil {
		return refusal(CodeUnavailable, err)
	}
	w.unclaimed, in.claimed = true, w
	return nil
}

// writerOver returns the writer that would succeed the given record, and settles where the downstream keys come from.
func (in *arrival) writerOver(over *sighting) (*writer, error) {
	work := &in.attempt.work
	w := &writer{tenure: tenure{terms: in.terms, claimed: time.Now()}, guard: in.guard, id: work.identity.id, name: in.attempt.id}
	_, _ = rand.Read(w.owner[:]) // It never fails.
	if over != nil {
		if w.held, w.last.writes, w.verdict = over.value, over.writes, over.verdict; over.phase != phaseFree {
			w.earlier, w.first = over, over.first
		}
	}
	var err error
	if work.first, err = work.identity.firstOf(w.earlier, &in.request); w.first == (sealedFingerprint{}) {
		w.first = work.identity.sealFingerprint(&work.first, in.exact)
	}
	return w, err
}

// lookOnly stands in for a claim that may not be made: a retry can still get its answer.
func (in *arrival) lookOnly(over *sighting, why error) (*sighting, error) {
	if over != nil {
		return nil, why
	}
	s, err := in.look()
	if errors.Is(err, errRaced) {
		return nil, why
	}
	return s, err
}
