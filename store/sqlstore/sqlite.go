package sqlstore

import "github.com/gqlonce/gqlonce/internal/sqldb"

const createSQL = `INSERT INTO gqlonce_records (id, value, expires_at) VALUES ($1, $2, {now} + $3)
ON CONFLICT (id) DO UPDATE SET value = excluded.value, expires_at = excluded.expires_at
WHERE gqlonce_records.expires_at <= {now}`

// applyInTurn runs the calls one by one, since SQLite has no round trips to save.
func applyInTurn(tx *sqldb.Tx, calls []call) ([]result, error) {
	results := make([]result, len(calls))
	for i := range calls {
		var err error
		if results[i], err = applyOne(tx, &calls[i]); err != nil {
			return nil, err
		}
	}
	return results, nil
}

func applyOne(tx *sqldb.Tx, c *call) (result, error) {
	var changed int
	var err error
	switch c.kind {
	case create:
		changed, err = tx.Exec(createSQL, c.id, c.value, c.ttl.Milliseconds())
	case swap:
		changed, err = tx.Exec(swapSQL, c.id, c.value, c.ttl.Milliseconds(), c.old)
	}
	if err != nil || changed > 0 {
		return result{outcome: written}, err
	}
	rows, err := sqldb.Select(tx, (*result).columns, getSQL, c.id, c.limit())
	switch {
	case len(rows) > 0:
		return rows[0], nil
	case c.kind == create: // The row expired between the two statements.
		return result{}, err
	}
	return result{outcome: absent}, err
}
