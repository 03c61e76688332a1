package sqlstore_test

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/store/sqlstore"
	"github.com/gqlonce/gqlonce/store/storetest"
)

func open(t *testing.T, driver, address string) *sql.DB {
	db, err := sql.Open(driver, address)
	require.NoError(t, err)
	db.SetMaxOpenConns(16)
	t.Cleanup(func() { db.Close() })
	return db
}

func start(t *testing.T, db *sql.DB, dialect sqlstore.Dialect) *sqlstore.Store {
	s, err := sqlstore.New(t.Context(), db, dialect)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

func TestSQLite(t *testing.T) {
	file := filepath.Join(t.TempDir(), "records.db")
	suite(t, open(t, "sqlite", file+"?_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)"), sqlstore.SQLite)
}

func TestPostgreSQL(t *testing.T) {
	suite(t, open(t, "pgx", testserver.Postgres(t)), sqlstore.PostgreSQL)
}

func TestPostgreSQLWithValuesSentAsText(t *testing.T) {
	suite(t, open(t, "pgx", testserver.Postgres(t)+"&default_query_exec_mode=simple_protocol"), sqlstore.PostgreSQL)
}

func TestARetryReadsARowThatSomeoneIsChanging(t *testing.T) {
	db := open(t, "pgx", testserver.Postgres(t))
	_, err := db.Exec(sqlstore.DDL(sqlstore.PostgreSQL))
	require.NoError(t, err)
	s := start(t, db, sqlstore.PostgreSQL)
	_, err = s.Create(t.Context(), "id", []byte("answer"), time.Hour)
	require.NoError(t, err)

	tx, err := db.Begin()
	require.NoError(t, err)
	defer func() { _ = tx.Rollback() }()
	_, err = tx.Exec(`UPDATE gqlonce_records SET expires_at = expires_at + 1`)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	holds, err := s.Create(ctx, "id", []byte("claim"), time.Hour)
	require.NoError(t, err)
	require.Equal(t, "answer", string(holds))
}

func suite(t *testing.T, db *sql.DB, dialect sqlstore.Dialect) {
	_, err := sqlstore.New(t.Context(), db, dialect)
	require.ErrorContains(t, err, "sqlstore.DDL", "a missing table names its cure")
	for range 2 {
		_, err = db.Exec(sqlstore.DDL(dialect))
		require.NoError(t, err)
	}
	storetest.Run(t, start(t, db, dialect))

	t.Run("OnlyExpiredRowsAreSwept", func(t *testing.T) {
		count := func() (n int) {
			require.NoError(t, db.QueryRow(`SELECT count(*) FROM gqlonce_records`).Scan(&n))
			return n
		}
		live := count()
		_, err := db.Exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2500)
			INSERT INTO gqlonce_records SELECT 'old' || i, 'x', i FROM n`)
		require.NoError(t, err)
		require.Equal(t, live+2500, count())
		start(t, db, dialect)
		require.Eventually(t, func() bool { return count() == live }, 30*time.Second, 10*time.Millisecond)
	})
}

func TestUnreachableDatabaseDoesNotStopStartUp(t *testing.T) {
	db := open(t, "pgx", fmt.Sprintf("postgres://postgres@127.0.0.1:%d/postgres", testserver.FreePort(t)))
	_, err := start(t, db, sqlstore.PostgreSQL).Create(t.Context(), "id", []byte("claim"), time.Hour)
	require.ErrorIs(t, err, store.ErrNotWritten)
}
