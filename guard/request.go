package guard

import (
	"cmp"
	"context"
	"time"

	"github.com/gqlonce/gqlonce/internal/dated"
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
	// Target is what the request calls, such as a method and a path. It lets [CodeKeyReuse] tell another operation
	// from other input. The default is Operation.
	Target string
	// Retention replaces the guard's, unless it is zero.
	Retention time.Duration
	// Lease shortens the guard's, for senders that do not retry for long. It is ignored below a second.
	Lease time.Duration
	// Rerun lets a retry run again unless there is a whole answer in its shape, within retention of the first claim.
	// It is for work whose every effect is a step or carries a [DownstreamKey].
	Rerun bool
	// Wait is how long to wait for a running duplicate before refusing with [CodeInProgress].
	Wait time.Duration
	// Part names the part of the work that a context belongs to, or is nil if there are no parts. The whole is "".
	// Each part has its own downstream keys, and none can say [NoEffect] for the whole.
	Part func(context.Context) string
	// Reads reports whether a context belongs to a part that the Intent leaves out, or is nil if there are none.
	// A retry in another shape could rename such a part, so there it gets no downstream key and runs no step.
	Reads func(context.Context) bool
	// Deferral holds the answer back, unless the application has made a deferral of its own with [Defer].
	Deferral *Deferral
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

// identifyCaller returns the identity of a key, and the scope that it belongs to.
func (g *Guard) identifyCaller(ctx context.Context, key, source string) (identity, string, *Error) {
	if refused := CheckKey(key); refused != nil {
		return identity{}, "", refused
	}
	in, scope := realmSource, source
	if scope == "" {
		in, scope = realmCaller, g.config.Scope(ctx)
	}
	if scope == "" {
		return identity{}, "", refusal(CodeNoCaller, nil)
	}
	return identify(in, scope, key), scope, nil
}

// termsOf joins a request with its caller and the guard's settings.
func (g *Guard) termsOf(ctx context.Context, request *Request) (identity, terms, *Error) {
	who, scope, refused := g.identifyCaller(ctx, request.Key, request.Source)
	if refused != nil {
		return who, terms{}, refused
	}
	t := terms{
		marks:     who.mark(request),
		labels:    labels{operation: request.Operation, scope: scope},
		shaped:    request.Shaped,
		retention: cmp.Or(request.Retention, g.config.Retention),
		lease:     g.config.Lease,
	}
	if err := CheckRetention(t.retention); err != nil {
		return who, t, refusal(CodeUnavailable, err)
	}
	if shortest := g.shortestRetention.Load(); int64(t.retention) < shortest && request.Source == "" {
		g.shortestRetention.CompareAndSwap(shortest, int64(t.retention))
	}
	if request.Lease >= minLease {
		t.lease = min(t.lease, request.Lease)
	}
	if request.Rerun {
		t.rerunFor = t.retention
	}
	if request.Source != "" {
		t.rerunFor = forever
		return who, t, nil
	}
	if t.date = dated.Date(request.Key); g.config.Rights != nil {
		t.rights = who.markRights(g.config.Rights(ctx))
	}
	return who, t, nil
}
