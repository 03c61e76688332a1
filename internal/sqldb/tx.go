package sqldb

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

// cleanTimeout bounds what is done to leave a connection as it was found.
const cleanTimeout = 2 * time.Second

// Tx runs the statements of one call. They are written as [Dialect.SQL] describes.
type Tx struct {
	caller  context.Context
	ctx     context.Context // for statements, which outlast the caller
	conn    *sql.Conn
	dialect Dialect
	// prepared holds statements that are closed before the transaction ends. If it is nil, the driver has its way.
	prepared map[string]*sql.Stmt
}

// Exec returns the number of rows changed.
func (t *Tx) Exec(statement string, args ...any) (int, error) {
	var result sql.Result
	prepared, err := t.prepare(statement)
	if prepared != nil {
		result, err = prepared.ExecContext(t.ctx, args...)
	} else if err == nil {
		result, err = t.conn.ExecContext(t.ctx, t.dialect.SQL(statement), args...)
	}
	if err != nil {
		return 0, err
	}
	rows, err := result.RowsAffected()
	return int(rows), err
}

// Select returns a T for each row, scanned into the fields that columns points to.
func Select[T any](t *Tx, columns func(*T) []any, statement string, args ...any) ([]T, error) {
	var rows *sql.Rows
	prepared, err := t.prepare(statement)
	if prepared != nil {
		rows, err = prepared.QueryContext(t.ctx, args...)
	} else if err == nil {
		rows, err = t.conn.QueryContext(t.ctx, t.dialect.SQL(statement), args...)
	}
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		var row T
		if err := rows.Scan(columns(&row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// Read is [Select] by itself, through [DB.Single].
func Read[T any](ctx context.Context, d *DB, columns func(*T) []any, statement string, args ...any) ([]T, error) {
	var all []T
	err := d.Single(ctx, func(t *Tx) (err error) {
		all, err = Select(t, columns, statement, args...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// Column is the columns of a row that has one.
func Column[T any](value *T) []any { return []any{value} }

func (t *Tx) prepare(statement string) (*sql.Stmt, error) {
	if t.prepared == nil || t.prepared[statement] != nil {
		return t.prepared[statement], nil
	}
	prepared, err := t.conn.PrepareContext(t.ctx, t.dialect.SQL(statement))
	if err != nil {
		return nil, err
	}
	t.prepared[statement] = prepared
	return prepared, nil
}

// run calls f, and closes what it prepared.
func (t *Tx) run(f func(*Tx) error) error {
	err := f(t)
	for _, prepared := range t.prepared {
		prepared.Close()
	}
	return err
}

// send runs text with no parameters, which drivers pass on as it is, in one round trip.
func (t *Tx) send(text string) error {
	_, err := t.conn.ExecContext(t.ctx, text)
	return err
}

// clean is send for after the call's context may have ended. It reports success.
func (t *Tx) clean(text string) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), cleanTimeout)
	defer cancel()
	_, err := t.conn.ExecContext(ctx, text)
	return err == nil
}

// finish runs f in the transaction that has begun, and commits it unless the caller has gone.
func (t *Tx) finish(f func(*Tx) error) (o outcome) {
	if o.err = t.run(f); o.err == nil {
		o.err = t.caller.Err()
	}
	if o.err == nil {
		o.err = t.send("COMMIT")
		o.inDoubt = o.err != nil
	}
	o.broken = o.err != nil && !t.clean("ROLLBACK")
	return o
}

func (d *DB) transact(ctx context.Context, conn *sql.Conn, writes bool, f func(*Tx) error) outcome {
	t := &Tx{caller: ctx, ctx: context.WithoutCancel(ctx), conn: conn, dialect: d.config.Dialect}
	if t.dialect == SQLite { // Its statements are short, and watching a context would cost a goroutine for each.
		return t.onSQLite(writes, f)
	}
	var interrupt context.CancelFunc
	t.ctx, interrupt = context.WithCancel(t.ctx)
	defer interrupt()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, interrupt) })()

	// A driver that names no statement sends it in two steps. Outside a transaction a pooler may give the second
	// to another session, which would run someone else's statement with our values.
	if writes || !d.named.Load() || d.pooled.Load() || d.strict.Load() {
		return t.onPostgreSQL(d.pooled.Load(), f)
	}
	err := f(t)
	if err == nil {
		return outcome{}
	}
	// An error from a server that is still there means that it has rolled the statement back.
	broken := !t.clean("SELECT 1")
	return outcome{err: err, inDoubt: broken || State(err) == "", broken: broken}
}

func (t *Tx) onPostgreSQL(pooled bool, f func(*Tx) error) outcome {
	if pooled {
		t.prepared = map[string]*sql.Stmt{}
	}
	// A snapshot would hide what a lock's last holder wrote, hence read committed.
	begin := "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT " + durable
	if deadline, ok := t.caller.Deadline(); ok {
		// If this process freezes or is cut off, the server frees its locks once nobody can be waiting for the result.
		patience := min(max(time.Until(deadline), 0), time.Hour) + grace
		begin += fmt.Sprintf(", set_config('idle_in_transaction_session_timeout', '%d', true)", patience.Milliseconds())
	}
	if err := t.send(begin); err != nil {
		return outcome{err: err, broken: true}
	}
	return t.finish(f)
}

// extra is SQLite's strongest synchronous setting. With a rollback journal, FULL can still lose the last commit.
const extra = 3

func (t *Tx) onSQLite(writes bool, f func(*Tx) error) (o outcome) {
	t.prepared = map[string]*sql.Stmt{}
	if !writes {
		return outcome{err: t.run(f)}
	}

	// The setting belongs to the connection, which the application may use next, so it is put back.
	var found int
	if err := t.conn.QueryRowContext(t.ctx, "PRAGMA synchronous").Scan(&found); err != nil {
		return outcome{err: err}
	}
	if found < extra {
		defer func() { o.broken = t.send(fmt.Sprint("PRAGMA synchronous = ", found)) != nil || o.broken }()
		o.err = t.send(fmt.Sprint("PRAGMA synchronous = ", extra))
	}
	if o.err == nil {
		o.err = t.send("BEGIN IMMEDIATE")
	}
	if o.err != nil {
		return o
	}
	return t.finish(f)
}
