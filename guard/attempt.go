package guard

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// Attempt is one keyed call that [Guard.Begin] let through: a replay, or work to be run.
// It joins the call that the work sees with the writer that records how the work ended.
type Attempt struct {
	id      string
	started int64
	waited  time.Duration
	result  Result // the replayed one, or the one that is deferred

	ctx      context.Context
	cancel   context.CancelFunc
	work     work
	call     detached
	writer   *writer // nil for a replay
	deferral *Deferral

	deferred, ended atomic.Bool
}

// Replay returns the stored result, if the work has already run and must not run again.
func (a *Attempt) Replay() (Result, bool) {
	if a.writer != nil {
		return Result{}, false
	}
	return a.result, true
}

// Context is the work's context. It has the request's values but not its cancellation,
// and ends with the attempt or after the guard's Timeout.
func (a *Attempt) Context() context.Context { return a.ctx }

// Again is [Attempt.Context] for work that the application's own middleware starts over within one attempt,
// with the values of ctx. The attempt then has no effect only if each start called [NoEffect].
func (a *Attempt) Again(ctx context.Context) context.Context {
	a.work.startOver()
	deadline, _ := a.ctx.Deadline()
	again, cancel := context.WithDeadline(&detached{call{Context: ctx, work: &a.work, part: a.call.part}}, deadline)
	context.AfterFunc(a.ctx, cancel)
	return again
}

// RecordID names the key's record in logs and operator commands.
func (a *Attempt) RecordID() string { return a.id }

// Started is when the key was first claimed. It is the same for reruns and replays.
func (a *Attempt) Started() time.Time { return time.UnixMilli(a.started) }

// Settle records how the work ended, and keeps result.Answer. If the store is down the write goes on in the background.
func (a *Attempt) Settle(result Result) {
	switch {
	case a.writer == nil:
	case result.Failed && errors.Is(a.ctx.Err(), context.DeadlineExceeded):
		a.abandon() // An error after the time-out says nothing about the effect.
	case a.deferral != nil && !result.Failed:
		a.result = result
		a.deferred.Store(true)
		a.deferral.add(a)
	default:
		a.settle(result)
	}
}

// Discard takes back a deferred answer that never reached the caller, and records the failure that did.
// If that is nil, the outcome is unknown. It does nothing once the deferral has been decided.
func (a *Attempt) Discard(failure []byte) {
	if failure == nil {
		a.abandon()
	} else {
		a.Settle(Result{Answer: failure, Failed: true})
	}
}

// Close ends the attempt. Without an earlier Settle it records that the work left no answer.
func (a *Attempt) Close() {
	if !a.deferred.Load() {
		a.abandon()
	}
}

// start detaches the work from its request and begins renewing the lease.
func (a *Attempt) start(w *writer, part func(context.Context) string) {
	a.writer, a.started = w, w.started()
	a.call.Context, a.call.work, a.call.part = a.ctx, &a.work, part
	timeout := time.Now().Add(w.guard.config.Timeout)
	a.ctx, a.cancel = context.WithDeadline(&a.call, timeout)
	w.keepAlive(timeout)
}

func (a *Attempt) settle(result Result) {
	outcome := OutcomeAnswered
	if result.Failed {
		outcome = OutcomeFailed
	}
	a.end(outcome, func() record { return a.sealed(result) })
}

func (a *Attempt) sealed(result Result) record {
	r := a.writer.settled(result.Failed)
	a.writer.guard.seal(&a.work.identity, &r, result.Answer)
	return r
}

func (a *Attempt) abandon() { a.end(OutcomeNoAnswer, func() record { return a.writer.unknown() }) }

func (a *Attempt) rollBack() {
	a.end(OutcomeNoEffect, func() record { return a.writer.rolledBack(a.work.keyTaken.Load()) })
}

// end writes the attempt's last record, once.
func (a *Attempt) end(outcome Outcome, last func() record) {
	if a.writer == nil || a.ended.Swap(true) {
		return
	}
	defer a.cancel()
	if a.work.changedNothing() {
		outcome, last = OutcomeNoEffect, a.writer.undone
	}
	a.writer.end(a.ctx, last(), Event{Outcome: outcome, Rerun: a.writer.earlier != nil, Waited: a.waited})
}
