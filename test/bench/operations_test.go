package bench_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/console"
	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/store/sqlstore"
	"github.com/gqlonce/gqlonce/test/bench/graph"
	"github.com/gqlonce/gqlonce/test/bench/stack"
)

func quietGuard(t *testing.T, records store.Store) *guard.Guard {
	g, err := guard.New(guard.Config{Store: records, Scope: func(context.Context) string { return "acme" }, Logger: new(zerolog.Nop())})
	require.NoError(t, err)
	return g
}

func TestLoss(t *testing.T) {
	server, row := testserver.Redis(t), table("A keyed call after Redis is flushed, one at a time", "Adapter", "Before, ms", "The first refusal, ms", "Later refusals, ms")
	admin, names := server.Client(), []string{stack.GraphQL, stack.HTTP}
	r := interleave(names, func(name string) sample {
		client := redis.NewClient(&redis.Options{Addr: server.Addr})
		defer client.Close()
		require.NoError(t, admin.FlushAll(t.Context()).Err())
		handler, err := stack.Handler(name, &graph.Resolver{}, quietGuard(t, onRedis(t, client)))
		require.NoError(t, err)
		body := graph.Request(stack.Field(name), 3)
		timed := func(calls int, refused bool) float64 {
			began := time.Now()
			for range calls {
				if err := call(handler, rand.Text(), "application/json", body); refused {
					require.ErrorContains(t, err, "lost some of its records")
				} else {
					require.NoError(t, err)
				}
			}
			return milliseconds(time.Since(began)) / float64(calls)
		}
		before := timed(sized(2, 200), false)
		require.NoError(t, admin.FlushAll(t.Context()).Err())
		return sample{"before": before, "first": timed(1, true), "later": timed(sized(2, 200), true)}
	})
	for _, name := range names {
		row(name, number(r.median(name, "before")), number(r.median(name, "first")), number(r.median(name, "later")))
	}
}

// crowd opens a store, with a function that adds copies of a record under random ids.
type crowd func(*testing.T) (store.Store, func(value []byte, copies int))

func crowdOnRedis(t *testing.T) (store.Store, func([]byte, int)) {
	const fill = `for i = 1, ARGV[3] do redis.call('SET', 'gqlonce:' .. redis.sha1hex(ARGV[2] .. i):sub(1, 32), ARGV[1], 'EX', 3600) end return 0`
	client := testserver.Redis(t).Client()
	return onRedis(t, client), func(value []byte, copies int) {
		for ; copies > 0; copies -= 10_000 {
			require.NoError(t, client.WithTimeout(time.Minute).Eval(t.Context(), fill, nil, value, rand.Text(), min(copies, 10_000)).Err())
		}
	}
}

func crowdOnPostgreSQL(t *testing.T) (store.Store, func([]byte, int)) {
	db := openSQL(t, sqlstore.PostgreSQL)
	return onSQL(t, db, sqlstore.PostgreSQL), func(value []byte, copies int) {
		execute(t, db, `INSERT INTO gqlonce_records SELECT md5($1 || n), $2, $3 FROM generate_series(1, $4) AS n`,
			rand.Text(), value, time.Now().Add(time.Hour).UnixMilli(), copies)
		execute(t, db, `VACUUM ANALYZE gqlonce_records`)
	}
}

func TestConsole(t *testing.T) {
	row := table("The console's pages, ms", "Store", "Records", "Unknown", "Overview", "List", "One key", "A keyed call, alone", "During a list")
	for name, open := range map[string]crowd{"Redis": crowdOnRedis, "PostgreSQL": crowdOnPostgreSQL} {
		t.Run(name, func(t *testing.T) {
			records, fill := open(t)
			g := quietGuard(t, records)
			pages, err := console.New(console.Config{Guard: g, Operator: func(*http.Request) string { return "on call" }})
			require.NoError(t, err)
			// leave makes a key, whose outcome is unknown unless it is answered.
			leave := func(answered bool) store.Entry {
				attempt, err := g.Adapter().Begin(t.Context(), adapter.Request{Key: rand.Text(), Operation: "orderCreate"})
				require.NoError(t, err)
				if answered {
					attempt.Settle(adapter.Result{Answer: make([]byte, 300)})
				}
				attempt.Close()
				entry, err := records.Get(t.Context(), attempt.RecordID())
				require.NoError(t, err)
				return entry
			}
			load := func(path string) (took float64, page string) {
				w, began := httptest.NewRecorder(), time.Now()
				pages.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
				return milliseconds(time.Since(began)), w.Body.String()
			}
			// meanwhile returns the median time of the keyed calls, 10 ms apart, that it makes while work runs.
			meanwhile := func(work func()) float64 {
				var times []float64
				done := make(chan struct{})
				go func() { defer close(done); work() }()
				for {
					began := time.Now()
					leave(true)
					times = append(times, milliseconds(time.Since(began)))
					select {
					case <-done:
						return median(times)
					case <-time.After(10 * time.Millisecond):
					}
				}
			}

			answered, unknown, total := leave(true), leave(false), 0
			for _, size := range []int{1000, sized(2000, 1_000_000)} {
				fill(answered.Value, (size-total)*99/100)
				fill(unknown.Value, (size-total)/100)
				total = size
				r := interleave([]string{""}, func(string) sample {
					figures, got := sample{"alone": meanwhile(func() { time.Sleep(*roundTime / 4) })}, map[string]string{}
					figures["overview"], got["overview"] = load("/")
					figures["during"] = meanwhile(func() { figures["list"], got["list"] = load("/keys") })
					figures["key"], got["key"] = load("/key?id=" + unknown.ID)
					for page, text := range got {
						require.Contains(t, text, "orderCreate", page)
					}
					require.GreaterOrEqual(t, strings.Count(got["list"], "/key?id="), min(size/100, 500))
					return figures
				})
				cells := []string{name, fmt.Sprint(size), fmt.Sprint(size / 100)}
				for _, figure := range []string{"overview", "list", "key", "alone", "during"} {
					cells = append(cells, number(r.median("", figure)))
				}
				row(cells...)
			}
		})
	}
}
