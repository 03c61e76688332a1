package guard

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"
)

// Admin is an operator's access to the records of every scope. It cannot read answers.
type Admin struct{ guard *Guard }

// Admin returns the operator's side of g. Never expose it to callers.
func (g *Guard) Admin() Admin { return Admin{g} }

// Record is what an operator can see of a key.
type Record struct {
	Status
	// Operation, Scope and Reference are kept unless the work answered.
	Operation, Scope, Reference string
	// Rerun says that a retry of a key with no whole answer may still run it again.
	Rerun bool
	// Verdict is set if the key was released or resolved. It is empty in a record of format 1.
	Verdict *Verdict
	// Err says why the record cannot be read. Only RecordID is set with it.
	Err error
}

// Verdict says who released or resolved a key, when and why.
type Verdict struct {
	By, Reason string
	At         time.Time

	started int64 // the first claim of the request that it is about, in Unix milliseconds
}

// ErrWrongState refuses a verdict on a key that is neither unknown nor failed.
var ErrWrongState = errors.New("only an unknown or failed key takes a verdict")

// RecordID returns the id of a caller's key.
func RecordID(scope, key string) string { return identify(realmCaller, scope, key).id.String() }

// Show returns one record. An absent one is [Unseen].
func (ad Admin) Show(id string) (Record, error) {
	s, err := ad.guard.records.read(id)
	if err != nil {
		return Record{}, err
	}
	return s.describe(id), nil
}

// List returns about limit records and the next page's cursor, as a store's Scan does.
func (ad Admin) List(ctx context.Context, cursor string, limit int) ([]Record, string, error) {
	asked := time.Now()
	entries, next, err := ad.guard.config.Store.Scan(ctx, cursor, limit)
	if err != nil {
		return nil, "", err
	}
	records := make([]Record, len(entries))
	for i, entry := range entries {
		if s, err := sightEntry(entry, asked); err != nil {
			records[i] = Record{Status: Status{RecordID: entry.ID}, Err: err}
		} else {
			records[i] = s.describe(entry.ID)
		}
	}
	return records, next, nil
}

// Release records that an unknown or failed key's work did not happen, so that a retry runs.
// It returns the record as it was.
func (ad Admin) Release(ctx context.Context, id, by, reason string) (Record, error) {
	return ad.rule(ctx, id, OutcomeReleased, phaseFree, Verdict{By: by, Reason: reason})
}

// Resolve records that an unknown or failed key's work did happen, so that a retry gets [CodeResultUnavailable].
// It returns the record as it was.
func (ad Admin) Resolve(ctx context.Context, id, by, reason string) (Record, error) {
	return ad.rule(ctx, id, OutcomeResolved, phaseAnswered, Verdict{By: by, Reason: reason})
}

func (ad Admin) rule(ctx context.Context, id string, outcome Outcome, to phase, v Verdict) (Record, error) {
	if len(v.By) > maxLabelBytes || len(v.Reason) > maxReasonBytes {
		return Record{}, fmt.Errorf("a verdict's author may have %d bytes, and its reason %d", maxLabelBytes, maxReasonBytes)
	}
	s, err := ad.guard.records.read(id)
	if err != nil {
		return Record{}, err
	}
	was := s.describe(id)
	if was.State != Unknown && was.State != Failed {
		return was, fmt.Errorf("%w, and this one is %s", ErrWrongState, was.State)
	}
	v.At = time.Now()
	r := s.decided(to, v)
	r.writes = s.writes + 1
	_, _ = rand.Read(r.owner[:]) // The former owner can now change nothing.
	value := r.encode()
	holds, err := ad.guard.records.put(id, s.value, value, r.ttl())
	if err != nil {
		return was, fmt.Errorf("the verdict may not have been stored; look at the key again: %w", err)
	}
	if !bytes.Equal(holds, value) {
		return was, errors.New("the key changed meanwhile, and was left alone; look at it again")
	}
	ad.guard.emit(ctx, Event{Outcome: outcome, Operation: was.Operation, RecordID: id})
	return was, nil
}

func (s *sighting) describe(id string) Record {
	r := Record{Status: s.status(id)}
	if s != nil {
		r.Operation, r.Scope, r.Reference = s.operation, s.scope, s.reference
		r.Rerun = !s.whole() && s.currentAge() < s.rerunFor
		if s.flags&flagVerdict != 0 {
			r.Verdict = cmp.Or(s.verdict, &Verdict{})
		}
	}
	return r
}
