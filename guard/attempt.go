package guard

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/gqlonce/gqlonce/internal/adapter"
)

// attempt implements [adapter.Attempt].
// It joins the call that the work sees with the writer that records how the work ended.
type attempt struct {
	id      string
	started int64
	waited  time.Duration
	result  adapter.Result // the replayed one, or the one that is deferred

	ctx      context.Context
	cancel   context.CancelFunc
	work     work
	call     detached
	deferral *Deferral

	deferred, ended atomic.Bool
}

func (a *attempt) Replay() (adapter.Result, bool) {
	if a.work.writer != nil {
		return adapter.Result{}, false
	}
	return a.result, true
}

func (a *attempt) Context() context.Context { return a.ctx }

func (a *attempt) Again(ctx context.Context) context.Context {
	a.work.startOver()
	deadline, _ := a.ctx.Deadline()
	again, cancel := context.WithDeadline(&detached{call{Context: ctx, work: &a.work, part: a.call.part}}, deadline)
	context.AfterFunc(a.ctx, cancel)
	return again
}

func (a *attempt) RecordID() string { return a.id }

func (a *attempt) Started() time.Time { return time.UnixMilli(a.started) }

func (a *attempt) Refusal() error { return a.work.stopped.Load().orNil() }

func (a *attempt) Settle(result adapter.Result) {
	switch {
	case a.work.writer == nil:
	case result.Failed && errors.Is(a.ctx.Err(), context.DeadlineExceeded):
		a.abandon() // The time-out may have cut off a call that had its effect, so the outcome is unknown.
	case a.deferral != nil && !result.Failed && a.Refusal() == nil:
		a.result = result
		a.deferred.Store(true)
		a.deferral.add(a)
	default:
		a.settle(result)
	}
}

func (a *attempt) Discard(failure []byte) {
	if a.work.marked.Add(1); failure == nil { // Work that got as far as an answer is not known to have done nothing.
		a.abandon()
	} else {
		a.Settle(adapter.Result{Answer: failure, Failed: true})
	}
}

func (a *attempt) Close() {
	if !a.deferred.Load() {
		a.abandon()
	}
}

// start detaches the work from its request and begins renewing the lease.
func (a *attempt) start(w *writer, request *adapter.Request) {
	a.work.writer, a.work.timeout, a.work.wait = w, time.Now().Add(w.guard.config.Timeout), request.Wait
	a.started, a.work.reads = w.started(), request.Reads
	a.call.Context, a.call.work, a.call.part = a.ctx, &a.work, request.Part
	a.ctx, a.cancel = context.WithDeadline(&a.call, a.work.timeout)
	w.keepAlive(a.work.timeout)
}

func (a *attempt) settle(result adapter.Result) {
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

func (a *attempt) sealed(result adapter.Result) record {
	r := a.work.writer.settled(result)
	if r.whole() && r.rerunFor > 0 {
		r.taken = a.work.takenKeys()
	}
	a.work.writer.guard.seal(&a.work.identity, &r, result.Answer)
	return r
}

func (a *attempt) abandon() { a.end(OutcomeNoAnswer, (*writer).unanswered) }

func (a *attempt) rollBack() {
	a.end(OutcomeNoEffect, func(w *writer) record { return w.rolledBack(a.work.marked.Load() > 0) })
}

// end writes the attempt's last record, once.
func (a *attempt) end(outcome Outcome, last func(*writer) record) {
	w := a.work.writer
	if w == nil || a.ended.Swap(true) {
		return
	}
	defer a.cancel()
	event := Event{Outcome: outcome, Rerun: w.earlier != nil, Waited: a.waited}
	if refused := a.work.stopped.Load(); refused != nil {
		event.Outcome, event.Code = OutcomeRefused, refused.Code
		last = func(w *writer) record { return w.stopped(refused.Code) }
	} else if a.work.changedNothing() {
		event.Outcome, last = OutcomeNoEffect, (*writer).undone
	}
	w.end(a.ctx, last(w), event)
}
