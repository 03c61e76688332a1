package client

import (
	"net/http"
	"time"

	"github.com/gqlonce/gqlonce/client/internal/wire"
)

// UnknownOutcomeError says that a write may or may not have run. Send the same request with the same key later, or
// look for its effect; a new key could run it twice.
//
// Find it with [errors.As]. [http.Client.Timeout] turns errors into plain text, so use a context's deadline instead.
type UnknownOutcomeError struct {
	// Key is the request's Idempotency-Key or, failing that, its first idempotencyKey argument. It may be empty.
	Key string
	// Attempts is how many were made.
	Attempts int
	// Final means that the server said IDEMPOTENCY_OUTCOME_UNKNOWN, so that sending again will not settle it.
	Final bool

	// Status, Header and Body are the last attempt's reply, if it got one. Body is as much as had been read.
	Status int
	Header http.Header
	Body   []byte

	// Err is why the last attempt, or the wait for the next, failed.
	Err error
}

// Error leaves out the key, which protects the stored answer and does not belong in logs.
func (e *UnknownOutcomeError) Error() string {
	return "client: the write may or may not have run: " + e.Err.Error()
}

func (e *UnknownOutcomeError) Unwrap() error { return e.Err }

// Replacement returns a key with which to send the write again, if the server has refused Key for its date and remembers
// back to firstSent, when Key was first sent by anyone. That proves that it never ran. Otherwise it returns "".
// The transport does this by itself for the keys that it makes.
func (e *UnknownOutcomeError) Replacement(firstSent time.Time) string {
	return wire.NewKey(e.Key, e.Status, e.Body, wire.Since(firstSent))
}
