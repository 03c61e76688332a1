package app

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/gqlonce/gqlonce/test/drill/internal/ledger"
)

type scriptKey struct{}

func scriptOf(ctx context.Context) *Script { return ctx.Value(scriptKey{}).(*Script) }

// worker does the guarded work, and notes its progress in the ledger.
type worker struct {
	ledger        *ledger.Writer
	downstreamKey func(ctx context.Context, step string) string
	noEffect      func(context.Context)
	// shop is set if the work is a whole order, and not a charge alone.
	shop *shop
}

// receive stands outside the guard, where authentication would.
func (w *worker) receive(next http.Handler) http.Handler {
	return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		var s Script
		if err := json.Unmarshal([]byte(r.Header.Get(ScriptHeader)), &s); err != nil {
			http.Error(rw, err.Error(), http.StatusBadRequest)
			return
		}
		w.ledger.Note(ledger.Received, s.Attempt, "")
		defer w.ledger.Note(ledger.Replied, s.Attempt, "")
		next.ServeHTTP(rw, r.WithContext(context.WithValue(r.Context(), scriptKey{}, &s)))
	})
}

// ServeHTTP is the work as an HTTP handler.
func (w *worker) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	text, err := w.resolve(r.Context())
	if err != nil {
		rw.WriteHeader(http.StatusInternalServerError)
		text = err.Error()
	}
	_, _ = io.WriteString(rw, text)
}

// resolve is the work as a resolver.
func (w *worker) resolve(ctx context.Context) (string, error) {
	s := scriptOf(ctx)
	w.ledger.Note(ledger.Started, s.Attempt, "")
	receipt, err := w.perform(ctx, s)
	ending := s.Ending
	switch {
	case ctx.Err() != nil:
		ending = Cancelled
	case err != nil:
		ending = Failed
	}
	w.ledger.Note(ledger.Finished, s.Attempt, string(ending))
	if ending != Answered {
		return "", errors.Join(errors.New(s.Text(ending, receipt)), err)
	}
	return s.Text(ending, receipt), nil
}

func (w *worker) perform(ctx context.Context, s *Script) (receipt string, err error) {
	w.pass(s, Before)
	switch {
	case s.Ending == NoEffect && w.shop != nil: // The guard must see for itself that no effect was marked.
		return "", nil
	case s.Ending == NoEffect:
		w.noEffect(ctx)
		return "", nil
	case w.shop != nil:
		receipt, err = w.order(ctx, s)
	default:
		receipt = w.charge(ctx, s)
	}
	if err == nil {
		w.pass(s, After)
	}
	return receipt, err
}

// charge calls a processor that takes keys, and returns the key.
func (w *worker) charge(ctx context.Context, s *Script) string {
	key := w.downstreamKey(ctx, "charge")
	w.ledger.Note(ledger.Effect, s.Attempt, key)
	w.pass(s, Charging)
	return key
}

func (w *worker) reach(s *Script, phase Phase) {
	w.ledger.Note(ledger.Reached, s.Attempt, strconv.Itoa(int(phase)))
}

func (w *worker) pass(s *Script, phase Phase) {
	w.reach(s, phase)
	s.Linger(phase)
}
