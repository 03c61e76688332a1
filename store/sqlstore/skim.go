package sqlstore

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/gqlonce/gqlonce/internal/sqldb"
	"github.com/gqlonce/gqlonce/store"
)

var _ store.Skimmer = (*Store)(nil)

// stretch is how a dialect reads its table piece by piece, in the order in which the rows lie on disk.
// Ids are random, so a pass in their order would fetch another page of the table for each row.
type stretch struct {
	// end selects where the stretch that starts at $1 ends. It selects nothing for the last, which ends at most.
	end  string
	most int64
	// within tests whether a row lies from $1 up to $2.
	within string
}

var stretches = map[Dialect]stretch{
	SQLite: {
		end:    `SELECT rowid FROM gqlonce_records WHERE rowid >= $1 ORDER BY rowid LIMIT 1 OFFSET 1000`,
		most:   math.MaxInt64,
		within: `rowid >= $1 AND rowid < $2`,
	},
	PostgreSQL: {
		end: `SELECT block FROM (SELECT CAST($1 AS BIGINT) + 256 AS block) AS stretch
WHERE block < pg_relation_size('gqlonce_records') / CAST(current_setting('block_size') AS BIGINT)`,
		most:   math.MaxUint32,
		within: `ctid >= CAST('(' || CAST($1 AS BIGINT) || ',0)' AS TID) AND ctid < CAST('(' || CAST($2 AS BIGINT) || ',0)' AS TID)`,
	},
}

// skimSQL takes a stretch's test and the test of what is skipped. Its last row is the count of those, with no id.
// The expiry is tested by a difference, which keeps the planner from using its index.
const skimSQL = `SELECT id, substr(value, 1, $3), expires_at - {now} FROM gqlonce_records
WHERE %[1]s AND NOT (%[2]s) AND expires_at - {now} > 0 AND id <> '` + memoryID + `'
UNION ALL SELECT NULL, NULL, count(*) FROM gqlonce_records WHERE %[1]s AND (%[2]s) AND expires_at - {now} > 0`

// Skim implements [store.Skimmer].
func (s *Store) Skim(ctx context.Context, cursor string, sieve store.Sieve) (store.Skimmed, error) {
	start, err := strconv.ParseInt(cmp.Or(cursor, "0"), 10, 64)
	if err != nil {
		return store.Skimmed{}, fmt.Errorf("sqlstore: %q is not a cursor of this store", cursor)
	}
	stretch, skipped := stretches[s.dialect], "FALSE"
	args := []any{start, stretch.most, sieve.Head}
	for _, prefix := range sieve.Skip {
		args = append(args, prefix)
		skipped += fmt.Sprintf(" OR substr(value, 1, %d) = $%d", len(prefix), len(args))
	}

	type row struct {
		id *string
		result
	}
	var (
		rows []row
		page store.Skimmed
	)
	err = s.inBulk(ctx, func() error {
		end, err := sqldb.Read(ctx, s.db, sqldb.Column[int64], stretch.end, start)
		if err != nil {
			return err
		}
		if len(end) > 0 {
			args[1], page.Next = end[0], strconv.FormatInt(end[0], 10)
		}
		rows, err = sqldb.Read(ctx, s.db, func(r *row) []any { return []any{&r.id, &r.value, &r.ttl} },
			fmt.Sprintf(skimSQL, stretch.within, skipped), args...)
		return err
	})
	for _, r := range rows {
		if r.id == nil {
			page.Skipped = int(r.ttl)
		} else {
			page.Entries = append(page.Entries, r.entry(*r.id))
		}
	}
	return page, err
}
