package middleware

import (
	"errors"
	"fmt"
	"maps"
	"net/http"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/adapter"
)

// HTTP returns middleware that runs a request with an Idempotency-Key header once, and replays its response to
// retries, on Bird's contract. Requests with a safe method or no key pass through.
//
// Authentication and rate limits go outside it: they must run before a replay, and their refusals must not be stored.
// Like [http.Handle], it panics on a wrong setting.
func HTTP(g *guard.Guard, opts ...HTTPOption) func(http.Handler) http.Handler {
	s := settings{maxBody: 10 << 20}
	for _, opt := range opts {
		opt.applyHTTP(&s)
	}
	var err error
	switch {
	case g == nil:
		err = errors.New("the guard is nil")
	case s.maxBody < 0:
		err = fmt.Errorf("WithMaxBodyBytes is %d: it must not be negative", s.maxBody)
	case s.retention != 0:
		err = adapter.CheckRetention(s.retention)
	}
	if err != nil {
		panic(fmt.Errorf("middleware.HTTP: %w", err))
	}
	return func(next http.Handler) http.Handler {
		return &guardedHandler{settings: s, guard: g.Adapter(), next: next}
	}
}

type guardedHandler struct {
	settings
	guard adapter.Guard
	next  http.Handler
}

func (h *guardedHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	safe := r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions || r.Method == http.MethodTrace
	if safe || keyLines(r.Header) == nil && !h.required {
		h.next.ServeHTTP(w, r.WithContext(h.guard.WithCall(r.Context(), nil)))
		return
	}

	request, body, refused := h.read(w, r)
	if refused != nil {
		h.guard.Refused(r.Context(), request.Operation, refused)
		h.refuse(w, refused)
		return
	}
	attempt, err := h.guard.Begin(r.Context(), request)
	if err != nil {
		h.refuse(w, refusalIn(err))
		return
	}
	defer attempt.Close()
	if stored, ok := attempt.Replay(); ok {
		if response, err := decodeResponse(stored.Answer); err == nil {
			response.replay(w, r)
		} else {
			h.refuse(w, unreadable(attempt))
		}
		return
	}

	rec := newRecorder(attempt, w, h.guard.MaxAnswerBytes())
	h.next.ServeHTTP(rec, forward(attempt.Context(), r, body))
	if rec.silenced() {
		attempt.Close()
		clear(w.Header())
		maps.Copy(w.Header(), rec.outer)
		h.refuse(w, refusalIn(attempt.Refusal()))
		return
	}
	defer rec.send() // The answer is stored before the caller sees it.
	if !rec.finish() {
		attempt.Close()
		return
	}
	attempt.Settle(adapter.Result{Answer: rec.answer, Failed: isFailure(rec.status)})
}

// isFailure reports whether a status tells the client to try again, and so is not the request's last word.
func isFailure(status int) bool {
	return status >= http.StatusInternalServerError ||
		status == http.StatusRequestTimeout || status == http.StatusTooEarly || status == http.StatusTooManyRequests
}
