// Package client is the calling side: an [http.RoundTripper] that retries a write under one idempotency key,
// and says so when it cannot tell whether the write ran.
package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/gqlonce/gqlonce/client/internal/wire"
	"github.com/gqlonce/gqlonce/internal/backoff"
)

// Transport retries reads, and writes that have a key, after a network error, a 408, 429 or 5xx that is not a replay, a
// 409 with Retry-After, or an error marked retryable. It never changes a caller's key, and sends a write that has none only once.
//
// A write ends in a response, in an [*UnknownOutcomeError], or in another error, which means that this call did not
// run it. A Transport is safe for concurrent use.
type Transport struct {
	config Config
}

var _ http.RoundTripper = (*Transport)(nil)

// NewTransport returns a transport, or an error that names the field of config that is wrong.
func NewTransport(config Config) (*Transport, error) {
	config = config.withDefaults()
	if err := config.validate(); err != nil {
		return nil, err
	}
	return &Transport{config: config}, nil
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if isSafe(r.Method) && r.Header.Get("Upgrade") != "" { // The response's body is the connection itself.
		return t.config.Base.RoundTrip(r)
	}
	var c *call
	err := r.Context().Err()
	if err == nil {
		c, err = newCall(r, t.config.AutoKey)
	}
	var response *http.Response
	if err == nil {
		response, err = t.send(c)
	} else if r.Body != nil {
		r.Body.Close()
	}
	// A write that was answered with a redirect to its result has run, though the result cannot be fetched.
	if first := origin(r); err != nil && isSafe(r.Method) && !isSafe(first.Method) {
		err = &UnknownOutcomeError{Key: unquote(first.Header.Get(keyHeader)), Attempts: 1, Err: err}
	}
	return response, err
}

// CloseIdleConnections passes the call on to the base transport, for [http.Client.CloseIdleConnections].
func (t *Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.config.Base}).CloseIdleConnections()
}

func (t *Transport) send(c *call) (*http.Response, error) {
	ctx := c.request.Context()
	// By the wall clock, which goes on while the machine sleeps, as the server's retention does.
	limit := time.Now().Round(0).Add(t.config.Patience)
	if deadline, ok := ctx.Deadline(); ok && deadline.Before(limit) {
		limit = deadline.Round(0)
	}

	mayHaveRun, throttled := false, false
	for n, firstSend, newKeys := 1, time.Now(), 0; ; n++ {
		a := t.attempt(c, n)
		if key := c.newKeyAfter(a, firstSend); key != "" && newKeys < maxNewKeys && n < t.config.Attempts {
			a.response.Body.Close()
			c.request.Header.Set(keyHeader, key)
			c.key, firstSend, newKeys, mayHaveRun, throttled = key, time.Now(), newKeys+1, false, false
			continue
		}
		// A document's other fields may have run before the one that was refused.
		busy := a.reading == wire.Busy || a.reading == wire.Throttled
		partly := busy && a.response != nil && c.writes.Count() > 1
		mayHaveRun = mayHaveRun || a.resent || partly || a.reading == wire.Unsettled || a.reading == wire.Lost
		throttled = throttled || a.reading == wire.Throttled
		if a.reading == wire.Succeeded || a.reading == wire.Failed {
			return a.response, nil
		}

		wait := backoff.Jitter(backoff.Delay(n, t.config.Delay, 100*t.config.Delay))
		if a.response != nil {
			wait = max(wait, wire.RetryAfter(a.response.Header))
		}
		curable := busy || a.reading == wire.Unsettled
		if !curable || !c.repeats || n == t.config.Attempts || wait >= time.Until(limit) {
			// A last 408 or 429 is handed over for the caller to judge. Any other ending would hide an earlier one.
			return c.giveUp(a, n, mayHaveRun || throttled && a.reading != wire.Throttled)
		}
		if a.response != nil {
			a.response.Body.Close()
		}
		if err := pause(ctx, wait, limit); err != nil {
			a.err = fmt.Errorf("%w, after: %w", err, a.failure())
			return c.giveUp(a, n, mayHaveRun || throttled)
		}
	}
}

// maxNewKeys is enough for a wrong clock and a loss in one call.
const maxNewKeys = 2

// newKeyAfter returns the key to go on with, if the server has refused the transport's own for its date and has
// proved that it never ran.
func (c *call) newKeyAfter(a attempt, firstSend time.Time) string {
	if !c.ownsKey || !c.repeats || a.reading != wire.Lost && a.reading != wire.Refused {
		return ""
	}
	return wire.NewKey(c.key, a.response.StatusCode, a.held, wire.Since(firstSend))
}

func pause(ctx context.Context, wait time.Duration, limit time.Time) error {
	if backoff.Sleep(ctx, wait) && time.Now().After(limit) {
		return context.DeadlineExceeded
	}
	return ctx.Err()
}

// giveUp hands over the last attempt's reply or error, unless that would pass for proof that a write did not run.
func (c *call) giveUp(a attempt, attempts int, mayHaveRun bool) (*http.Response, error) {
	if !mayHaveRun || c.writes.Count() == 0 {
		if a.err != nil {
			return nil, a.err
		}
		return a.response, nil
	}
	unknown := &UnknownOutcomeError{Key: c.key, Attempts: attempts, Final: a.reading == wire.Lost, Err: a.failure()}
	if a.response != nil {
		a.response.Body.Close()
		unknown.Status, unknown.Header, unknown.Body = a.response.StatusCode, a.response.Header, a.held
	}
	return nil, unknown
}

func (a attempt) failure() error {
	switch {
	case a.err != nil:
		return a.err
	case a.reading == wire.Lost:
		return errors.New("the server says that an attempt began and left no answer")
	}
	return fmt.Errorf("the last reply, with status %d, was not the write's answer", a.response.StatusCode)
}
