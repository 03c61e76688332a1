package sqlqueue

import "github.com/gqlonce/gqlonce/internal/sqldb"

// Dialect names a database. Its values are those of sqlstore.Dialect.
type Dialect string

// The databases. SQLite must be 3.42 or later.
const (
	SQLite     Dialect = sqldb.SQLite
	PostgreSQL Dialect = sqldb.PostgreSQL
)

const (
	// An event is due when it arrives, when its retry comes up, or when its owner's lease lapses. A dead letter never is.
	// gqlonce_queues has a row for each tenant with live events. It is their count and their lock.
	ddl = `CREATE TABLE IF NOT EXISTS gqlonce_events (
  id         {serial},
  queue      TEXT NOT NULL,
  due_at     BIGINT,
  owner      TEXT,
  deliveries INTEGER NOT NULL DEFAULT 0,
  attempts   INTEGER NOT NULL DEFAULT 0,
  reason     TEXT NOT NULL DEFAULT '',
  dead_at    BIGINT,
  message    {bytes} NOT NULL
);
CREATE INDEX IF NOT EXISTS gqlonce_events_due ON gqlonce_events (queue, due_at, id);
CREATE INDEX IF NOT EXISTS gqlonce_events_dead ON gqlonce_events (id) WHERE dead_at IS NOT NULL;
CREATE TABLE IF NOT EXISTS gqlonce_queues (
  name TEXT PRIMARY KEY,
  size BIGINT NOT NULL
);
`

	lockSQL = `INSERT INTO gqlonce_queues (name, size) VALUES ($1, 0)
ON CONFLICT (name) DO UPDATE SET size = gqlonce_queues.size RETURNING size`
	resizeSQL = `UPDATE gqlonce_queues SET size = $2 WHERE name = $1`
	emptySQL  = `DELETE FROM gqlonce_queues WHERE name = $1`

	publishSQL = `INSERT INTO gqlonce_events (queue, message, due_at) VALUES ($1, $2, {now})`

	dueSQL = `SELECT name FROM gqlonce_queues WHERE name > $1
AND (SELECT min(due_at) FROM gqlonce_events WHERE queue = name) <= {now} ORDER BY name LIMIT $2`

	claimSQL = `UPDATE gqlonce_events SET owner = $2, due_at = {now} + $3, deliveries = deliveries + 1
WHERE id IN (SELECT id FROM gqlonce_events WHERE queue = $1 AND due_at <= {now} ORDER BY due_at, id LIMIT $4)
RETURNING id, message, attempts, deliveries`

	renewSQL  = `UPDATE gqlonce_events SET due_at = {now} + $3 WHERE id = $1 AND owner = $2`
	finishSQL = `DELETE FROM gqlonce_events WHERE id = $1 AND owner = $2`
	retrySQL  = `UPDATE gqlonce_events SET owner = NULL, deliveries = 0, attempts = $3, reason = $4, due_at = {now} + $5
WHERE id = $1 AND owner = $2`
	burySQL = `UPDATE gqlonce_events SET owner = NULL, deliveries = 0, attempts = $3, reason = $4, due_at = NULL, dead_at = {now}
WHERE id = $1 AND owner = $2`

	depthSQL = `SELECT (SELECT CAST(COALESCE(sum(size), 0) AS BIGINT) FROM gqlonce_queues),
(SELECT count(*) FROM gqlonce_events WHERE dead_at IS NOT NULL)`

	deadSQL = `SELECT id, queue, message, reason, attempts, dead_at FROM gqlonce_events
WHERE dead_at IS NOT NULL AND id > $1 ORDER BY id LIMIT $2`
	redriveSQL = `UPDATE gqlonce_events SET attempts = 0, reason = '', due_at = {now}, dead_at = NULL
WHERE id = $1 AND dead_at IS NOT NULL`
)

// DDL returns the statements that create the queue's tables, for the application's migrations.
// Running them twice does no harm. It returns "" for an unknown dialect.
func DDL(dialect Dialect) string { return sqldb.Dialect(dialect).SQL(ddl) }
