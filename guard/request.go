package guard

import (
	"cmp"
	"context"

	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/internal/dated"
)

// identifyCaller returns the identity of a key, and the scope that it belongs to.
func (g *Guard) identifyCaller(ctx context.Context, key, source string) (identity, string, *Error) {
	if fault := adapter.KeyFault(key); fault != "" {
		return identity{}, "", &Error{Code: CodeKeyInvalid, Message: fault}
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
func (g *Guard) termsOf(ctx context.Context, request *adapter.Request) (identity, terms, *Error) {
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
	if err := adapter.CheckRetention(t.retention); err != nil {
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
