package bench_test

import (
	"database/sql"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/step"
	"github.com/gqlonce/gqlonce/store/sqlstore"
	"github.com/gqlonce/gqlonce/test/bench/graph"
	"github.com/gqlonce/gqlonce/test/bench/stack"
)

// newDatabase starts a PostgreSQL server with every table that a stack may need.
func newDatabase(t *testing.T) (url string, db *sql.DB) {
	url = testserver.Postgres(t)
	db, err := sql.Open("pgx", url)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	execute(t, db, stack.RowsDDL+step.DDL(step.PostgreSQL)+sqlstore.DDL(sqlstore.PostgreSQL))
	return url, db
}

func execute(t *testing.T, db *sql.DB, statement string, args ...any) {
	_, err := db.Exec(statement, args...)
	require.NoError(t, err)
}

func countOf(t *testing.T, db *sql.DB, rows string) (n int) {
	require.NoError(t, db.QueryRow(`SELECT count(*) FROM `+rows).Scan(&n))
	return n
}

func TestExactlyOnce(t *testing.T) {
	program, store := buildServer(t), testserver.Redis(t)
	names := []string{stack.Unguarded, stack.DBOS, stack.OnPostgreSQL, stack.GraphQL}
	for _, work := range []struct {
		name        string
		rows, steps int
	}{{"One row", 1, 1}, {"20 rows", 20, 20}, {"One call to a service", 0, 1}} {
		t.Run(work.name, func(t *testing.T) {
			url, db := newDatabase(t)
			servers, calls := map[string]server{}, map[string]int{}
			for _, name := range names {
				servers[name] = startServer(t, program, name, store.Addr, store.Client(), "-postgres", url, "-rows", strconv.Itoa(work.rows))
			}
			for _, connections := range []int{sized(4, 64), 1} {
				r := interleave(names, func(name string) sample {
					figures := servers[name].measure(load{connections: connections, duration: *roundTime, keys: newKeys()}, graph.Light, false)
					calls[name] += int(figures["calls"])
					return figures
				})
				row := table(fmt.Sprintf("%s exactly once, %d at a time", work.name, connections), "Stack", "Requests/s", "÷ DBOS", "p50 ms", "p99 ms", "Server CPU µs")
				for _, name := range names {
					row(name, number(r.median(name, "rate")), r.ratio(name, stack.DBOS, "rate"), number(r.median(name, "p50")), number(r.median(name, "p99")), number(r.median(name, "server")))
				}
			}
			ours := calls[stack.OnPostgreSQL] + calls[stack.GraphQL]
			require.Equal(t, work.rows*(ours+calls[stack.Unguarded]+calls[stack.DBOS]), countOf(t, db, `notes`))
			require.Equal(t, work.steps*calls[stack.DBOS], countOf(t, db, `dbos.operation_outputs`))
			require.Equal(t, work.steps*ours, countOf(t, db, `gqlonce_steps WHERE result IS NOT NULL`))
		})
	}
}

func TestCrowdedJournal(t *testing.T) {
	const empty, crowded = "Empty", "Crowded"
	program, store, rows := buildServer(t), testserver.Redis(t), sized(1000, 1_000_000)
	emptyURL, _ := newDatabase(t)
	crowdedURL, db := newDatabase(t)
	fill := func(seed string, rows int, expires time.Time) {
		execute(t, db, `INSERT INTO gqlonce_steps SELECT md5($1 || n), substr(x, 1, 16), 'note', substr(x, 1, 84), substr(x, 1, 26), substr(x, 1, 26),
			FALSE, 0, 0, 0, CAST($3 AS BIGINT) + n, substr(x, 1, 40) FROM generate_series(1, $2) AS n, CAST(repeat('x', 84) AS BYTEA) AS x`, seed, rows, expires.UnixMilli())
		execute(t, db, `VACUUM ANALYZE gqlonce_steps`)
		execute(t, db, `CHECKPOINT`)
	}
	fill("live", rows, time.Now().Add(24*time.Hour))

	names, servers := []string{empty, crowded}, map[string]server{}
	for name, url := range map[string]string{empty: emptyURL, crowded: crowdedURL} {
		servers[name] = startServer(t, program, stack.GraphQL, store.Addr, store.Client(), "-postgres", url)
	}
	r := interleave(names, func(name string) sample {
		return servers[name].measure(load{connections: sized(4, 64), duration: *roundTime, keys: newKeys()}, graph.Light, false)
	})

	old, live := rows/10, countOf(t, db, `gqlonce_steps`)
	fill("old", old, time.UnixMilli(0))
	began := time.Now()
	journal, err := step.New(t.Context(), db, step.PostgreSQL)
	require.NoError(t, err)
	defer journal.Close()
	require.Eventually(t, func() bool { return countOf(t, db, fmt.Sprint(`gqlonce_steps WHERE expires_at <= `, old)) == 0 }, 5*time.Minute, 100*time.Millisecond)
	swept := float64(old) / time.Since(began).Seconds()
	require.Equal(t, live, countOf(t, db, `gqlonce_steps`))

	table(fmt.Sprintf("One row exactly once, beside %d in the journal", rows), "Requests/s", "÷ an empty journal", "Old rows swept a second")(
		number(r.median(crowded, "rate")), r.ratio(crowded, empty, "rate"), number(swept))
}
