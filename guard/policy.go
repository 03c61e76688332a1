package guard

import (
	"time"

	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/store"
)

// This file is the whole policy: what a retry gets, and what an attempt leaves behind.
// It is a state machine over records. It calls no store, holds no lock and sees no request context.

// forever is the rerun window of inbound events, which are lost if they are not run again.
const forever = 100 * 365 * 24 * time.Hour

const (
	// maxAhead is how far in the future a key may be dated.
	maxAhead = 24 * time.Hour
	// clockDoubt is how far an instance's reading of the store's clock may lag, since it takes a store call.
	clockDoubt = storeTimeout
)

// sighting is a record as it was seen at one moment.
type sighting struct {
	record
	value []byte // as stored
	// left is the TTL that remained at the time at. If at is zero the TTL was not read.
	left time.Duration
	at   time.Time
}

func (s *sighting) timed() bool { return !s.at.IsZero() }

// currentAge is the time since the first claim. It needs the TTL.
func (s *sighting) currentAge() time.Duration {
	return s.age + max(s.ttl()-s.left, 0) + time.Since(s.at)
}

// release returns the verdict that freed the key, or nil. s may be nil.
func (s *sighting) release() *Verdict {
	if s == nil {
		return nil
	}
	return s.verdict
}

// whole reports whether the record is an answer with no error in it. Nothing replaces one of those.
func (r *record) whole() bool { return r.phase == phaseAnswered && r.flags&flagPartial == 0 }

func (s *sighting) state() State {
	switch {
	case s.phase == phaseAnswered:
		return Completed
	case s.phase == phaseFailed:
		return Failed
	case s.phase != phaseClaimed:
		return Unseen
	case s.lease > 0 && s.left > s.keep:
		return Running
	default:
		return Unknown
	}
}

// terms are what the policy knows of one request.
type terms struct {
	marks
	labels
	shaped                     bool
	retention, lease, rerunFor time.Duration
	date                       time.Time // when the key was first sent, if it says
}

type decision int

const (
	decideRun      decision = iota // claim the key
	decideLook                     // the TTL decides, so read it
	decideWait                     // a duplicate is running
	decideReshape                  // run again for another selection, and leave the record as it is
	decideReplay                   // give the stored answer or failure
	decideWithhold                 // the answer was not kept, or was made for a caller with other rights
	decideReuse                    // the key belongs to another request
	decideUnknown                  // an attempt left no answer
	decideTooSoon                  // the lease may have lapsed only because the store was down
	decideLost                     // the store has lost records, and the key may be among them
	decideAhead                    // the key's date lies too far ahead
)

// final reports whether a decision needs no more from the store.
func (d decision) final() bool { return d > decideWait }

// judge says what a request gets, given the record that an earlier one left.
func (t *terms) judge(s *sighting, storeRecovering bool) decision {
	rerunFor := min(s.rerunFor, t.rerunFor) // Both the record and today's request must allow a rerun.
	if s.flags&flagRolledBack != 0 {
		rerunFor = s.rerunFor
	}
	differs := t.differs(s)
	if s.whole() && differs != DiffersInSelection {
		rerunFor = 0
	}
	if !s.timed() && (s.phase == phaseClaimed || rerunFor > 0) {
		return decideLook
	}
	mayRerun := rerunFor > 0 && s.currentAge() < rerunFor
	// A rerun would show its caller the first attempt's effects, so it too needs the first caller's rights.
	entitled := s.intent == digest{} || s.rights == t.rights
	switch state := s.state(); {
	case state == Unseen:
		return decideRun
	case differs != same && (differs != DiffersInSelection || !mayRerun):
		return decideReuse
	case state == Running:
		return decideWait
	case s.lease > 0 && storeRecovering:
		return decideTooSoon
	case mayRerun && entitled && s.whole():
		return decideReshape
	case mayRerun && entitled:
		return decideRun
	case state == Unknown:
		return decideUnknown
	case len(s.sealed) == 0 || !entitled:
		return decideWithhold
	default:
		return decideReplay
	}
}

// judgeAbsent says what a key gets that is not in the store, and so is either new or forgotten.
// released is the operator's verdict, if that is what freed it.
func (t *terms) judgeAbsent(m store.Memory, released *Verdict) decision {
	dated := !t.date.IsZero()
	// Under RERUN a forgotten key may run, since its steps and downstream keys do not depend on this store.
	holds := t.rerunFor == 0 && !(m.Tolerated && !m.Lost.IsZero())
	switch {
	case dated && t.date.Sub(m.Now) > maxAhead:
		return decideAhead
	case released != nil && released.At.After(m.Lost):
		return decideRun
	case dated && m.Now.Sub(t.date) > t.retention, dated && holds && t.date.Unix() < m.Since.Unix():
		return decideUnknown
	case !dated && holds && !m.Accepted && m.Now.Sub(m.Lost) < t.retention:
		return decideLost
	default:
		return decideRun
	}
}

// trusts reports whether a record may be rerun. A claim is written before its date is checked, so a crash can leave one
// that should have been refused. And a restored copy of the store may hide a later run.
func (t *terms) trusts(s *sighting, m store.Memory) bool {
	began := m.Now.Add(-s.currentAge())
	tooLate := !t.date.IsZero() && s.verdict == nil && began.Sub(t.date) > t.retention
	restored := t.rerunFor == 0 && !m.Tolerated && began.Before(m.Lost)
	return !tooLate && !restored
}

