// Package journal runs steps over one table. Package step and its sub-package for pgx are its public faces.
package journal

import (
	"context"
	"database/sql"

	"github.com/gqlonce/gqlonce/internal/sqldb"
)

// DDL creates the table. docs/format.md describes its columns.
const DDL = `CREATE TABLE IF NOT EXISTS gqlonce_steps (
  record     TEXT NOT NULL,
  slot       {bytes} NOT NULL,
  name       TEXT NOT NULL,
  request    {bytes} NOT NULL,
  run        {bytes} NOT NULL,
  seen_by    {bytes} NOT NULL,
  seen_twice BOOLEAN NOT NULL,
  released   BIGINT NOT NULL,
  deadline   BIGINT NOT NULL,
  retained   BIGINT NOT NULL,
  expires_at BIGINT NOT NULL,
  result     {bytes},
  PRIMARY KEY (record, slot)
);
CREATE INDEX IF NOT EXISTS gqlonce_steps_expires_at ON gqlonce_steps (expires_at);
`

// A step is entered and finished by inserts. One that meets another transaction's row waits for it and then sees it, or fails,
// at every isolation level. And it reads no range, so it never makes unrelated serializable transactions fail.
const (
	insertSQL = `INSERT INTO gqlonce_steps AS s (record, slot, name, request, run, seen_by, seen_twice, released, deadline, retained, expires_at, result)
SELECT $1, $2, $3, $4, $5, $6, FALSE, $7, {now} + $8, {now} + $9, {now} + $10, $11 WHERE {durable}`

	upsertSQL = insertSQL + ` ON CONFLICT (record, slot) DO UPDATE SET `

	// seen_by names the last attempt to reach the row, and rolls back with its transaction. So finding our own name
	// there means a second use, and not a second try. retained becomes 0 in an earlier request's row, as stepcall.Place
	// describes, and is otherwise renewed.
	enterSQL = upsertSQL + `seen_twice = s.seen_by = excluded.seen_by, seen_by = excluded.seen_by,
retained = CASE WHEN s.retained = 0 OR s.retained + $12 < {now} AND s.retained + $13 > {now} + $9 THEN 0
  WHEN s.retained > excluded.retained THEN s.retained ELSE excluded.retained END,
expires_at = CASE WHEN s.expires_at > excluded.expires_at THEN s.expires_at ELSE excluded.expires_at END
RETURNING request, run, seen_twice, released, deadline - {now}, retained = 0, result`

	finishSQL = upsertSQL + `result = coalesce(s.result, excluded.result)`

	// If this process freezes inside its transaction, the server frees the row once the attempt's time is up.
	impatienceSQL = ` AND CASE current_setting('idle_in_transaction_session_timeout') WHEN '0'
THEN set_config('idle_in_transaction_session_timeout', CAST(least(greatest($8, 0) + 1000, 2147483647) AS TEXT), true) ELSE '' END IS NOT NULL`

	// dropSQL makes way for a new run of a step, in the transaction that has locked its row.
	dropSQL = `DELETE FROM gqlonce_steps WHERE record = $1 AND slot = $2 AND run = $3`

	forgetSQL = `DELETE FROM gqlonce_steps WHERE record = $1 AND slot = $2 AND run = $3 AND (result IS NULL OR retained = 0)`

	// The outer test is repeated for a row that a rerun reaches after the inner query has chosen it.
	sweepSQL = `DELETE FROM gqlonce_steps WHERE expires_at <= {now} AND (record, slot) IN (
SELECT record, slot FROM gqlonce_steps AS old WHERE expires_at <= {now} AND NOT EXISTS (
  SELECT 1 FROM gqlonce_steps WHERE record = old.record AND expires_at > {now}
) LIMIT $1)`
)

// Journal is the table of steps in one database.
type Journal struct {
	db      *sqldb.DB
	dialect sqldb.Dialect
	// start is the first statement in an application's transaction. It is all that entering a new step takes.
	start     string
	stopSweep func()
}

// Open checks the table.
func Open(ctx context.Context, pool *sql.DB, dialect sqldb.Dialect, allowDataLoss bool) (*Journal, error) {
	// A step outside a transaction needs a connection even while the application's transactions hold all the others.
	db, err := sqldb.Open(ctx, pool, sqldb.Config{
		Package: "step", Dialect: dialect, Tables: []string{"gqlonce_steps"}, AllowDataLoss: allowDataLoss, Borrows: true,
	}, 1)
	if err != nil {
		return nil, err
	}
	start := insertSQL
	if dialect == sqldb.PostgreSQL {
		start += impatienceSQL
	}
	return &Journal{db: db, dialect: dialect, start: start + ` ON CONFLICT DO NOTHING`, stopSweep: func() {}}, nil
}

// Sweep deletes old rows in the background until Close.
func (j *Journal) Sweep() {
	j.stopSweep = sqldb.Sweep(func(ctx context.Context) (int, error) {
		return j.db.Change(ctx, sweepSQL, sqldb.SweepRows)
	})
}

// Close stops the sweeping, and gives back the connection that the journal keeps.
func (j *Journal) Close() {
	j.stopSweep()
	j.db.Close()
}

// row is a step's row, as entering it finds or makes it.
type row struct {
	request, run []byte
	seenTwice    bool
	released     int64
	left         int64 // milliseconds until the deadline, by the database's clock
	outdated     bool  // it belongs to an earlier request under the same key
	result       []byte
}

func (r *row) columns() []any {
	return []any{&r.request, &r.run, &r.seenTwice, &r.released, &r.left, &r.outdated, &r.result}
}
