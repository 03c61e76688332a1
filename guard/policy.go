package guard

import "time"

// This file is the whole policy: what a retry gets, and what an attempt leaves behind.
// It is a state machine over records. It calls no store, holds no lock and sees no request context.

// forever is the rerun window of inbound events, which are lost if they are not run again.
const forever = 100 * 365 * 24 * time.Hour

// sighting is a record as it was seen at one moment.
type sighting struct {
	record
	value []byte // as stored
	// left is the TTL that remained at the time at. If at is zero the TTL was not read.
	left time.Duration
	at   time.Time
}

func (s *sighting) timed() bool { return !s.at.IsZero() }

func (s *sighting) currentAge() time.Duration { return s.age + max(s.ttl()-s.left, 0) }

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
}

type decision int

const (
	decideRun      decision = iota // claim the key
	decideLook                     // the TTL decides, so read it
	decideWait                     // a duplicate is running
	decideReplay                   // give the stored answer or failure
	decideWithhold                 // the answer was not kept, or was made for a caller with other rights
	decideReuse                    // the key belongs to another request
	decideUnknown                  // an attempt left no answer
	decideTooSoon                  // the lease may have lapsed only because the store was down
)

// final reports whether a decision needs no more from the store.
func (d decision) final() bool { return d > decideWait }

// judge says what a request gets, given the record that an earlier one left.
func (t *terms) judge(s *sighting, storeRecovering bool) decision {
	rerunFor := min(s.rerunFor, t.rerunFor) // Both the record and today's request must allow a rerun.
	if s.flags&flagRolledBack != 0 {
		rerunFor = s.rerunFor
	}
	if !s.timed() && (s.phase == phaseClaimed || s.phase == phaseFailed && rerunFor > 0) {
		return decideLook
	}
	mayRerun := s.currentAge() < rerunFor
	switch state, differs := s.state(), t.differs(s); {
	case state == Unseen:
		return decideRun
	case differs != same && (differs != DiffersInSelection || !mayRerun):
		return decideReuse
	case state == Running:
		return decideWait
	case s.lease > 0 && storeRecovering:
		return decideTooSoon
	case mayRerun:
		return decideRun
	case state == Unknown:
		return decideUnknown
	case len(s.sealed) == 0, s.intent != digest{} && s.rights != t.rights:
		return decideWithhold
	default:
		return decideReplay
	}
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
	claimed time.Time
}

func (t *tenure) started() int64 {
	if t.earlier != nil {
		return t.earlier.started
	}
	return t.claimed.UnixMilli()
}

// running is the record of work in progress.
func (t *tenure) running() record {
	r := t.unknown()
	r.lease = t.lease.Truncate(time.Millisecond)
	return r
}

// unknown is the record of work that left no answer.
func (t *tenure) unknown() record { return t.base(phaseClaimed, max(t.retention, keepUnknown)) }

// settled is the record of work that answered or failed, before its answer is sealed into it.
func (t *tenure) settled(failed bool) record {
	r := t.base(phaseFailed, t.retention)
	if failed {
		return r
	}
	// Nearly every record in a store is an answer, so it keeps only what a retry needs.
	r.phase, r.age, r.rerunFor, r.labels = phaseAnswered, 0, 0, labels{}
	if r.first.digest == r.exact {
		r.first = sealedFingerprint{}
	}
	return r
}

// undone is the record of an attempt that changed nothing: the earlier record again, or a free key.
func (t *tenure) undone() record {
	if t.earlier == nil {
		return record{phase: phaseFree, keep: keepFree}
	}
	r, passed := t.earlier.record, time.Since(t.earlier.at)
	r.age, r.lease, r.keep = t.earlier.currentAge()+passed, 0, max(t.earlier.left-passed, time.Second)
	return r
}

// rolledBack is the record of an answer whose transaction did not commit. An effect under a downstream key
// outlives the transaction, so a key that gave one out stays bound to its request, which may run again.
func (t *tenure) rolledBack(keyTaken bool) record {
	r := t.unknown()
	switch {
	case t.rerunFor > 0:
		return r
	case !keyTaken || t.earlier != nil:
		return t.undone()
	}
	r.flags, r.rerunFor = flagRolledBack, t.retention
	return r
}

func (t *tenure) base(p phase, keep time.Duration) record {
	r := record{phase: p, marks: t.marks, first: t.first, labels: t.labels, started: t.started(), keep: keep.Truncate(time.Millisecond)}
	r.age, r.rerunFor = time.Since(t.claimed), t.rerunFor
	if t.earlier != nil {
		r.age, r.rerunFor = r.age+t.earlier.currentAge(), min(r.rerunFor, t.earlier.rerunFor)
	}
	return r
}

// decided is the record after an operator's verdict: a free key, or an answered one with no answer to give.
func (s *sighting) decided(p phase, v Verdict) record {
	return record{
		phase: p, flags: flagVerdict, verdict: &v, marks: s.marks, labels: s.labels, started: s.started,
		keep: max(s.left, keepUnknown).Truncate(time.Millisecond),
	}
}
