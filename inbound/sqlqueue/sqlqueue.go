// Package sqlqueue queues inbound events in SQLite or PostgreSQL, through database/sql.
//
// It imports no driver, and can share the application's pool. With SQLite, give it a file of its own.
package sqlqueue

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/inbound/internal/delivery"
	"github.com/gqlonce/gqlonce/internal/batch"
	"github.com/gqlonce/gqlonce/internal/sqldb"
)

// Queue is an [inbound.Queue] on a SQL database.
type Queue struct {
	db            *sqldb.DB
	policy        delivery.Policy
	lease         time.Duration
	allowDataLoss bool

	calls   *delivery.Calls
	writes  *batch.Queue[*write]
	arrived chan struct{} // spares a consumer in this process the wait for its next poll
	stop    context.CancelFunc
	life    context.Context // ends with Close
}

var _ inbound.Queue = (*Queue)(nil)

// Option changes a setting that only this queue has.
type Option func(*Queue)

// WithLease sets how long the events of a consumer that died wait for another. A live consumer renews its leases.
// The default is 15 s, and the least is 1 s.
func WithLease(lease time.Duration) Option { return func(q *Queue) { q.lease = lease } }

// AllowDataLoss accepts a database that is known to forget, such as SQLite in memory or PostgreSQL with fsync=off.
// An event can then be lost after its sender was answered, so it is for development.
func AllowDataLoss() Option { return func(q *Queue) { q.allowDataLoss = true } }

// New returns a queue on db, whose tables [DDL] creates. Until [Queue.Close] it keeps one of db's connections, so that
// handlers cannot stop a lease from being renewed.
//
// It fails if the database lacks the tables or is known to forget, and on a PostgreSQL pool of one connection.
// A database that does not answer does not stop it, and is checked on first contact.
func New(ctx context.Context, db *sql.DB, dialect Dialect, config inbound.QueueConfig, options ...Option) (*Queue, error) {
	policy, err := delivery.NewPolicy(config)
	if err != nil {
		return nil, fmt.Errorf("sqlqueue: %w", err)
	}
	q := &Queue{
		policy: policy, lease: 15 * time.Second,
		calls: delivery.NewCalls(), arrived: make(chan struct{}, 1),
	}
	for _, option := range options {
		option(q)
	}
	if q.lease < time.Second {
		return nil, fmt.Errorf("sqlqueue: the lease is %v; it must be at least 1s", q.lease)
	}
	q.db, err = sqldb.Open(ctx, db, sqldb.Config{
		Package: "sqlqueue", Dialect: sqldb.Dialect(dialect), Tables: []string{"gqlonce_events", "gqlonce_queues"}, AllowDataLoss: q.allowDataLoss,
	}, 1)
	if err != nil {
		return nil, err
	}

	q.life, q.stop = context.WithCancel(context.Background())
	q.writes = batch.New(q.commit, 1)
	return q, nil
}

// Close implements [inbound.Queue]. It leaves the database open.
func (q *Queue) Close() {
	q.calls.Close()
	q.stop()
	q.db.Close()
}

// Publish implements [inbound.Publisher].
func (q *Queue) Publish(ctx context.Context, event inbound.Event) error {
	message, err := delivery.Encode(event)
	if err != nil {
		return err
	}
	name := delivery.QueueName(event.Tenant)
	_, err = q.admit(ctx, name, publishSQL, name, message)
	return err
}

// Depth implements [inbound.Queue]. An event counts as waiting until its handler has finished.
func (q *Queue) Depth(ctx context.Context) (waiting, dead int, err error) {
	err = q.calls.Run(ctx, func(ctx context.Context) error {
		rows, err := sqldb.Read(ctx, q.db, func(counts *[2]int) []any { return []any{&counts[0], &counts[1]} }, depthSQL)
		if err == nil {
			waiting, dead = rows[0][0], rows[0][1]
		}
		return err
	})
	return waiting, dead, err
}

// admit runs a statement that adds an event to a queue, if there is room, and reports whether it added one.
func (q *Queue) admit(ctx context.Context, queue, statement string, args ...any) (bool, error) {
	var full bool
	var added int
	err := q.write(ctx, queue, func(locked *lockedQueue) (err error) {
		if full = locked.size >= q.policy.MaxEvents; !full {
			added, err = locked.Exec(statement, args...)
			locked.size += added
		}
		return err
	})
	if err != nil {
		return false, err
	}
	if full {
		return false, inbound.ErrQueueFull
	}
	signal(q.arrived)
	return added > 0, nil
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
