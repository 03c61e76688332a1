package outbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/gqlonce/gqlonce/client"
	"github.com/gqlonce/gqlonce/client/internal/wire"
)

const (
	// An entry that stays pending waits one Timeout for each turn that it has had, up to maxTimeouts.
	maxTimeouts   = 20
	maxRetryAfter = 24 * time.Hour
	// recordTimeout bounds the writing down of a turn's result, which goes ahead even if the caller has gone.
	recordTimeout = 10 * time.Second
)

var errDeadArgument = fmt.Errorf("%w: it will never run the body's idempotencyKey argument; "+
	"enqueue the request again with a new one, under a new business key", ErrFailed)

// Send gives one entry its turn now, if it is due, and returns it. The error is nil only if the entry is [Committed],
// by this call or an earlier one. After [ErrFailed] it is [Failed]; after any other error [Outbox.Drain] will come
// back to it. Call Send once the transaction that enqueued the entry has committed.
func (o *Outbox) Send(ctx context.Context, businessKey string) (Entry, error) {
	// This starts before the lease does, so a sender that stalls cannot wake and send after it.
	limited, cancel := context.WithTimeout(ctx, o.config.Timeout)
	defer cancel()
	began := time.Now()
	claimed, err := o.claim(limited, businessKey)
	t := &turn{Outbox: o, row: claimed, began: began, failure: ErrFailed}
	switch {
	case errors.Is(err, ErrNotFound):
	case err != nil:
		return Entry{}, err
	default:
		if err := t.take(limited); err != nil {
			wait := max(o.config.Timeout*time.Duration(min(t.claims, maxTimeouts)), min(t.retryAfter, maxRetryAfter))
			return t.Entry, errors.Join(err, t.record(ctx, postponeSQL, wait.Milliseconds()))
		}
	}

	entry, err := o.Get(ctx, businessKey)
	switch {
	case err != nil || entry.State == Committed:
		return entry, err
	case entry.State == Failed:
		return entry, t.failure
	}
	return entry, ErrNotDue
}

// turn is one sender's hold on an entry.
type turn struct {
	*Outbox
	row
	began      time.Time // just before the row was read
	rekeyed    bool
	retryAfter time.Duration
	failure    error // what Send returns if the entry is Failed
}

// take returns nil once the entry has an answer.
func (t *turn) take(ctx context.Context) error {
	if t.sentAt != 0 && !t.remembered() {
		if err := t.reconcile(ctx); !errors.Is(err, ErrNeverRan) {
			return err
		}
		t.sentAt = 0
	}
	first := t.sentAt == 0
	if first {
		// Written before the request leaves, so that a crash at any point errs towards doubt.
		mine, err := t.write(ctx, markSentSQL, t.BusinessKey, t.claims, t.config.Retention.Milliseconds())
		if err != nil {
			return err
		}
		if !mine {
			return ErrNotDue
		}
	}

	response, header, err := t.exchange(ctx)
	unknown, inDoubt := errors.AsType[*client.UnknownOutcomeError](err)
	refusal := response
	if inDoubt {
		refusal = Response{Status: unknown.Status, Body: unknown.Body}
	}
	switch key := t.newKeyAfter(refusal); {
	case key != "":
		if err := t.record(ctx, markUnsentSQL, key); err != nil {
			return err
		}
		t.IdempotencyKey, t.sentAt, t.rekeyed = key, 0, true
		return t.take(ctx)
	case inDoubt && unknown.Final:
		if found := t.reconcile(ctx); !errors.Is(found, ErrNeverRan) {
			return found
		}
		// The server will never run this key again, and the application has found that it had no effect.
		if len(wire.ReadWrites(t.Request.ContentType, t.Request.Body).Keys) > 0 {
			t.failure = errDeadArgument
			return t.settle(ctx, Failed, refusal)
		}
		return errors.Join(err, t.record(ctx, markUnsentSQL, client.NewKey()))
	case inDoubt:
		t.retryAfter = wire.RetryAfter(unknown.Header)
		return err
	case err != nil && first: // It never left, so an outage costs none of the retention.
		return errors.Join(err, t.record(ctx, markUnsentSQL, t.IdempotencyKey))
	case err != nil:
		return err
	}

	switch wire.Judge(response.Status, header, response.Body) {
	case wire.Succeeded:
		return t.settle(ctx, Committed, response)
	case wire.Failed:
		return t.settle(ctx, Failed, response)
	case wire.Refused:
		if !first {
			if found := t.reconcile(ctx); !errors.Is(found, ErrNeverRan) {
				return found
			}
		}
		return t.settle(ctx, Failed, response)
	}
	t.retryAfter = wire.RetryAfter(header)
	return fmt.Errorf("outbox: the server turned the request away, with status %d", response.Status)
}

// newKeyAfter returns the key to go on with, if the server has refused the entry's for its date and has proved that
// it never ran. A key in the body is the application's, and cannot be replaced.
func (t *turn) newKeyAfter(reply Response) string {
	since := wire.Since(t.began)
	if t.sentAt != 0 {
		since += time.Duration(t.now-t.sentAt) * time.Millisecond
	}
	key := wire.NewKey(t.IdempotencyKey, reply.Status, reply.Body, since)
	if key == "" || t.rekeyed || t.sentAt > t.now || len(wire.ReadWrites(t.Request.ContentType, t.Request.Body).Keys) > 0 {
		return ""
	}
	return key
}

// remembered reports whether the server will know the key until this turn is over. It goes by the retention at the
// time of sending as well as today's, so that raising the setting does not vouch for what was sent before.
func (t *turn) remembered() bool {
	return t.now+t.config.lease().Milliseconds() < t.sentAt+min(t.retention, t.config.Retention.Milliseconds())
}

// reconcile commits the entry if the application finds that it ran.
func (t *turn) reconcile(ctx context.Context) error {
	response, err := t.config.Reconcile(ctx, t.Entry)
	if err != nil {
		return fmt.Errorf("outbox: reconcile: %w", err)
	}
	return t.settle(ctx, Committed, response)
}

// exchange follows no redirect, which could carry the request and its credentials to another server.
func (t *turn) exchange(ctx context.Context) (Response, http.Header, error) {
	if t.config.Retention > 0 {
		ctx = client.WithKey(ctx, t.IdempotencyKey)
	}
	request, err := http.NewRequestWithContext(ctx, t.Request.Method, t.config.URL+t.Request.Path, bytes.NewReader(t.Request.Body))
	if err != nil {
		return Response{}, nil, err
	}
	request.Header.Set("Content-Type", t.Request.ContentType)
	reply, err := t.transport.RoundTrip(request)
	if err != nil {
		return Response{}, nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, wire.MaxReply+1))
	return Response{
		Status: reply.StatusCode, Location: reply.Header.Get("Location"),
		Body: body[:min(len(body), wire.MaxReply)], Truncated: len(body) > wire.MaxReply,
	}, reply.Header, err
}

func (t *turn) settle(ctx context.Context, state State, r Response) error {
	return t.record(ctx, settleSQL, string(state), r.Status, []byte(r.Location), r.Body, r.Truncated)
}

// record changes nothing if the entry has passed to another sender.
func (t *turn) record(ctx context.Context, statement string, args ...any) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	_, err := t.write(ctx, statement, append([]any{t.BusinessKey, t.claims}, args...)...)
	return err
}
