package guard

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gqlonce/gqlonce/internal/dated"
	"github.com/gqlonce/gqlonce/store"
)

// This file deals with a store that may have forgotten a key. policy.go decides what such a key gets.

var (
	errUnacceptedLoss = errors.New("the store has lost records, and a key without a date may be among them; see gqlonce keys accept-loss")
	errBeforeMemory   = errors.New("the key is dated before the store's memory begins")
)

// memory returns how far back the store remembers: as of its last reply about id or, if id is empty, as of now.
// So it is current after a claim, and may be stale before one.
func (g *Guard) memory(ctx context.Context, id string) (m store.Memory, err error) {
	rememberer, knows := g.config.Store.(store.Rememberer)
	switch {
	case !knows:
		return store.Memory{Now: time.Now()}, nil
	case id == "":
		m, err = rememberer.Recall(g.records.context())
	default:
		m, err = rememberer.Memory(g.records.context(), id)
	}
	// A loss is news if it happened while this guard ran, or if it still holds keys back.
	if reported := g.reportedLoss.Load(); m.Lost.UnixMilli() > reported && g.reportedLoss.CompareAndSwap(reported, m.Lost.UnixMilli()) {
		if age := m.Now.Sub(m.Lost); age < time.Since(g.made) || !m.Accepted && age < g.config.Retention {
			g.emit(ctx, Event{Outcome: OutcomeStoreLost})
		}
	}
	return m, err
}

// refusalFrom returns the refusal for a key that is not in the store, or nil if it may run.
func (t *terms) refusalFrom(m store.Memory, released *Verdict, key string) *Error {
	var refused *Error
	switch t.judgeAbsent(m, released) {
	case decideRun:
		return nil
	case decideLost:
		return &Error{Code: CodeUnavailable, cause: errUnacceptedLoss, Message: "The server has lost some of its records, and cannot tell " +
			"whether this idempotency key was used before, so this attempt did not run. Retry later with the same key."}
	case decideAhead:
		refused = &Error{Code: CodeKeyInvalid, Message: "The idempotency key is dated more than a day ahead of the server's time, which is %[1]s. " +
			"Its date must be in Unix seconds."}
	default:
		refused = &Error{Code: CodeOutcomeUnknown, cause: errBeforeMemory, Message: "The server's time is %s and it remembers keys from %s, but this idempotency key is dated " +
			"earlier. If it was sent before, find out whether that took effect before using a new key."}
	}
	refused.ServerTime, refused.RemembersFrom = m.Now.UTC().Truncate(time.Millisecond), t.remembersFrom(m).UTC().Truncate(time.Millisecond)
	refused.KeyEnding = dated.Ending(key)
	refused.Message = fmt.Sprintf(refused.Message, refused.ServerTime.Format(time.RFC3339), refused.RemembersFrom.Format(time.RFC3339))
	return refused
}

// Memory returns how far back the store remembers.
func (ad Admin) Memory(ctx context.Context) (store.Memory, error) { return ad.guard.memory(ctx, "") }

// AcceptLoss lets keys without a date run again after the store has lost records, although some may be retries.
// It returns the store's memory as it was, whose Lost is zero if there was nothing to accept.
func (ad Admin) AcceptLoss(ctx context.Context) (store.Memory, error) {
	accepter, notices := ad.guard.config.Store.(store.LossAccepter)
	if !notices {
		return store.Memory{}, nil
	}
	return accepter.AcceptLoss(ctx)
}
