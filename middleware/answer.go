package middleware

import (
	"errors"
	"time"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/adapter"
)

var errAnswerFormat = errors.New("unknown answer format")

// unreadable refuses a replay whose answer a later release stored.
func unreadable(attempt adapter.Attempt) *guard.Error {
	return &guard.Error{
		Code: guard.CodeUnavailable, RecordID: attempt.RecordID(),
		Message: "The stored answer is in a form that this server cannot read. Retry with the same key.",
	}
}

// instant writes one of a refusal's times, or "" if it is not set.
func instant(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format("2006-01-02T15:04:05.000Z07:00")
}

// refusalIn returns the refusal that the guard gave as an error, or nil.
func refusalIn(err error) *guard.Error {
	refused, _ := errors.AsType[*guard.Error](err)
	return refused
}
