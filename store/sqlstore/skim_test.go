package sqlstore_test

import (
	"bytes"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/database"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/store/sqlstore"
)

func TestSkimMeetsEachLiveRowOnceOverSeveralStretches(t *testing.T) {
	for dialect, connect := range map[sqlstore.Dialect]func(*testing.T) (*database.DB, error){
		sqlstore.SQLite: func(t *testing.T) (*database.DB, error) {
			return database.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "records.db"))
		},
		sqlstore.PostgreSQL: func(t *testing.T) (*database.DB, error) {
			return database.OpenPostgres(t.Context(), testserver.Postgres(t))
		},
	} {
		t.Run(string(dialect), func(t *testing.T) {
			t.Parallel()
			db, err := connect(t)
			require.NoError(t, err)
			defer db.Close()
			_, err = db.ExecContext(t.Context(), sqlstore.DDL(dialect))
			require.NoError(t, err)
			const rows = 1500
			later := time.Now().Add(time.Hour).UnixMilli()
			for _, kind := range []struct {
				id, value string
				expires   int64
			}{{"a", "s", later}, {"b", "k", later}, {"c", "s", 1}, {"d", "k", 1}} {
				_, err = db.ExecContext(t.Context(), `WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < $1)
					INSERT INTO gqlonce_records SELECT CAST($2 AS TEXT) || n, $3, $4 FROM numbers`, rows, kind.id, bytes.Repeat([]byte(kind.value), 1000), kind.expires)
				require.NoError(t, err)
			}
			records, err := sqlstore.New(t.Context(), db.DB, dialect, sqlstore.WithoutSweep())
			require.NoError(t, err)
			defer records.Close()

			var pages, skipped, returned int
			for page, more := (store.Skimmed{}), true; more; more = page.Next != "" {
				page, err = records.Skim(t.Context(), page.Next, store.Sieve{Skip: [][]byte{[]byte("ss")}, Head: 3})
				require.NoError(t, err)
				pages, skipped, returned = pages+1, skipped+page.Skipped, returned+len(page.Entries)
			}
			assert.Greater(t, pages, 2)
			assert.Equal(t, []int{rows, rows}, []int{skipped, returned})
		})
	}
}
