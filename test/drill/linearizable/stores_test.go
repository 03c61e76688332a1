package linearizable_test

import (
	"bytes"
	"context"
	"database/sql"
	"path/filepath"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/store/memstore"
	"github.com/gqlonce/gqlonce/store/redisstore"
	"github.com/gqlonce/gqlonce/store/sqlstore"
)

// A store that batches puts its own calls in order, so each test has two instances, as two processes would.

func TestMemoryIsLinearizable(t *testing.T) {
	assert.Zero(t, illegalHistories(t, memstore.New()))
}

func TestSQLiteIsLinearizable(t *testing.T) {
	file := filepath.Join(t.TempDir(), "records.db") + "?_pragma=busy_timeout(60000)&_pragma=journal_mode(WAL)"
	assert.Zero(t, illegalHistories(t, onSQL(t, "sqlite", file, sqlstore.SQLite), onSQL(t, "sqlite", file, sqlstore.SQLite)))
}

func TestPostgreSQLIsLinearizable(t *testing.T) {
	url := testserver.Postgres(t)
	assert.Zero(t, illegalHistories(t, onSQL(t, "pgx", url, sqlstore.PostgreSQL), onSQL(t, "pgx", url, sqlstore.PostgreSQL)))
}

func TestRedisIsLinearizable(t *testing.T) {
	server := testserver.Redis(t)
	assert.Zero(t, illegalHistories(t, onRedis(t, server), onRedis(t, server)))
}

func TestSwapThatIsNotAtomicIsRejected(t *testing.T) {
	assert.Positive(t, illegalHistories(t, checkThenSet{memstore.New()}))
}

// checkThenSet is right for one caller at a time, but overwrites whatever arrives after its comparison.
type checkThenSet struct{ store.Store }

func (s checkThenSet) Swap(ctx context.Context, id string, old, value []byte, ttl time.Duration) ([]byte, error) {
	entry, err := s.Get(ctx, id)
	holds := entry.Value
	if err != nil || !bytes.Equal(holds, old) {
		return holds, err
	}
	time.Sleep(time.Millisecond) // a round trip
	for err == nil && !bytes.Equal(holds, value) {
		holds, err = s.Store.Swap(ctx, id, holds, value, ttl)
	}
	return holds, err
}

func onSQL(t *testing.T, driver, address string, dialect sqlstore.Dialect) store.Store {
	db, err := sql.Open(driver, address)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	db.SetMaxIdleConns(clients)
	_, err = db.Exec(sqlstore.DDL(dialect))
	require.NoError(t, err)
	s, err := sqlstore.New(t.Context(), db, dialect)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

func onRedis(t *testing.T, server *testserver.RedisServer) store.Store {
	s, err := redisstore.New(t.Context(), server.Client(), redisstore.WithLogger(zerolog.Nop()))
	require.NoError(t, err)
	return s
}
