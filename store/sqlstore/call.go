package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gqlonce/gqlonce/internal/sqldb"
	"github.com/gqlonce/gqlonce/store"
)

// smallBytes is the most that a call may send or fetch in the company of small ones.
const smallBytes = 64 << 10

type kind string

const (
	get    kind = "get"
	create kind = "create"
	swap   kind = "swap"
)

// call is one call of the store, with its result.
type call struct {
	kind       kind
	id         string
	old, value []byte
	ttl        time.Duration
	fetches    int // the size of the id's value, once that is known to be large

	result result
	err    error
}

func (c *call) bytes() int   { return len(c.old) + len(c.value) + c.fetches }
func (c *call) writes() bool { return c.kind != get }

// limit is the largest value that the call may bring back. No column holds more than a gigabyte.
func (c *call) limit() int {
	if c.bytes() > smallBytes {
		return 1 << 30
	}
	return smallBytes
}

// result is what a call did or found. The zero result means that it met another write to its id, and must go again.
type result struct {
	outcome string
	size    int    // of the value that was found
	value   []byte // unless it is over the call's limit
	ttl     int64  // in milliseconds
}

func (r *result) columns() []any { return []any{&r.outcome, &r.size, &r.value, &r.ttl} }

func (r result) entry(id string) store.Entry {
	if r.value == nil { // Some drivers read an empty value so, but it is still present.
		r.value = []byte{}
	}
	return store.Entry{ID: id, Value: r.value, TTL: time.Duration(r.ttl) * time.Millisecond}
}

// The outcomes, as the statements spell them.
const (
	written = "written"
	found   = "found"
	absent  = "absent"
)

func (s *Store) do(ctx context.Context, c call) (store.Entry, error) {
	// PostgreSQL cannot hold such an id, and would fail the calls that share its statement.
	if !utf8.ValidString(c.id) || strings.ContainsRune(c.id, 0) {
		return store.Entry{}, fmt.Errorf("sqlstore: the id is not text (%w)", store.ErrNotWritten)
	}
	for first := true; ; first = false {
		err := s.send(ctx, &c)
		switch {
		case !first && errors.Is(err, store.ErrNotWritten):
			// The write that an earlier round met may have been its own copy, sent over a connection that broke.
			return store.Entry{}, errors.New("sqlstore: a repeated call failed: " + err.Error())
		case err != nil:
			return store.Entry{}, err
		case c.result.outcome == written:
			return result{value: c.value}.entry(c.id), nil
		case c.result.outcome == absent:
			return store.Entry{ID: c.id}, nil
		case c.result.outcome == found && c.result.size <= c.limit():
			return c.result.entry(c.id), nil
		}
		c.fetches = max(c.fetches, c.result.size)
	}
}

// send runs c once. After an error its result must not be read.
func (s *Store) send(ctx context.Context, c *call) error {
	queue := s.writes
	if c.bytes() > smallBytes {
		queue = s.large
	} else if !c.writes() {
		queue = s.reads
	}
	if err := queue.Do(ctx, c, c.bytes()); err != nil {
		return err
	}
	if errors.Is(c.err, sqldb.ErrNotCommitted) {
		return fmt.Errorf("%w (%w)", c.err, store.ErrNotWritten)
	}
	return c.err
}

func (s *Store) runLarge(ctx context.Context, calls []*call) (answered bool) {
	if err := s.inBulk(ctx, func() error { answered = s.run(ctx, calls); return nil }); err != nil {
		settle(calls, nil, err)
	}
	return answered
}

// run gives the calls one transaction, and reports whether that succeeded.
func (s *Store) run(ctx context.Context, calls []*call) bool {
	writes := slices.ContainsFunc(calls, (*call).writes)
	transact, apply := s.db.Single, applyAtOnce
	if s.dialect == SQLite {
		if apply = applyInTurn; writes {
			transact = s.db.Write
		}
	}
	// A transaction that is given up may go on running, so it works on copies.
	copies := make([]call, len(calls))
	for i, c := range calls {
		copies[i] = *c
	}
	var results []result
	err := transact(ctx, func(tx *sqldb.Tx) (err error) {
		results, err = apply(tx, copies)
		return err
	})

	// Someone's open transaction has locked a row. Halving finds the calls that it need not hold up.
	locked := sqldb.State(err) == sqldb.LockTimeout && errors.Is(err, sqldb.ErrNotCommitted)
	switch {
	case locked && len(calls) > 1:
		s.run(ctx, calls[:len(calls)/2])
		s.run(ctx, calls[len(calls)/2:])
	case locked:
		settle(calls, make([]result, 1), nil)
	case err != nil:
		settle(calls, nil, err)
	default:
		settle(calls, results, nil)
	}
	return err == nil
}

func settle(calls []*call, results []result, err error) {
	for i, c := range calls {
		if c.err = err; err == nil {
			c.result = results[i]
		}
	}
}
