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
	deferral *Deferral

	deferred, ended atomic.Bool
}

// Replay returns the stored result, if the work has already run and must not run again.
func (a *Attempt) Replay() (Result, bool) {
	if a.work.writer != nil {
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

// Refusal returns what the caller must get in place of the work's own result, because a step has found that the key
// belongs to another request or that an effect is in doubt. It is nil otherwise.
func (a *Attempt) Refusal() *Error { return a.work.stopped.Load() }

// Settle records how the work ended, and keeps result.Answer. If the store is down the write goes on in the background.
func (a *Attempt) Settle(result Result) {
	switch {
	case a.work.writer == nil:
	case result.Failed && errors.Is(a.ctx.Err(), context.DeadlineExceeded):
		a.abandon() // An error after the time-out says nothing about the effect.
	case a.deferral != nil && !result.Failed && a.Refusal() == nil:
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
	if a.work.marked.Add(1); failure == nil { // Work that got as far as an answer is not known to have done nothing.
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
func (a *Attempt) start(w *writer, request *Request) {
	a.work.writer, a.work.timeout, a.work.wait = w, time.Now().Add(w.guard.config.Timeout), request.Wait
	a.started, a.work.reads = w.started(), request.Reads
	a.call.Context, a.call.work, a.call.part = a.ctx, &a.work, request.Part
	a.ctx, a.cancel = context.WithDeadline(&a.call, a.work.timeout)
	w.keepAlive(a.work.timeout)
}

func (a *Attempt) settle(result Result) {
	outcome := OutcomeAnswered
	if result.Failed {
		outcome = OutcomeFailed
	}
	a.end(outcome, func(w *writer) record {
		if result.Failed && w.forgetsFailure(a.work.marked.Load() > 0) {
			return w.undone()
		}
		return a.sealed(result)
	})
}

func (a *Attempt) sealed(result Result) record {
	r := a.work.writer.settled(result)
	if r.whole() && r.rerunFor > 0 {
		r.taken = a.work.takenKeys()
	}
	a.work.writer.guard.seal(&a.work.identity, &r, result.Answer)
	return r
}

func (a *Attempt) abandon() { a.end(OutcomeNoAnswer, (*writer).unanswered) }

func (a *Attempt) rollBack() {
	a.end(OutcomeNoEffect, func(w *writer) record { return w.rolledBack(a.work.marked.Load() > 0) })
}

// end writes the attempt's last record, once.
func (a *Attempt) end(outcome Outcome, last func(*writer) record) {
	w := a.work.writer
	if w == nil || a.ended.Swap(true) {
		return
	}
	defer a.cancel()
	event := Event{Outcome: outcome, Rerun: w.earlier != nil, Waited: a.waited}
	if refused := a.Refusal(); refused != nil {
		event.Outcome, event.Code = OutcomeRefused, refused.Code
		last = func(w *writer) record { return w.stopped(refused.Code) }
	} else if a.work.changedNothing() {
		event.Outcome, last = OutcomeNoEffect, (*writer).undone
	}
	w.end(a.ctx, last(w), event)
}
