package sqlqueue_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	_ "modernc.org/sqlite"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/inbound/internal/delivery"
	"github.com/gqlonce/gqlonce/inbound/queuetest"
	"github.com/gqlonce/gqlonce/inbound/sqlqueue"
	"github.com/gqlonce/gqlonce/internal/testserver"
)

func TestMain(m *testing.M) {
	queuetest.Child(open)
	goleak.VerifyTestMain(m)
}

func connect(address string) (*sql.DB, sqlqueue.Dialect) {
	driver, dialect, connections := "sqlite", sqlqueue.SQLite, 1
	if strings.HasPrefix(address, "postgres:") {
		driver, dialect, connections = "pgx", sqlqueue.PostgreSQL, 2
	}
	db, _ := sql.Open(driver, address) // Both drivers connect later.
	db.SetMaxOpenConns(connections)
	return db, dialect
}

// pooled is a queue with a pool of its own, as in a process of its own.
type pooled struct {
	*sqlqueue.Queue
	db *sql.DB
}

func (p pooled) Close() {
	p.Queue.Close()
	p.db.Close()
}

func open(ctx context.Context, address string, config inbound.QueueConfig) (inbound.Queue, error) {
	db, dialect := connect(address)
	q, err := sqlqueue.New(ctx, db, dialect, config, sqlqueue.WithLease(2*time.Second))
	if err != nil {
		db.Close()
	}
	return pooled{q, db}, err
}

func start(t *testing.T, address string) inbound.Queue {
	q, err := open(t.Context(), address, inbound.QueueConfig{Logger: new(zerolog.Nop())})
	require.NoError(t, err)
	t.Cleanup(q.Close)
	return q
}

func exec(t *testing.T, address, statement string, args ...any) {
	db, _ := connect(address)
	defer db.Close()
	_, err := db.Exec(statement, args...)
	require.NoError(t, err)
}

func TestSQLite(t *testing.T) {
	t.Parallel()
	suite(t, sqlqueue.SQLite, func(t *testing.T) string {
		return filepath.Join(t.TempDir(), "queue.db") + "?_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"
	})
}

func TestPostgreSQL(t *testing.T) {
	t.Parallel()
	url := testserver.Postgres(t)
	suite(t, sqlqueue.PostgreSQL, func(t *testing.T) string {
		schema := "s" + strings.ToLower(rand.Text())
		exec(t, url, "CREATE SCHEMA "+schema)
		return url + "&search_path=" + schema
	})
}

func suite(t *testing.T, dialect sqlqueue.Dialect, blank func(*testing.T) string) {
	_, err := open(t.Context(), blank(t), inbound.QueueConfig{})
	require.ErrorContains(t, err, "sqlqueue.DDL", "missing tables name their cure")
	empty := func(t *testing.T) string {
		address := blank(t)
		exec(t, address, sqlqueue.DDL(dialect)+sqlqueue.DDL(dialect))
		return address
	}
	queuetest.Run(t, queuetest.Backend{Open: open, Empty: empty, Inject: func(t *testing.T, address, tenant string, message []byte) {
		exec(t, address, fmt.Sprintf(`BEGIN;
			INSERT INTO gqlonce_queues VALUES ('%[1]s', 1) ON CONFLICT (name) DO UPDATE SET size = gqlonce_queues.size + 1;
			INSERT INTO gqlonce_events (queue, due_at, message) VALUES ('%[1]s', 0, %s);
			COMMIT`, delivery.QueueName(tenant),
			fmt.Sprintf(map[sqlqueue.Dialect]string{sqlqueue.SQLite: `x'%x'`, sqlqueue.PostgreSQL: `'\x%x'`}[dialect], message)))
	}})

	t.Run("LeaseIsRenewedWhileTheHandlerRuns", func(t *testing.T) {
		address := empty(t)
		q := start(t, address)
		db, _ := connect(address)
		defer db.Close()
		due := func() (at int64) {
			assert.NoError(t, db.QueryRow(`SELECT due_at FROM gqlonce_events`).Scan(&at))
			return at
		}
		require.NoError(t, q.Publish(t.Context(), inbound.Event{ID: "slow"}))
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		require.NoError(t, q.Consume(ctx, func(context.Context, inbound.Event) error {
			stop()
			first := due()
			assert.Eventually(t, func() bool { return due() > first }, time.Minute, 20*time.Millisecond)
			return nil
		}))
	})

	t.Run("EventThatKeepsKillingItsConsumerIsDeadLettered", func(t *testing.T) {
		address := empty(t)
		q := start(t, address)
		require.NoError(t, q.Publish(t.Context(), inbound.Event{ID: "poison"}))
		exec(t, address, `UPDATE gqlonce_events SET owner = 'gone', deliveries = $1`, delivery.MaxLost+1)
		var handled atomic.Bool
		go func() {
			_ = q.Consume(t.Context(), func(context.Context, inbound.Event) error { handled.Store(true); return nil })
		}()
		require.Eventually(t, func() bool {
			for letter, err := range q.DeadLetters(t.Context()) {
				return err == nil && letter.Reason == delivery.LostReason
			}
			return false
		}, time.Minute, 20*time.Millisecond)
		assert.False(t, handled.Load())
	})

	t.Run("PublishEndsAtItsDeadlineWhileTheQueueIsLocked", func(t *testing.T) {
		address := empty(t)
		q := start(t, address)
		db, _ := connect(address)
		defer db.Close()
		tx, err := db.Begin()
		require.NoError(t, err)
		_, err = tx.Exec(`INSERT INTO gqlonce_queues VALUES ($1, 0)`, delivery.QueueName("acme"))
		require.NoError(t, err)

		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		assert.ErrorIs(t, q.Publish(ctx, inbound.Event{Tenant: "acme"}), context.DeadlineExceeded)
		require.NoError(t, tx.Rollback())
		assert.NoError(t, q.Publish(t.Context(), inbound.Event{Tenant: "acme"}))
	})
}

func TestLeaseIsRenewedWhileTheHandlerExhaustsThePool(t *testing.T) {
	t.Parallel()
	url := testserver.Postgres(t)
	exec(t, url, sqlqueue.DDL(sqlqueue.PostgreSQL))
	q, watcher := start(t, url).(pooled), start(t, url).(pooled).db
	due := func() (at int64) {
		assert.NoError(t, watcher.QueryRow(`SELECT due_at FROM gqlonce_events`).Scan(&at))
		return at
	}
	require.NoError(t, q.Publish(t.Context(), inbound.Event{ID: "slow"}))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	require.NoError(t, q.Consume(ctx, func(context.Context, inbound.Event) error {
		stop()
		busy, free := context.WithCancel(t.Context())
		defer free()
		size := q.db.Stats().MaxOpenConnections
		for range size {
			go func() { _, _ = q.db.BeginTx(busy, nil) }()
		}
		assert.Eventually(t, func() bool { return q.db.Stats().InUse == size }, time.Minute, time.Millisecond)
		first := due()
		assert.Eventually(t, func() bool { return due() > first }, 20*time.Second, 20*time.Millisecond)
		return nil
	}))
}

func TestUnreachableDatabaseDoesNotStopStartUp(t *testing.T) {
	q := start(t, fmt.Sprintf("postgres://postgres@127.0.0.1:%d/postgres", testserver.FreePort(t)))
	assert.ErrorContains(t, q.Publish(t.Context(), inbound.Event{}), "connection refused")
}
