package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"
)

const (
	startTimeout = 2 * time.Second
	retryPause   = 2 * time.Millisecond
)

// ErrNotCommitted marks a failure after which nothing was committed, or ever will be.
var ErrNotCommitted = errors.New("nothing was committed")

// Config says what one part of the library needs of a database.
type Config struct {
	// Package names the part in errors. It must have a DDL function and an AllowDataLoss setting.
	Package string
	Dialect Dialect
	Tables  []string
	// AllowDataLoss accepts a database that is known to forget what it commits.
	AllowDataLoss bool
	// Borrows says that the part can do without a connection of its own, and so keeps none from a small pool.
	Borrows bool
}

// DB runs transactions on connections from an application's pool. It is safe for concurrent use.
type DB struct {
	config Config
	conns  *conns

	// What has been learned about the database and the way to it.
	checked atomic.Bool // The database has passed its check since the last failure.
	named   atomic.Bool // The driver prepares each statement under a name, and keeps it for next time.
	pooled  atomic.Bool // A pooler moves us between sessions, so a prepared statement lasts for one transaction.
	strict  atomic.Bool // The default isolation level fails a statement that meets a concurrent write.
}

// New returns a DB that borrows a connection for each call. It checks the database on first contact.
func New(pool *sql.DB, config Config) *DB {
	return &DB{config: config, conns: newConns(pool)}
}

// Open returns a DB that keeps up to keep connections until Close, so that the application cannot leave it with
// none. It fails if the database answers and is unfit. One that does not answer is checked on first contact.
func Open(ctx context.Context, pool *sql.DB, config Config, keep int) (*DB, error) {
	if !config.Dialect.Known() {
		return nil, fmt.Errorf("%s: unknown dialect %q: use %[1]s.SQLite or %[1]s.PostgreSQL", config.Package, config.Dialect)
	}
	d := New(pool, config)
	// One connection is the usual pool for SQLite, where any other writer holds us up however many we keep.
	share := 2
	if config.Borrows {
		share = 4
	}
	if d.conns.reserve(keep, share) == 0 && config.Dialect != SQLite && !config.Borrows {
		d.Close()
		return nil, fmt.Errorf("%s: the pool is too small to share, since a lease cannot be renewed without a connection "+
			"of its own: raise db.SetMaxOpenConns to at least %d", config.Package, pool.Stats().MaxOpenConnections+2*keep-1)
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	err := d.Single(ctx, func(*Tx) error { return nil })
	if unfit, ok := errors.AsType[*unfitError](err); ok {
		d.Close()
		return nil, unfit
	}
	if err != nil && d.misdirected(ctx, pool, err) {
		d.Close()
		return nil, fmt.Errorf("%s: check the pool's address and user, and that it is a %s database: %w", config.Package, config.Dialect, err)
	}
	if err == nil {
		d.conns.fill(ctx)
	}
	return d, nil
}

// misdirected reports whether a first contact failed for a reason that waiting will not cure: PostgreSQL knows no such
// user or database, SQLite cannot open its file, or the pool works and speaks another dialect.
func (d *DB) misdirected(ctx context.Context, pool *sql.DB, err error) bool {
	if state := State(err); state != "" {
		return strings.HasPrefix(state, "28") || state == "3D000"
	}
	lasting := d.config.Dialect == SQLite || pool.PingContext(ctx) == nil && d.Single(ctx, func(*Tx) error { return nil }) != nil
	return lasting && ctx.Err() == nil
}

// Checked reports whether the database has answered, and passed its check.
func (d *DB) Checked() bool { return d.checked.Load() }

// Close gives back the connections that d keeps. Later calls borrow one each.
func (d *DB) Close() { d.conns.close() }

// Write runs f in a transaction that is on disk when Write returns nil. On PostgreSQL it is read committed.
//
// Write returns when ctx ends, whatever the driver does. After an error f may still be running, so what it sets
// must not be read. It may be run again after a rollback, and must return any error that a statement gives it.
func (d *DB) Write(ctx context.Context, f func(*Tx) error) error { return d.run(ctx, true, f) }

// Single is [DB.Write] for one statement that is safe to arrive twice. Where it can, it leaves out the transaction
// and its round trips. So the statement may write only on PostgreSQL, and must then evaluate {durable}.
func (d *DB) Single(ctx context.Context, f func(*Tx) error) error { return d.run(ctx, false, f) }

// outcome is what came of one try.
type outcome struct {
	err     error
	inDoubt bool // It may have been committed.
	broken  bool // The connection failed, perhaps long ago while it was idle.
}

func (d *DB) run(ctx context.Context, writes bool, f func(*Tx) error) error {
	inDoubt := false
	for breaks := 0; ; {
		o := d.try(ctx, writes, f)
		if o.err == nil {
			return nil
		}
		inDoubt = inDoubt || o.inDoubt
		if o.broken {
			breaks++
		}
		again := d.learn(o.err) || o.broken && breaks <= maxBreaks && !(writes && inDoubt)
		switch {
		case again && ctx.Err() == nil:
			time.Sleep(retryPause)
		case inDoubt:
			return o.err
		default:
			return fmt.Errorf("%w (%w)", o.err, ErrNotCommitted)
		}
	}
}

// try runs f on a goroutine of its own, because some drivers go on waiting after their context has ended.
func (d *DB) try(ctx context.Context, writes bool, f func(*Tx) error) outcome {
	c, err := d.conns.take(ctx)
	if err != nil {
		return outcome{err: err}
	}
	done := make(chan outcome, 1)
	go func() {
		o := d.checkAndRun(ctx, c.Conn, writes, f)
		// A server that is unfit may have been replaced, and only a new connection would reach its successor.
		_, unfit := errors.AsType[*unfitError](o.err)
		d.conns.give(c, o.broken || unfit && d.config.Dialect == PostgreSQL)
		done <- o
	}()
	select {
	case o := <-done:
		return o
	case <-ctx.Done():
		d.conns.disown(c)
		return outcome{err: ctx.Err(), inDoubt: true}
	}
}

func (d *DB) checkAndRun(ctx context.Context, conn *sql.Conn, writes bool, f func(*Tx) error) outcome {
	if !d.checked.Load() {
		if o := d.check(ctx, conn); o.err != nil {
			return o
		}
		d.checked.Store(true)
	}
	o := d.transact(ctx, conn, writes, f)
	if o.broken || State(o.err) == readOnly {
		d.checked.Store(false)
	}
	return o
}

// The SQLSTATE codes that change what is done.
const (
	readOnly             = "25006"
	missingStatement     = "26000"
	duplicateStatement   = "42P05"
	serializationFailure = "40001"
	deadlock             = "40P01"
	// LockTimeout is the state of a statement that gave up waiting for a lock, and was rolled back.
	LockTimeout = "55P03"
)

// State returns the SQLSTATE code with which PostgreSQL reported err, or "".
func State(err error) string {
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) {
		return coded.SQLState()
	}
	return ""
}

// learn reports whether another try can get past err, and prepares for it.
func (d *DB) learn(err error) bool {
	switch State(err) {
	case missingStatement, duplicateStatement:
		d.pooled.Store(true)
	case serializationFailure:
		d.strict.Store(true)
	case deadlock:
	default:
		// SQLite's drivers share no type for a busy file, but all pass on its words.
		return d.config.Dialect == SQLite && strings.Contains(err.Error(), "database is locked")
	}
	return true
}
