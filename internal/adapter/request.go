package adapter

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

// Request describes one keyed call. An adapter makes it from its protocol.
type Request struct {
	// Key is the caller's idempotency key.
	Key string
	// Fingerprint is a hash of the request exactly as it was sent. Downstream keys derive from the first attempt's.
	Fingerprint [32]byte
	// Intent is a hash of what the request asks to have done, and decides whether a retry is the same request.
	// Zero means the Fingerprint.
	Intent [32]byte
	// Shaped says that the form of the answer depends on the Fingerprint, as it does on a GraphQL selection.
	// A retry with another Fingerprint then cannot be given the stored answer.
	Shaped bool
	// Operation names the work in logs, metrics and records. A caller must not control it.
	Operation string
	// Target is what the request calls, such as a method and a path. It lets guard.CodeKeyReuse tell another operation
	// from other input. The default is Operation.
	Target string
	// Retention replaces the guard's, unless it is zero.
	Retention time.Duration
	// Lease shortens the guard's, for senders that do not retry for long. It is ignored below a second.
	Lease time.Duration
	// Rerun lets a retry run again unless there is a whole answer in its shape, within retention of the first claim.
	// It is for work whose every effect is a step or carries a guard.DownstreamKey.
	Rerun bool
	// Wait is how long to wait for a running duplicate before refusing with guard.CodeInProgress.
	Wait time.Duration
	// Part names the part of the work that a context belongs to, or is nil if there are no parts. The whole is "".
	// Each part has its own downstream keys, and none can say guard.NoEffect for the whole.
	Part func(context.Context) string
	// Reads reports whether a context belongs to a part that the Intent leaves out, or is nil if there are none.
	// A retry in another shape could rename such a part, so there it gets no downstream key and runs no step.
	Reads func(context.Context) bool
	// Deferral is a *guard.Deferral. It holds the answer back, unless the application has made a deferral of its own with guard.Defer.
	Deferral interface{ Commit() }
	// Source makes this an inbound event. It replaces the caller's scope, in a space of its own,
	// and the event runs again until it is answered, however late.
	Source string
}

// Result is how work ended.
type Result struct {
	// Answer is what a retry gets, in the adapter's own format.
	Answer []byte
	// Failed marks an error, such as an HTTP 5xx. A retry gets it too, unless the request allows a rerun.
	Failed bool
	// Partial marks an answer with errors in it. A retry gets it too, unless the request allows a rerun.
	Partial bool
}

const maxKeyLength = 255

// KeyFault tells the caller why a key is unusable, or returns "". Begin makes the same check.
func KeyFault(key string) string {
	switch n := utf8.RuneCountInString(key); {
	case n > maxKeyLength:
		return fmt.Sprintf("The idempotency key has %d characters; the limit is %d.", n, maxKeyLength)
	case strings.TrimSpace(key) == "":
		return "The idempotency key is blank. Send a unique value, such as a UUID."
	}
	return ""
}

// CheckRetention says why d cannot be a retention, or returns nil.
func CheckRetention(d time.Duration) error { return CheckDuration("Retention", d, time.Millisecond) }

// CheckDuration says why d cannot be the named setting, or returns nil.
func CheckDuration(name string, d, least time.Duration) error {
	if d < least || d > 10*365*24*time.Hour {
		return fmt.Errorf("%s is %v: it must be from %v to 10 years", name, d, least)
	}
	return nil
}
