package guard

import (
	"context"
	"slices"
	"sync"
)

// Deferral holds back answers until a transaction around the guarded work has ended.
// The first of its three methods to be called decides. Failures are not held back.
type Deferral struct {
	mu       sync.Mutex
	attempts []*attempt
	decision func(*attempt)
}

type deferralKey struct{}

// Defer is for an application that commits after the guarded work has returned, such as around a whole
// GraphQL operation. It tells the guard how the transaction ended, so that work that was rolled back can run again.
// Work begun under the returned context counts as running until the deferral is decided.
func Defer(ctx context.Context) (context.Context, *Deferral) {
	d := &Deferral{}
	return context.WithValue(ctx, deferralKey{}, d), d
}

// Commit settles the answers. Call it once the transaction has committed.
func (d *Deferral) Commit() { d.decide(func(a *attempt) { a.settle(a.result) }) }

// Rollback lets retries run. Call it only if the transaction rolled back and the work had no effect outside it
// that is not a step and lacks a [DownstreamKey]. If the work took one or ran a step, the key stays bound to its input,
// and a retry gets the same downstream keys.
func (d *Deferral) Rollback() { d.decide((*attempt).rollBack) }

// Close marks the outcomes unknown, which is right after a panic or a failed commit. Always defer it.
func (d *Deferral) Close() { d.decide((*attempt).abandon) }

func (d *Deferral) decide(decision func(*attempt)) {
	d.mu.Lock()
	attempts := d.attempts
	if d.decision == nil {
		d.decision, d.attempts = decision, nil
	}
	d.mu.Unlock()
	switch len(attempts) {
	case 0:
	case 1:
		decision(attempts[0])
	default: // Concurrent writes share a round trip.
		var all sync.WaitGroup
		for _, a := range attempts {
			all.Go(func() { decision(a) })
		}
		all.Wait()
	}
}

func (d *Deferral) add(a *attempt) {
	d.mu.Lock()
	decision := d.decision
	if decision == nil {
		d.attempts = append(d.attempts, a)
	}
	d.mu.Unlock()
	if decision != nil {
		decision(a)
	}
}

// holding returns the answer that is held back for a key, or nil. A second use of the key under the same deferral
// must take that answer, because it could only wait for a decision that comes after it.
func (d *Deferral) holding(id recordID) *sighting {
	if d == nil {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	at := slices.IndexFunc(d.attempts, func(a *attempt) bool {
		return a.work.writer.id == id && !a.ended.Load() && !a.work.changedNothing()
	})
	if at < 0 {
		return nil
	}
	a := d.attempts[at]
	r := a.sealed(a.result)
	r.rerunFor = 0 // There can be no rerun before this attempt has ended.
	return &sighting{record: r}
}
