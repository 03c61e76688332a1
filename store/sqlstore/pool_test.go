package sqlstore_test

import (
	"context"
	"database/sql"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/store/sqlstore"
)

func sharedPool(t *testing.T, url string, size int) *sql.DB {
	db := open(t, "pgx", url)
	db.SetMaxOpenConns(size)
	_, err := db.Exec(sqlstore.DDL(sqlstore.PostgreSQL))
	require.NoError(t, err)
	return db
}

// exhaust starts more transactions than db has connections, and keeps them open until free is called.
func exhaust(t *testing.T, db *sql.DB) (free func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var all sync.WaitGroup
	size := db.Stats().MaxOpenConnections
	for range size {
		all.Go(func() { _, _ = db.BeginTx(ctx, nil) })
	}
	require.Eventually(t, func() bool { return db.Stats().InUse == size }, time.Minute, time.Millisecond)
	return func() {
		cancel()
		all.Wait()
	}
}

func newGuard(t *testing.T, db *sql.DB) *guard.Guard {
	g, err := guard.New(guard.Config{
		Store: start(t, db, sqlstore.PostgreSQL), Lease: 2 * time.Second, Scope: func(context.Context) string { return "buyer" },
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, g.Shutdown(context.Background())) })
	return g
}

func TestALeaseIsRenewedWhileTheApplicationExhaustsThePool(t *testing.T) {
	url := testserver.Postgres(t)
	db := sharedPool(t, url, 4)
	owner, other := newGuard(t, db), newGuard(t, sharedPool(t, url, 4))
	attempt, refused := owner.Adapter().Begin(t.Context(), adapter.Request{Key: "cart", Operation: "pay"})
	require.NoError(t, refused)
	defer attempt.Close()
	defer attempt.Settle(adapter.Result{})
	defer exhaust(t, db)()

	require.Never(t, func() bool {
		status, err := other.Lookup(t.Context(), "cart")
		return err == nil && status.State != guard.Running
	}, 5*time.Second, 100*time.Millisecond)
}

func TestABrokenConnectionIsCoveredForAndThenReplaced(t *testing.T) {
	url := testserver.Postgres(t)
	db, admin := sharedPool(t, url+"&application_name=shop", 4), open(t, "pgx", url)
	s, err := sqlstore.New(t.Context(), db, sqlstore.PostgreSQL, sqlstore.WithoutSweep())
	require.NoError(t, err)
	defer s.Close()

	for range 3 { // More breaks than the store has connections.
		free := exhaust(t, db)
		require.Eventually(t, func() bool {
			var idle int
			err := admin.QueryRow(`SELECT count(*) FROM pg_stat_activity WHERE application_name = 'shop' AND state = 'idle'`).Scan(&idle)
			return err == nil && idle == 2
		}, 10*time.Second, time.Millisecond, "the store has two connections, and the application's are in transactions")
		_, err := admin.Exec(`SELECT pg_terminate_backend(min(pid), 60000) FROM pg_stat_activity WHERE application_name = 'shop' AND state = 'idle'`)
		require.NoError(t, err)

		for range 4 {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			_, err = s.Create(ctx, "key", []byte("claim"), time.Hour)
			cancel()
			require.NoError(t, err)
		}
		free()
		require.Eventually(t, func() bool { return db.Stats().InUse == 2 }, time.Minute, time.Millisecond)
	}
}

func TestStoresLeaveTheApplicationAConnectionAndGiveTheirsBack(t *testing.T) {
	db := sharedPool(t, testserver.Postgres(t), 4)
	first, second := start(t, db, sqlstore.PostgreSQL), start(t, db, sqlstore.PostgreSQL)
	_, err := sqlstore.New(t.Context(), db, sqlstore.PostgreSQL)
	require.ErrorContains(t, err, "SetMaxOpenConns")
	require.NoError(t, db.Ping())

	first.Close()
	second.Close()
	require.Eventually(t, func() bool { return db.Stats().InUse == 0 }, time.Minute, time.Millisecond)
	_, err = first.Create(t.Context(), "late", []byte("answer"), time.Hour)
	require.NoError(t, err, "a guard that is still shutting down can store its answers")

	db.SetMaxOpenConns(1)
	_, err = sqlstore.New(t.Context(), db, sqlstore.PostgreSQL)
	require.ErrorContains(t, err, "SetMaxOpenConns to at least 4")
}

func TestACallThatIsGivenUpDoesNotCostTheStoreItsConnection(t *testing.T) {
	url := testserver.Postgres(t)
	db, admin := sharedPool(t, url, 2), open(t, "pgx", url)
	s, err := sqlstore.New(t.Context(), db, sqlstore.PostgreSQL, sqlstore.WithoutSweep())
	require.NoError(t, err)
	defer s.Close()
	defer exhaust(t, db)()
	stall, err := admin.Begin()
	require.NoError(t, err)
	_, err = stall.Exec(`LOCK TABLE gqlonce_records`)
	require.NoError(t, err)

	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err = s.Get(brief, "key")
	require.ErrorIs(t, err, context.DeadlineExceeded)
	// One of the application's transactions is waiting for a place in the pool, and would take the store's.
	require.Never(t, func() bool {
		var begun int
		_ = admin.QueryRow(`SELECT count(*) FROM pg_stat_activity WHERE query = 'begin' AND state = 'idle in transaction'`).Scan(&begun)
		return begun > 1
	}, 300*time.Millisecond, 20*time.Millisecond)
	require.NoError(t, stall.Rollback())

	patient, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	_, err = s.Get(patient, "key")
	require.NoError(t, err)
}
