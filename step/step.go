// Package step makes each effect of a guarded mutation or handler happen exactly once, so that a retry can finish work
// that was interrupted. A step is one effect with a name. Its result is recorded in a journal, which is a table in the
// application's own database, and a rerun gets that result in place of running the step.
//
// Use [Tx] for an effect in that database, guard.DownstreamKey for one at a service that takes keys, and [Once] for any
// other. Then write @idempotent(onFailure: RERUN), or pass middleware.WithRerun.
//
// A result is stored as JSON of up to 1 MiB, and even the first run returns the copy that was decoded from it.
// In a call without a key a step just runs. Check permissions outside a step, since a rerun skips what is inside.
package step

import (
	"cmp"
	"context"
	"database/sql"

	"github.com/gqlonce/gqlonce/internal/sqldb"
	"github.com/gqlonce/gqlonce/step/internal/journal"
)

// Dialect names a database.
type Dialect string

// The databases. SQLite must be 3.42 or later.
const (
	SQLite     Dialect = sqldb.SQLite
	PostgreSQL Dialect = sqldb.PostgreSQL
)

// DDL returns the statements that create the journal's table, for the application's migrations.
// Running them twice does no harm. It returns "" for an unknown dialect.
func DDL(dialect Dialect) string { return sqldb.Dialect(dialect).SQL(journal.DDL) }

// Journal holds the results of steps. It is safe for concurrent use, and one serves a whole database.
type Journal journal.Journal

// Option changes a default of [New].
type Option func(*options)

type options struct{ allowDataLoss, withoutSweep bool }

// WithoutSweep leaves old rows to another process, as a tool that only inspects steps should.
func WithoutSweep() Option { return func(o *options) { o.withoutSweep = true } }

// AllowDataLoss accepts a database that is known to forget, such as SQLite in memory. It is for development and tests.
func AllowDataLoss() Option { return func(o *options) { o.allowDataLoss = true } }

// New returns the journal in db, which must be the database that the application's transactions run in. It deletes old
// rows in the background until it is closed, and until then keeps one of db's connections, unless the pool is tiny.
//
// It fails if the database lacks the table that [DDL] creates, or is known to forget.
// A database that does not answer does not stop it.
func New(ctx context.Context, db *sql.DB, dialect Dialect, opts ...Option) (*Journal, error) {
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	opened, err := journal.Open(ctx, db, sqldb.Dialect(dialect), o.allowDataLoss)
	if err == nil && !o.withoutSweep {
		opened.Sweep()
	}
	return (*Journal)(opened), err
}

// Close stops the sweeping. It leaves the database open.
func (j *Journal) Close() { (*journal.Journal)(j).Close() }

// Transaction is a *sql.Tx, or a type that passes statements to one unchanged, such as ent's. A pool is not one.
type Transaction interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	Commit() error
}

// Tx runs work unless an earlier attempt has committed it, and returns its result. work must write only through tx, which
// the application began and will commit. The result commits or rolls back with those writes, at the cost of two statements.
//
// If Tx returns an error, roll tx back. A step that failed in a transaction that was committed all the same is in doubt,
// and its retry gets OUTCOME_UNKNOWN. A name may be used once in a resolver, and again only after a rollback.
func Tx[T any](ctx context.Context, j *Journal, tx Transaction, name string, work func() (T, error)) (T, error) {
	return journal.Tx(ctx, (*journal.Journal)(j), transaction{tx}, name, work)
}

// transaction implements [journal.Transaction].
type transaction struct{ Transaction }

func (tx transaction) Exec(ctx context.Context, statement string, args []any) (int64, error) {
	result, err := tx.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (tx transaction) QueryRow(ctx context.Context, statement string, args, columns []any) error {
	rows, err := tx.QueryContext(ctx, statement, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	if !rows.Next() {
		return cmp.Or(rows.Err(), sql.ErrNoRows)
	}
	return cmp.Or(rows.Scan(columns...), rows.Close())
}

// Checker is how a rerun looks for the effect of a step. [Check] makes one.
type Checker[T any] struct{ check journal.Check[T] }

// Check gives [Once] a way to find out whether an earlier attempt had its effect. find returns the result and true
// if it did. It must see every effect that has happened, so it must not read a cache or a lagging search index.
func Check[T any](find func(context.Context) (T, bool, error)) Checker[T] { return Checker[T]{find} }

// Once runs work, whose effect is outside the database, unless an earlier attempt has begun it.
//
// A step that began and recorded no result is in doubt, as after a crash, or after an error unless work called
// guard.NoEffect with the context that it was given. A rerun then asks the [Check], and uses what that finds.
// If it finds nothing once the earlier attempt's deadline has passed, work runs. Until then the retry gets IN_PROGRESS.
// With no Check the retry gets OUTCOME_UNKNOWN, until an operator releases the key.
//
// The deadline is that of ctx, and at most the guard's Timeout. work must have no effect after it, so give ctx a
// time-out that suits the service. Once commits on a connection of its own: on SQLite, call it outside a transaction.
func Once[T any](ctx context.Context, j *Journal, name string, work func(context.Context) (T, error), check ...Checker[T]) (T, error) {
	var find journal.Check[T]
	if len(check) > 0 {
		find = check[len(check)-1].check
	}
	return journal.Once(ctx, (*journal.Journal)(j), name, work, find)
}
