package database_test

import (
	"database/sql"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/database"
	"github.com/gqlonce/gqlonce/internal/testserver"
)

func TestCommitsAreSynchronousAndReadCommittedAndAPoolersSessionsAreLeftAlone(t *testing.T) {
	const settings = `SELECT current_setting('synchronous_commit') || ', ' || current_setting('transaction_isolation')`
	server := testserver.NewPostgres(t, "synchronous_commit=off", "default_transaction_isolation=serializable")
	for url, outside := range map[string]string{
		server.URL(): "on, read committed",
		testserver.PgBouncer(t, server) + "&default_query_exec_mode=exec": "off, serializable",
	} {
		db, err := database.OpenPostgres(t.Context(), url)
		require.NoError(t, err)
		defer db.Close()
		var got string
		require.NoError(t, db.InTx(t.Context(), func(tx *sql.Tx) error { return tx.QueryRow(settings).Scan(&got) }))
		assert.Equal(t, "on, read committed", got)
		for range 4 {
			require.NoError(t, db.QueryRow(settings).Scan(&got))
			assert.Equal(t, outside, got)
		}
	}
}
