package sqlstore_test

import (
	"context"
	"database/sql"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/store/sqlstore"
)

func sqliteTable(t *testing.T, address string) *sql.DB {
	db := open(t, "sqlite", address)
	db.SetMaxOpenConns(1)
	_, err := db.Exec(sqlstore.DDL(sqlstore.SQLite))
	require.NoError(t, err)
	return db
}

func TestALockedFileEndsACallAtItsDeadlineAndNoSooner(t *testing.T) {
	for _, busyTimeout := range []string{"0", "600000"} {
		t.Run(busyTimeout, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "records.db") + "?_pragma=journal_mode(WAL)"
			other := sqliteTable(t, file)
			s := start(t, open(t, "sqlite", file+"&_pragma=busy_timeout("+busyTimeout+")"), sqlstore.SQLite)
			_, err := other.Exec("PRAGMA busy_timeout = 60000; BEGIN IMMEDIATE")
			require.NoError(t, err)
			// The lock outlasts the test's patience, and then lets a call that ignores its deadline end.
			unlock := time.AfterFunc(20*time.Second, func() { _, _ = other.Exec("ROLLBACK") })

			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			defer cancel()
			_, err = s.Create(ctx, "key", []byte("first"), time.Hour)
			require.Error(t, err)
			require.Error(t, ctx.Err(), "the call waited for the lock")
			_, err = s.Get(t.Context(), "key")
			require.NoError(t, err)
			s.Close()
			require.True(t, unlock.Stop(), "the calls returned while the file was locked")

			_, err = other.Exec("ROLLBACK")
			require.NoError(t, err)
			holds, err := s.Create(t.Context(), "key", []byte("second"), time.Hour)
			require.NoError(t, err)
			assert.Equal(t, "second", string(holds))
		})
	}
}

func TestSQLiteWaitsForTheDiskWhateverTheConnectionIsSetTo(t *testing.T) {
	db := sqliteTable(t, filepath.Join(t.TempDir(), "records.db")+"?_pragma=synchronous(OFF)")
	_, err := db.Exec(`PRAGMA trusted_schema = ON; CREATE TABLE seen (setting);
		CREATE TRIGGER note AFTER INSERT ON gqlonce_records BEGIN INSERT INTO seen SELECT * FROM pragma_synchronous; END`)
	require.NoError(t, err)
	_, err = start(t, db, sqlstore.SQLite).Create(t.Context(), "key", []byte("claim"), time.Hour)
	require.NoError(t, err)

	var during, after int
	require.NoError(t, db.QueryRow(`SELECT setting, synchronous FROM seen, pragma_synchronous`).Scan(&during, &after))
	assert.Equal(t, 3, during, "EXTRA")
	assert.Equal(t, 0, after, "OFF, as the application had it")
}

func TestSQLiteThatForgetsIsRefusedUnlessThatIsAllowed(t *testing.T) {
	file := filepath.Join(t.TempDir(), "records.db")
	for address, cure := range map[string]string{
		":memory:":                              "open a file",
		"":                                      "open a file",
		"file:records?mode=memory&cache=shared": "open a file",
		"file:/records?vfs=memdb":               "open a file",
		file + "?_pragma=journal_mode(OFF)":     "journal_mode=WAL",
		file + "?_pragma=journal_mode(MEMORY)":  "journal_mode=WAL",
	} {
		db := sqliteTable(t, address)
		_, err := sqlstore.New(t.Context(), db, sqlstore.SQLite)
		assert.ErrorContains(t, err, cure, address)

		s, err := sqlstore.New(t.Context(), db, sqlstore.SQLite, sqlstore.AllowDataLoss())
		require.NoError(t, err)
		_, err = s.Create(t.Context(), "key", []byte("claim"), time.Hour)
		assert.NoError(t, err)
		s.Close()
	}
}
