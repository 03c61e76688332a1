package sqlstore

import "github.com/gqlonce/gqlonce/internal/sqldb"

// Dialect names a database.
type Dialect string

// The databases. SQLite must be 3.42 or later.
const (
	SQLite     Dialect = sqldb.SQLite
	PostgreSQL Dialect = sqldb.PostgreSQL
)

const (
	ddl = `CREATE TABLE IF NOT EXISTS gqlonce_records (
  id         TEXT PRIMARY KEY,
  value      {bytes} NOT NULL,
  expires_at BIGINT NOT NULL
);
CREATE INDEX IF NOT EXISTS gqlonce_records_expires_at ON gqlonce_records (expires_at);
`

	swapSQL = `UPDATE gqlonce_records SET value = $2, expires_at = {now} + $3
WHERE id = $1 AND value = $4 AND expires_at > {now}`

	getSQL = `SELECT 'found', length(value), CASE WHEN length(value) <= $2 THEN value END, expires_at - {now}
FROM gqlonce_records WHERE id = $1 AND expires_at > {now}`

	scanSQL = `SELECT id, value, expires_at - {now} FROM gqlonce_records
WHERE id > $1 AND id <> '` + memoryID + `' AND expires_at > {now} ORDER BY id LIMIT $2`

	// The outer test is repeated for a row that is claimed again after the inner query has chosen it.
	sweepSQL = `DELETE FROM gqlonce_records WHERE expires_at <= {now}
AND id IN (SELECT id FROM gqlonce_records WHERE expires_at <= {now} LIMIT $1)`
)

// DDL returns the statements that create the store's table, for the application's migrations.
// Running them twice does no harm. It returns "" for an unknown dialect.
func DDL(dialect Dialect) string { return sqldb.Dialect(dialect).SQL(ddl) }
