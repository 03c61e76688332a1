package outbox

import "github.com/gqlonce/gqlonce/internal/sqldb"

// Dialect names a database.
type Dialect string

// The databases. SQLite must be 3.42 or later.
const (
	SQLite     Dialect = sqldb.SQLite
	PostgreSQL Dialect = sqldb.PostgreSQL
)

// In every statement $1 is the outbox's name. Rows of a later format are never sent or changed.
const (
	ddl = `CREATE TABLE IF NOT EXISTS gqlonce_outbox (
  outbox          TEXT NOT NULL,
  business_key    TEXT NOT NULL,
  format          INTEGER NOT NULL DEFAULT 1,
  state           TEXT NOT NULL,
  idempotency_key TEXT NOT NULL,
  method          TEXT NOT NULL,
  path            TEXT NOT NULL,
  content_type    TEXT NOT NULL,
  body            {bytes},
  created_at      BIGINT NOT NULL,
  due_at          BIGINT NOT NULL,
  claims          BIGINT NOT NULL DEFAULT 0,
  sent_at         BIGINT NOT NULL DEFAULT 0,
  retention       BIGINT NOT NULL DEFAULT 0,
  status          INTEGER NOT NULL DEFAULT 0,
  location        {bytes},
  response        {bytes},
  truncated       BOOLEAN NOT NULL DEFAULT FALSE,
  PRIMARY KEY (outbox, business_key)
);
CREATE INDEX IF NOT EXISTS gqlonce_outbox_pending ON gqlonce_outbox (outbox, created_at, business_key)
  WHERE state = 'pending';
`
	columns = `business_key, format, state, idempotency_key, method, path, content_type, body,
created_at, claims, sent_at, retention, status, location, response, truncated, {now}`

	theRow = ` WHERE outbox = $1 AND business_key = $2`
	// The count of claims fences off a sender whose lease has passed to another.
	myRow = theRow + ` AND claims = $3 AND state = 'pending'`

	// A conflict must not be an error, which would abort the caller's transaction.
	insertSQL = `INSERT INTO gqlonce_outbox
(outbox, business_key, state, idempotency_key, method, path, content_type, body, created_at, due_at)
VALUES ($1, $2, 'pending', $3, $4, $5, $6, $7, {now}, 0) ON CONFLICT DO NOTHING`

	getSQL = `SELECT ` + columns + ` FROM gqlonce_outbox` + theRow

	claimSQL = `UPDATE gqlonce_outbox SET claims = claims + 1, due_at = {now} + $3` + theRow +
		` AND format = 1 AND state = 'pending' AND due_at <= {now} RETURNING ` + columns

	markSentSQL   = `UPDATE gqlonce_outbox SET sent_at = {now}, retention = $4` + myRow
	markUnsentSQL = `UPDATE gqlonce_outbox SET sent_at = 0, retention = 0, idempotency_key = $4` + myRow
	postponeSQL   = `UPDATE gqlonce_outbox SET due_at = {now} + $4` + myRow

	// A success is true whoever reports it, and however late.
	settleSQL = `UPDATE gqlonce_outbox SET state = $4, status = $5, location = $6, response = $7, truncated = $8` + theRow +
		` AND state <> 'committed' AND (claims = $3 OR $4 = 'committed')`

	retrySQL = `UPDATE gqlonce_outbox SET state = 'pending', due_at = 0, status = 0, location = NULL, response = NULL,
truncated = FALSE` + theRow + ` AND format = 1 AND state = 'failed'`

	nextSQL = `SELECT created_at, business_key FROM gqlonce_outbox
WHERE outbox = $1 AND state = 'pending' AND format = 1 AND due_at <= {now} AND (created_at, business_key) > ($2, $3)
ORDER BY created_at, business_key LIMIT 1`

	countSQL = `SELECT count(*) FROM gqlonce_outbox WHERE outbox = $1 AND state = 'pending'`
)

// DDL returns the statements that create the outbox's table, for the application's migrations.
// Running them twice does no harm. It returns "" for an unknown dialect.
func DDL(dialect Dialect) string { return sqldb.Dialect(dialect).SQL(ddl) }
