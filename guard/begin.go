package guard

import (
	"context"
	"errors"
	"time"

	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/store"
)

var errRecovering = errors.New("the store has only just returned, and the key's owner may be about to write")

// arrival is a keyed call from the time that it comes in until it is claimed, replayed or refused.
type arrival struct {
	terms
	guard     *Guard
	request   adapter.Request
	attempt   *attempt
	claimed   *writer
	storeTime time.Duration
}

func (g *Guard) begin(ctx context.Context, request adapter.Request) (*attempt, *Error) {
	a := &attempt{ctx: ctx}
	if a.deferral, _ = ctx.Value(deferralKey{}).(*Deferral); a.deferral == nil {
		a.deferral, _ = request.Deferral.(*Deferral)
	}
	in := arrival{guard: g, request: request, attempt: a}
	var refused *Error
	if a.work.identity, in.terms, refused = g.termsOf(ctx, &request); refused == nil {
		a.id = a.work.identity.id.String()
		refused = in.decide()
	}

	event := Event{Outcome: OutcomeReplayed, Operation: request.Operation, RecordID: a.id, Waited: a.waited, StoreTime: in.storeTime}
	if refused != nil {
		refused.RecordID = a.id
		event.Outcome, event.Code, event.Err = OutcomeRefused, refused.Code, refused.cause
		g.emit(ctx, event)
		return nil, refused
	}
	if expected := callOf(ctx); expected != nil {
		expected.adopt(&a.work)
	}
	if in.claimed == nil {
		g.emit(ctx, event)
	} else {
		in.claimed.storeTime = in.storeTime
		a.start(in.claimed, &request)
	}
	return a, nil
}

// foresee returns what a request's downstream keys will derive from, before it has claimed its key.
// A request that would be refused gets no keys, since an effect under them could be a second one.
func (g *Guard) foresee(ctx context.Context, request *adapter.Request) (identity, [32]byte, *Error) {
	who, t, refused := g.termsOf(ctx, request)
	if refused != nil {
		return who, [32]byte{}, refused
	}
	first := request.Fingerprint
	s, err := g.records.read(who.id.String())
	switch {
	case err != nil:
	case s == nil || s.state() == Unseen:
		var m store.Memory
		m, err = g.memory(ctx, who.id.String())
		refused = t.refusalFrom(m, s.release(), request.Key)
	default:
		refused = t.refusalOf(t.judge(s, g.records.recovering()), s)
		first, err = who.firstOf(s, request)
	}
	if err != nil {
		refused = refusal(CodeUnavailable, err)
	}
	if refused != nil {
		refused.RecordID = who.id.String()
	}
	return who, first, refused
}

// firstOf returns the fingerprint of the attempt that first claimed a record that the request matches.
func (i *identity) firstOf(s *sighting, request *adapter.Request) ([32]byte, error) {
	if s == nil || s.first == (sealedFingerprint{}) {
		return request.Fingerprint, nil
	}
	return i.openFingerprint(&s.first)
}

// decide ends with a replay, a claim or a refusal. Of the duplicates in this process one leads,
// and calls the store; the rest follow what it sees.
func (in *arrival) decide() *Error {
	id := in.attempt.work.identity.id
	known := in.attempt.deferral.holding(id)
	if value := in.guard.answers.get(id); value != nil {
		known = must(sight(value))
	}
	if known != nil {
		if next := in.judge(known, false); next.final() {
			return in.conclude(next, known)
		}
	}
	if in.guard.config.Reference != nil {
		in.reference = in.guard.config.Reference(in.attempt.ctx)
	}
	for {
		f, leads := in.guard.flights.join(id)
		if leads {
			return in.lead(f)
		}
		if f == nil {
			return refusal(CodeInProgress, nil)
		}
		if refused, decided := in.follow(f); decided {
			return refused
		}
	}
}

// lead asks the store until the matter is decided. A claim keeps the flight until its work ends.
func (in *arrival) lead(f *flight) *Error {
	defer func() {
		if in.claimed == nil || in.claimed.flight == nil {
			f.end()
		}
	}()
	var s *sighting
	for next := decideRun; ; {
		if err := in.attempt.ctx.Err(); err != nil {
			return refusal(CodeUnavailable, err)
		}
		var err error
		began := time.Now()
		if next == decideRun {
			s, err = in.claim(s)
		} else {
			s, err = in.look()
		}
		switch in.storeTime += time.Since(began); {
		case errors.Is(err, errRaced):
			s, next = nil, decideRun
			continue
		case err != nil:
			f.show(nil, err)
			return refusal(CodeUnavailable, err)
		case s == nil:
			if refused := in.vouch(); refused != nil {
				return refused
			}
			w := in.claimed
			w.flight = f
			f.showOwn(w.entry(), w.claimed)
			return nil
		}

		switch next = in.judge(s, in.guard.records.recovering()); {
		case next.final():
			f.show(s, nil)
			return in.conclude(next, s)
		case next == decideWait:
			f.show(s, nil)
			// Polling slows as the wait grows, so it adds at most an eighth to it.
			if !in.wait(nil, min(max(in.attempt.waited/8, 2*time.Millisecond), 100*time.Millisecond)) {
				return refusal(CodeInProgress, nil)
			}
		}
	}
}

// follow takes the leader's findings, until they decide this call or the flight ends.
func (in *arrival) follow(f *flight) (refused *Error, decided bool) {
	defer f.leave()
	for {
		s, changed, err := f.latest()
		if err != nil {
			return refusal(CodeUnavailable, err), true
		}
		next := decideLook
		if s != nil {
			next = in.judge(s, in.guard.records.recovering())
		}
		switch {
		case next.final():
			return in.conclude(next, s), true
		case changed == nil:
			return nil, false
		case next != decideWait:
			<-changed // The leader is in a store call, which is bounded.
		case !in.wait(changed, forever):
			return refusal(CodeInProgress, nil), true
		}
	}
}

// wait pauses for a running duplicate until changed closes or most has passed.
// It reports false if the request's wait is used up or its caller has gone.
func (in *arrival) wait(changed <-chan struct{}, most time.Duration) bool {
	a := in.attempt
	left := in.request.Wait - a.waited
	if left <= 0 {
		return false
	}
	began, timer := time.Now(), time.NewTimer(min(left, most))
	defer timer.Stop()
	select {
	case <-changed:
	case <-timer.C:
	case <-a.ctx.Done():
	}
	a.waited += time.Since(began)
	return a.ctx.Err() == nil
}

// refusalOf returns nil for a decision that is not a refusal.
func (t *terms) refusalOf(d decision, s *sighting) *Error {
	switch d {
	case decideReuse:
		return keyReuse(t.differs(s), s.state())
	case decideWithhold:
		return resultUnavailable(s.state())
	case decideUnknown:
		return refusal(CodeOutcomeUnknown, nil)
	case decideTooSoon:
		return refusal(CodeUnavailable, errRecovering)
	}
	return nil
}

// conclude carries out a final decision.
func (in *arrival) conclude(d decision, s *sighting) *Error {
	if refused := in.refusalOf(d, s); refused != nil {
		return refused
	}
	if d == decideReshape {
		return in.reshape(s)
	}
	a := in.attempt
	answer, err := in.guard.open(&a.work.identity, &s.record)
	if err == nil {
		a.work.first, err = a.work.identity.firstOf(s, &in.request)
	}
	if err != nil {
		return refusal(CodeUnavailable, err)
	}
	a.started, a.result = s.started, adapter.Result{Answer: answer, Failed: s.phase == phaseFailed}
	return nil
}
