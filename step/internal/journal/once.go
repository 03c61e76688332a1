package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gqlonce/gqlonce/internal/sqldb"
	"github.com/gqlonce/gqlonce/internal/stepcall"
)

const (
	// writeTimeout bounds each of the journal's own writes.
	writeTimeout = 5 * time.Second
	// A request that left just before a step's deadline may arrive after it. So the deadline that a rerun goes by
	// is later by a tenth of the step's time, within these bounds.
	leastGrace, mostGrace = 100 * time.Millisecond, 30 * time.Second
	// pollEvery is how often a rerun looks again while it waits for an earlier attempt's deadline.
	pollEvery = 250 * time.Millisecond
)

// Check looks for the effect of a step that began and has no result.
type Check[T any] func(context.Context) (T, bool, error)

// once is a step outside the database.
type once[T any] struct {
	*use
	journal  *Journal
	deadline time.Time
}

// Once runs work at most once, after committing that it has begun. check may be nil.
func Once[T any](ctx context.Context, j *Journal, name string, work func(context.Context) (T, error), check Check[T]) (T, error) {
	var zero T
	u, err := begin[T](ctx, j, name, false)
	if err != nil {
		return zero, failed(name, err)
	}
	// The flag is in the context even without a key, so that NoEffect speaks for the step alone in every call.
	noEffect := new(atomic.Bool)
	ctx = context.WithValue(ctx, stepcall.NoEffectKey{}, noEffect)
	if u == nil {
		return justRun(name, func() (T, error) { return work(ctx) })
	}
	defer u.close()
	ctx, cancel := context.WithDeadline(ctx, u.place.Timeout)
	defer cancel()
	o := once[T]{use: u, journal: j}
	o.deadline, _ = ctx.Deadline()

	if value, mayRun, err := o.enter(ctx, check); !mayRun {
		return value, err
	}
	// After its deadline, a rerun may have concluded that this attempt did nothing.
	if err := cmp.Or(ctx.Err(), u.MayRun()); err != nil {
		o.forget()
		return zero, failed(name, err)
	}
	noEffect.Store(false)
	value, err := work(ctx)
	if err == nil {
		return o.finish(value)
	}
	if noEffect.Load() {
		o.forget()
	}
	return value, err
}

// enter commits that the step has begun, unless an earlier attempt decides what it gives.
func (o *once[T]) enter(ctx context.Context, check Check[T]) (value T, mayRun bool, err error) {
	for waitUntil := time.Now().Add(o.place.Wait); ; {
		if err := ctx.Err(); err != nil {
			return value, false, failed(o.name, err)
		}
		o.effect = true
		found, err := write(o.journal, (*row).columns, enterSQL, o.enterArgs(o.limit()))
		if err != nil {
			return value, false, o.notBegun(err)
		}
		if o.owns(&found) {
			return value, true, nil
		}
		if found.outdated {
			if err := o.drop(&found); err != nil {
				return value, false, err
			}
			continue
		}

		if err := o.Recognize(found.request); err != nil {
			return value, false, failed(o.name, err)
		}
		if found.result != nil {
			value, err = recorded[T](o.use, found.result)
			return value, false, err
		}
		if check != nil {
			checked, exists, err := check(ctx)
			if err != nil {
				return value, false, failed(o.name, fmt.Errorf("its check failed: %w", err))
			}
			if exists {
				value, err = o.finish(checked)
				return value, false, err
			}
		}

		// The deadline was read before the check began, so "not found" is not older than it.
		left := time.Duration(found.left) * time.Millisecond
		switch {
		case o.released(&found) || check != nil && left <= 0:
			if err := o.drop(&found); err != nil {
				return value, false, err
			}
		case check == nil:
			return value, false, failed(o.name, o.InDoubt(false))
		case time.Now().Add(left).After(waitUntil) || left > time.Until(o.deadline)/2: // The work needs time too.
			return value, false, failed(o.name, o.InDoubt(true))
		default:
			time.Sleep(min(left, pollEvery))
		}
	}
}

// limit is the time for which this execution may still have an effect.
func (o *once[T]) limit() time.Duration {
	left := max(time.Until(o.deadline), 0)
	return left + min(max(left/10, leastGrace), mostGrace)
}

// drop removes a row that no longer stands for an effect, unless another attempt has replaced or finished it.
func (o *once[T]) drop(r *row) error {
	if _, err := o.journal.change(forgetSQL, o.place.Record, o.place.Slot, r.run); err != nil {
		return o.notBegun(err)
	}
	return nil
}

// notBegun takes back a beginning that may have been committed, so that it does not leave the step in doubt.
func (o *once[T]) notBegun(cause error) error {
	if !errors.Is(cause, sqldb.ErrNotCommitted) {
		o.forget()
	}
	return failed(o.name, fmt.Errorf("it did not run, because the journal cannot be written: %w", cause))
}

// forget removes this execution's row. If it cannot, the step stays in doubt.
func (o *once[T]) forget() {
	rows, _ := o.journal.change(forgetSQL, o.place.Record, o.place.Slot, o.run)
	o.effect = rows == 0
}

// finish records a result, and returns the one that the step has: another attempt may have recorded its own first.
func (o *once[T]) finish(value T) (T, error) {
	text, value, err := encode(value)
	if err != nil {
		return value, failed(o.name, err)
	}
	sealed, err := write(o.journal, sqldb.Column[[]byte], finishSQL+` RETURNING result`, o.args(0, o.Seal(text)))
	if err != nil { // The effect has happened, so the work goes on. A rerun would find the step in doubt.
		o.result = true
		return value, nil
	}
	return recorded[T](o.use, sealed)
}

// write commits an upsert. The work's context does not bound it, since a result must be recorded even after the deadline.
func write[T any](j *Journal, columns func(*T) []any, statement string, args []any) (found T, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
	defer cancel()
	transact := j.db.Single
	if j.dialect == sqldb.SQLite {
		transact = j.db.Write
	}
	var rows []T
	err = transact(ctx, func(tx *sqldb.Tx) (err error) {
		rows, err = sqldb.Select(tx, columns, statement, args...)
		return err
	})
	if err != nil {
		return found, err
	}
	return rows[0], nil
}

func (j *Journal) change(statement string, args ...any) (int, error) {
	ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
	defer cancel()
	return j.db.Change(ctx, statement, args...)
}
