package guard

import (
	"errors"
	"fmt"
	"time"
)

// Code tells a client why its call was refused.
type Code string

// The codes. Only [CodeInProgress] and [CodeUnavailable] are worth a retry.
const (
	CodeKeyInvalid        Code = "IDEMPOTENCY_KEY_INVALID"
	CodeKeyRequired       Code = "IDEMPOTENCY_KEY_REQUIRED"
	CodeNoCaller          Code = "IDEMPOTENCY_NO_CALLER"
	CodeNotSupported      Code = "IDEMPOTENCY_NOT_SUPPORTED"
	CodeKeyReuse          Code = "IDEMPOTENCY_KEY_REUSE"
	CodeInProgress        Code = "IDEMPOTENCY_IN_PROGRESS"
	CodeUnavailable       Code = "IDEMPOTENCY_UNAVAILABLE"
	CodeOutcomeUnknown    Code = "IDEMPOTENCY_OUTCOME_UNKNOWN"
	CodeResultUnavailable Code = "IDEMPOTENCY_RESULT_UNAVAILABLE"
)

var messages = map[Code]string{
	CodeNoCaller:       "An idempotency key needs a known caller. Sign in and send the request again.",
	CodeInProgress:     "The request with this idempotency key is still running. Retry with the same key.",
	CodeUnavailable:    "Idempotency keys cannot be checked now, so this attempt did not run. Retry with the same key.",
	CodeOutcomeUnknown: "The request with this idempotency key began and left no answer. Find out whether it took effect before using a new key.",
}

// Difference is how a request differs from the one that owns its key.
type Difference string

// The differences.
const (
	DiffersInOperation Difference = "operation"
	DiffersInInput     Difference = "input"
	DiffersInSelection Difference = "selection"

	differsSomehow Difference = ""  // A record of format 1 cannot tell.
	same           Difference = "=" // It never leaves the guard.
)

var differences = map[Difference]string{
	DiffersInOperation: "for another operation",
	DiffersInInput:     "with other input",
	DiffersInSelection: "with another selection of fields",
	differsSomehow:     "with a different request",
}

var progress = map[State]string{
	Running:   "is still running",
	Completed: "has run",
	Failed:    "ran and failed, perhaps after taking effect",
	Unknown:   "began, and may have taken effect",
}

func keyReuse(differs Difference, state State) *Error {
	return &Error{Code: CodeKeyReuse, Differs: differs, State: state, Message: fmt.Sprintf(
		"This idempotency key was first sent %s. That request %s. To retry it, send it unchanged. A new key would run the work again.",
		differences[differs], progress[state])}
}

func resultUnavailable(state State) *Error {
	return &Error{Code: CodeResultUnavailable, State: state, Message: fmt.Sprintf(
		"The request with this idempotency key %s, but its response was not kept or is not this caller's to see. Query for the result.",
		progress[state])}
}

// ErrShuttingDown is the cause of a [CodeUnavailable] that comes from [Guard.Shutdown] rather than from the store.
var ErrShuttingDown = errors.New("the guard is shutting down")

// Error is a refusal: this attempt ran nothing, or a step stopped it before it could repeat an effect. Its exported
// fields are safe to show to the caller.
type Error struct {
	Code    Code
	Message string
	// RecordID names the key's record for an operator. It is empty if the key or the caller was unusable.
	RecordID string
	// State is that of the request that owns the key, with [CodeKeyReuse] and [CodeResultUnavailable].
	State State
	// Differs says how this request differs from that one, with [CodeKeyReuse]. It is empty if the record cannot tell.
	Differs Difference
	// ServerTime and RemembersFrom are set if a key was refused for its date. A client that first sent the key after
	// RemembersFrom knows from them that it never ran.
	ServerTime, RemembersFrom time.Time
	// KeyEnding is the last characters of that key, since a request may carry several.
	KeyEnding string

	cause error
}

func refusal(code Code, cause error) *Error {
	return &Error{Code: code, Message: messages[code], cause: cause}
}

// Error returns the message, without the cause.
func (e *Error) Error() string { return e.Message }

// Unwrap returns the cause, which is for the operator only.
func (e *Error) Unwrap() error { return e.cause }

// Retryable reports whether the same call, with the same key, may succeed later.
func (e *Error) Retryable() bool {
	return e.Code == CodeInProgress || e.Code == CodeUnavailable
}

// orNil keeps a nil *Error from becoming an error that is not nil.
func (e *Error) orNil() error {
	if e == nil {
		return nil
	}
	return e
}