func (t *terms) remembersFrom(m store.Memory) time.Time {
	if from := m.Now.Add(-t.retention); from.After(m.Since) {
		return from
	}
	return m.Since
}

// differs compares a request with the one that owns the key.
func (t *terms) differs(s *sighting) Difference {
	switch {
	case s.exact == t.exact:
		return same
	case s.intent == digest{}:
		return differsSomehow
	case s.intent == t.intent && t.shaped:
		return DiffersInSelection
	case s.intent == t.intent:
		return same
	case s.target != t.target:
		return DiffersInOperation
	default:
		return DiffersInInput
	}
}

// tenure is one attempt's hold on a key, from which each record that it writes follows.
type tenure struct {
	terms
	first   sealedFingerprint
	earlier *sighting // what the claim replaced, if that attempt may have had an effect
	verdict *Verdict
	claimed time.Time
	// ahead is how far the key's date may lie in the future. Its record stays that much longer, so that it does not
	// expire while the key would still pass for a new one.
	ahead time.Duration
}

func (t *tenure) started() int64 {
	if t.earlier != nil {
		return t.earlier.started
	}
	return t.claimed.UnixMilli()
}

// age is the time since the first claim.
func (t *tenure) age() time.Duration {
	if t.earlier != nil {
		return t.earlier.currentAge()
	}
	return time.Since(t.claimed)
}

// reach is how long from now another attempt may still come: reruns go on for retention, the last may leave the outcome
// unknown, and an operator may release that at the last moment.
func (t *tenure) reach() time.Duration {
	return t.ahead + t.retention + max(t.retention, keepUnknown) + keepUnknown
}

// running is the record of work in progress.
func (t *tenure) running() record {
	r := t.unknown()
	r.lease = t.lease.Truncate(time.Millisecond)
	return r
}

// unknown is the record of work that left no answer.
func (t *tenure) unknown() record { return t.base(phaseClaimed, max(t.retention, keepUnknown)) }

// unanswered is the last record of work that left no answer. An earlier attempt's partial answer is better than none.
func (t *tenure) unanswered() record {
	if t.earlier != nil && t.earlier.phase == phaseAnswered {
		return t.undone()
	}
	return t.unknown()
}

// forgetsFailure reports whether a failure leaves the record as the attempt found it. Under RERUN every effect is marked
// as a step or by a downstream key, so a first attempt that marked none has had none, and its key is free again.
func (t *tenure) forgetsFailure(marked bool) bool {
	if t.earlier != nil {
		return t.earlier.phase == phaseAnswered
	}
	return t.rerunFor > 0 && !marked
}

// settled is the record of work that answered or failed, before its answer is sealed into it.
func (t *tenure) settled(result adapter.Result) record {
	r := t.base(phaseAnswered, t.retention)
	switch {
	case result.Failed:
		r.phase = phaseFailed
	case result.Partial && r.rerunFor > 0:
		r.flags = flagPartial
	default: // A whole answer needs no operator, and nearly every record is one, so dropping its labels saves space.
		if r.labels = (labels{}); !t.shaped || r.rerunFor == 0 {
			r.age, r.rerunFor, r.verdict = 0, 0, nil
		}
		if r.rerunFor == 0 && r.first.digest == r.exact {
			r.first = sealedFingerprint{}
		}
	}
	return r
}

// stopped is the record of work that a step refused to go on with.
func (t *tenure) stopped(why Code) record {
	if why == CodeKeyReuse || why == CodeResultUnavailable {
		// The key belongs to another request or caller, whose place this one must not take.
		return t.undone()
	}
	return t.unknown()
}

// undone is the record of an attempt that changed nothing: the earlier record again, or a free key.
func (t *tenure) undone() record {
	switch {
	case t.earlier == nil && t.verdict != nil:
		return record{phase: phaseFree, verdict: t.verdict, keep: keepUnknown}
	case t.earlier == nil:
		return record{phase: phaseFree, keep: keepFree}
	}
	r := t.earlier.record
	r.age, r.lease, r.keep = t.earlier.currentAge(), 0, max(t.earlier.left-time.Since(t.earlier.at), time.Second)
	return r
}

// rolledBack is the record of an answer whose transaction did not commit. An effect that was marked may outlive the
// transaction, so the key then stays bound to its request, which may run again.
func (t *tenure) rolledBack(marked bool) record {
	switch {
	case t.rerunFor > 0:
		return t.unanswered()
	case !marked || t.earlier != nil:
		return t.undone()
	}
	r := t.unknown()
	r.flags, r.rerunFor = flagRolledBack, t.retention
	return r
}

func (t *tenure) base(p phase, keep time.Duration) record {
	r := record{phase: p, marks: t.marks, first: t.first, labels: t.labels, verdict: t.verdict, started: t.started()}
	r.age, r.rerunFor, r.keep = t.age(), t.rerunFor, (keep + t.ahead).Truncate(time.Millisecond)
	if t.earlier != nil {
		r.rerunFor = min(r.rerunFor, t.earlier.rerunFor)
	}
	return r
}

// decided is the record after an operator's verdict: a free key, or an answered one with no answer to give.
func (s *sighting) decided(p phase, v Verdict) record {
	if v.started = s.started; s.verdict != nil {
		v.started = s.verdict.started
	}
	return record{
		phase: p, flags: flagVerdict, verdict: &v, marks: s.marks, labels: s.labels, started: s.started,
		keep: max(s.left, keepUnknown).Truncate(time.Millisecond),
	}
}
