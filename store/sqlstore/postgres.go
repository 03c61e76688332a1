package sqlstore

import (
	"encoding/json"
	"slices"

	"github.com/gqlonce/gqlonce/internal/sqldb"
)

// settingsSQL is a true condition that makes a write wait for the disk, and not for long for someone else's lock.
// As a query of its own it is evaluated once, before any row is touched.
const settingsSQL = `(SELECT {durable} AND set_config('lock_timeout', '100ms', true) IS NOT NULL)`

// A write that has no company first tries one of these, which PostgreSQL starts much sooner than the statement for many.
// They return no row if the case is not the usual one.
const (
	loneCreateSQL = `WITH found AS (` + getSQL + `), created AS (
  INSERT INTO gqlonce_records (id, value, expires_at) SELECT $1, $3, {now} + $4
  WHERE NOT EXISTS (SELECT FROM found) AND ` + settingsSQL + ` ON CONFLICT (id) DO NOTHING RETURNING ` + writtenSQL + `
) SELECT * FROM found UNION ALL SELECT * FROM created`

	loneSwapSQL = swapSQL + ` AND ` + settingsSQL + ` RETURNING ` + writtenSQL

	writtenSQL = `'written', 0, CAST(NULL AS BYTEA), CAST(0 AS BIGINT)`
)

// Any driver can send text and bytes, so the calls are JSON in $1, and point into their joined values in $2.
// A call applies if the row holds what it expects: old for a swap, and nothing for a create.
// LIMIT makes each call a lookup of its own, where the planner might otherwise join the calls with the whole table.
const (
	callsSQL = `WITH calls AS (
  SELECT c.*, r.value AS held, r.expires_at, c.kind <> 'get' AND r.value IS NOT DISTINCT FROM
    substring(CAST($2 AS BYTEA) FROM c.start + c.size FOR c.old) AS applies
  FROM json_to_recordset(CAST(CAST($1 AS TEXT) AS JSON))
    AS c (n INT, kind TEXT, id TEXT, ttl BIGINT, start INT, size INT, old INT, most INT)
  LEFT JOIN LATERAL (SELECT * FROM gqlonce_records WHERE id = c.id AND expires_at > {now} LIMIT 1) AS r ON TRUE
)`

	readSQL = `
SELECT n, CASE WHEN held IS NULL THEN 'absent' ELSE 'found' END, coalesce(length(held), 0),
  CASE WHEN length(held) <= most THEN held END, coalesce(expires_at - {now}, 0)
FROM calls WHERE NOT applies`

	// The row is tested again once it is locked. A call that then fails, or that shares its id with the chosen one,
	// gets no result. Every instance locks rows in the same order, so none deadlock.
	writeSQL = `, chosen AS (
  SELECT DISTINCT ON (id) n, id, ttl, start, size, old FROM calls WHERE applies ORDER BY id, n
), written AS (
  INSERT INTO gqlonce_records AS r (id, value, expires_at)
  SELECT id, substring(CAST($2 AS BYTEA) FROM start FOR size), {now} + ttl FROM chosen
  WHERE ` + settingsSQL + ` ORDER BY id
  ON CONFLICT (id) DO UPDATE SET value = excluded.value, expires_at = excluded.expires_at
  WHERE CASE WHEN r.expires_at > {now}
    THEN (r.id, r.value) IN (SELECT id, substring(CAST($2 AS BYTEA) FROM start + size FOR old) FROM chosen WHERE old IS NOT NULL)
    ELSE r.id IN (SELECT id FROM chosen WHERE old IS NULL) END
  RETURNING id
)
SELECT n, 'written', 0, NULL, 0 FROM chosen JOIN written USING (id) UNION ALL`
)

// callRow is a row of calls in callsSQL.
type callRow struct {
	N     int    `json:"n"`
	Kind  kind   `json:"kind"`
	ID    string `json:"id"`
	TTL   int64  `json:"ttl"`
	Start int    `json:"start"`
	Size  int    `json:"size"`
	Old   *int   `json:"old,omitempty"`
	Most  int    `json:"most"`
}

func applyAlone(tx *sqldb.Tx, c *call) ([]result, error) {
	if c.kind == create {
		return sqldb.Select(tx, (*result).columns, loneCreateSQL, c.id, c.limit(), c.value, c.ttl.Milliseconds())
	}
	return sqldb.Select(tx, (*result).columns, loneSwapSQL, c.id, c.value, c.ttl.Milliseconds(), c.old)
}

// applyAtOnce runs the calls as one statement, and so in one round trip.
func applyAtOnce(tx *sqldb.Tx, calls []call) ([]result, error) {
	if len(calls) == 1 && calls[0].writes() {
		if results, err := applyAlone(tx, &calls[0]); err != nil || len(results) > 0 {
			return results, err
		}
	}
	statement, rows, values := callsSQL+readSQL, make([]callRow, len(calls)), []byte{}
	for i, c := range calls {
		rows[i] = callRow{N: i, Kind: c.kind, ID: c.id, TTL: c.ttl.Milliseconds(), Start: len(values) + 1, Size: len(c.value), Most: c.limit()}
		values = append(append(slices.Grow(values, len(c.value)+len(c.old)), c.value...), c.old...)
		if c.kind == swap {
			rows[i].Old = new(len(c.old))
		}
		if c.writes() {
			statement = callsSQL + writeSQL + readSQL
		}
	}
	list, err := json.Marshal(rows)
	if err != nil {
		return nil, err
	}

	type numbered struct {
		n int
		result
	}
	answers, err := sqldb.Select(tx, func(a *numbered) []any { return append([]any{&a.n}, a.columns()...) }, statement, string(list), values)
	results := make([]result, len(calls))
	for _, a := range answers {
		results[a.n] = a.result
	}
	return results, err
}
