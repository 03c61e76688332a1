// Package sqlstore keeps records in one table of SQLite or PostgreSQL, through database/sql.
//
// It imports no driver, and can share the application's pool. With SQLite, give it a file of its own.
package sqlstore

import (
	"context"
	"database/sql"
	"sync/atomic"
	"time"

	"github.com/gqlonce/gqlonce/internal/batch"
	"github.com/gqlonce/gqlonce/internal/sqldb"
	"github.com/gqlonce/gqlonce/store"
)

const (
	// keptConns is one connection for bulky work, and one that small calls can then still count on.
	keptConns = 2
	// maxWriters is how many commits may be under way. With fewer, calls wait out each other's round trips.
	maxWriters = 8
)

// Store is a [store.Store] on a SQL database. It deletes expired rows in the background until it is closed.
type Store struct {
	db      *sqldb.DB
	dialect Dialect

	// Concurrent calls share a round trip and a commit. Reads need not wait for the disk, nor small calls for large.
	reads, writes, large *batch.Queue[*call]
	bulk                 chan struct{} // held during a large call, a scan or a sweep

	stopSweep func()
	recalled  atomic.Pointer[recollection]
}

var _ store.Store = (*Store)(nil)

// Option changes a default of [New].
type Option func(*options)

type options struct{ withoutSweep, allowDataLoss bool }

// WithoutSweep leaves expired rows to another process, as a tool that only inspects records should.
func WithoutSweep() Option { return func(o *options) { o.withoutSweep = true } }

// AllowDataLoss accepts a database that is known to forget, such as SQLite in memory or PostgreSQL with fsync=off.
// A forgotten key runs again, so it is for development, and for tools that only inspect records.
func AllowDataLoss() Option { return func(o *options) { o.allowDataLoss = true } }

// New returns a store on db, whose table [DDL] creates. Until [Store.Close] it keeps two of db's connections, or one
// of a pool of two or three, so that the application's own work cannot stop a lease from being renewed.
//
// It fails if the database lacks the table or is known to forget, and on a PostgreSQL pool of one connection.
// A database that does not answer does not stop it, and is checked on first contact.
func New(ctx context.Context, db *sql.DB, dialect Dialect, opts ...Option) (*Store, error) {
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	opened, err := sqldb.Open(ctx, db, sqldb.Config{
		Package: "sqlstore", Dialect: sqldb.Dialect(dialect), Tables: []string{"gqlonce_records"}, AllowDataLoss: o.allowDataLoss,
	}, keptConns)
	if err != nil {
		return nil, err
	}

	s := &Store{db: opened, dialect: dialect, bulk: make(chan struct{}, 1)}
	s.reads, s.writes, s.large = batch.New(s.run, 1), batch.New(s.run, writers(db, dialect)), batch.New(s.runLarge, 1)

	if s.stopSweep = func() {}; !o.withoutSweep {
		if opened.Checked() {
			ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
			defer cancel()
			_, _ = s.Recall(ctx) // If this fails, the first claim tries again.
		}
		s.stopSweep = sqldb.Sweep(s.sweep)
	}
	return s, nil
}

// writers leaves half of a limited pool to the application.
func writers(db *sql.DB, dialect Dialect) int {
	if dialect == SQLite {
		return 1
	}
	if limit := db.Stats().MaxOpenConnections; limit > 0 {
		return min(limit/2, maxWriters)
	}
	return maxWriters
}

// sweep deletes some expired rows, which reads ignore anyway. At the end of a round it reads the memory afresh.
func (s *Store) sweep(ctx context.Context) (rows int, err error) {
	err = s.inBulk(ctx, func() error {
		rows, err = s.db.Change(ctx, sweepSQL, sqldb.SweepRows)
		return err
	})
	if err == nil && rows < sqldb.SweepRows {
		_, err = s.Recall(ctx)
	}
	return rows, err
}

// Close stops the sweeping and gives back the connections that the store keeps. It leaves the database open.
func (s *Store) Close() {
	s.stopSweep()
	s.db.Close()
}

// Create implements [store.Store].
func (s *Store) Create(ctx context.Context, id string, value []byte, ttl time.Duration) ([]byte, error) {
	entry, err := s.do(ctx, call{kind: create, id: id, value: value, ttl: ttl})
	return entry.Value, err
}

// Swap implements [store.Store].
func (s *Store) Swap(ctx context.Context, id string, old, value []byte, ttl time.Duration) ([]byte, error) {
	entry, err := s.do(ctx, call{kind: swap, id: id, old: old, value: value, ttl: ttl})
	return entry.Value, err
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, id string) (store.Entry, error) {
	return s.do(ctx, call{kind: get, id: id})
}

// Scan implements [store.Store].
func (s *Store) Scan(ctx context.Context, cursor string, limit int) ([]store.Entry, string, error) {
	type row struct {
		id string
		result
	}
	var rows []row
	err := s.inBulk(ctx, func() (err error) {
		rows, err = sqldb.Read(ctx, s.db, func(r *row) []any { return []any{&r.id, &r.value, &r.ttl} }, scanSQL, cursor, limit)
		return err
	})
	var page []store.Entry
	for _, r := range rows {
		page, cursor = append(page, r.entry(r.id)), r.id
	}
	if len(page) < limit {
		cursor = ""
	}
	return page, cursor, err
}

// inBulk runs one piece of slow work at a time, so that such work never has all of the store's connections.
func (s *Store) inBulk(ctx context.Context, work func() error) error {
	select {
	case s.bulk <- struct{}{}:
		defer func() { <-s.bulk }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}
