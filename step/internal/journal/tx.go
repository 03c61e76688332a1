package journal

import (
	"context"
	"time"

	"github.com/gqlonce/gqlonce/internal/stepcall"
)

// Transaction is the application's transaction.
type Transaction interface {
	// Exec returns the number of rows changed.
	Exec(ctx context.Context, statement string, args []any) (int64, error)
	// QueryRow scans a statement's one row into columns.
	QueryRow(ctx context.Context, statement string, args, columns []any) error
}

// Tx runs work once, with a row that commits or rolls back with the application's transaction.
func Tx[T any](ctx context.Context, j *Journal, tx Transaction, name string, work func() (T, error)) (T, error) {
	var zero T
	u, err := begin[T](ctx, j, name, true)
	if err != nil {
		return zero, failed(name, err)
	}
	if u == nil {
		return justRun(name, work)
	}
	defer u.close()

	// The row comes first. Its lock keeps another attempt out of work until this transaction has ended.
	for {
		limit := time.Until(u.place.Timeout)
		inserted, err := tx.Exec(ctx, j.dialect.SQL(j.start), u.args(limit, nil))
		if err != nil {
			return zero, failed(name, err)
		}
		if inserted > 0 {
			break
		}
		var found row
		if err := tx.QueryRow(ctx, j.dialect.SQL(enterSQL), u.enterArgs(limit), found.columns()); err != nil {
			return zero, failed(name, err)
		}
		if u.owns(&found) {
			break
		}
		if !found.outdated {
			u.effect = true
			switch err := u.Recognize(found.request); {
			case err != nil:
				return zero, failed(name, err)
			case found.seenTwice:
				return zero, failed(name, stepcall.ErrRepeated)
			case found.result != nil:
				return recorded[T](u, found.result)
			case !u.released(&found):
				// work failed, and its transaction was committed all the same, with whatever it had written.
				return zero, failed(name, u.InDoubt(false))
			}
		}
		if _, err := tx.Exec(ctx, j.dialect.SQL(dropSQL), []any{u.place.Record, u.place.Slot, found.run}); err != nil {
			return zero, failed(name, err)
		}
	}
	if err := u.MayRun(); err != nil {
		return zero, failed(name, err)
	}

	value, err := work()
	if err != nil {
		return value, err
	}
	text, value, err := encode(value)
	if err == nil {
		_, err = tx.Exec(ctx, j.dialect.SQL(finishSQL), u.args(0, u.Seal(text)))
	}
	if err != nil {
		return zero, failed(name, err)
	}
	u.effect, u.result = true, true
	return value, nil
}
