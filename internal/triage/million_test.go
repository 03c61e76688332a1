package triage_test

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/internal/database"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/internal/triage"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/store/redisstore"
	"github.com/gqlonce/gqlonce/store/sqlstore"
)

const million, unknownAmongThem = 1_000_000, 100

// Each opens a store, with a function that fills it with a million copies of a record under random ids.
var crowds = map[string]func(*testing.B) (store.Store, func(value []byte)){
	"Redis": func(b *testing.B) (store.Store, func([]byte)) {
		client := testserver.Redis(b, "--auto-aof-rewrite-percentage", "0").Client()
		records, err := redisstore.New(b.Context(), client)
		require.NoError(b, err)
		return records, func(value []byte) {
			const fill = `for i = 1, 10000 do redis.call('SET', 'gqlonce:' .. redis.sha1hex(ARGV[2] .. i):sub(1, 32), ARGV[1], 'EX', 3600) end return 0`
			for range million / 10_000 {
				require.NoError(b, client.WithTimeout(time.Minute).Eval(b.Context(), fill, nil, value, rand.Text()).Err())
			}
		}
	},
	"PostgreSQL": func(b *testing.B) (store.Store, func([]byte)) {
		db, err := database.OpenPostgres(b.Context(), testserver.Postgres(b))
		require.NoError(b, err)
		b.Cleanup(func() { db.Close() })
		run := func(statement string, args ...any) {
			_, err := db.ExecContext(b.Context(), statement, args...)
			require.NoError(b, err)
		}
		run(sqlstore.DDL(sqlstore.PostgreSQL))
		records, err := sqlstore.New(b.Context(), db.DB, sqlstore.PostgreSQL)
		require.NoError(b, err)
		b.Cleanup(records.Close)
		return records, func(value []byte) {
			run(`INSERT INTO gqlonce_records SELECT md5(CAST(n AS TEXT)), $1, $2 FROM generate_series(1, $3) AS n`, value, time.Now().Add(time.Hour).UnixMilli(), million)
			run(`VACUUM ANALYZE gqlonce_records`)
		}
	},
}

// BenchmarkUnsettledAmongAMillion lists the unknown keys of a full store, while one client makes a keyed call every 10 ms.
// It reports those calls' times, beside those of the three seconds before.
func BenchmarkUnsettledAmongAMillion(b *testing.B) {
	for name, open := range crowds {
		b.Run(name, func(b *testing.B) {
			records, fill := open(b)
			g, err := guard.New(guard.Config{Store: records, Scope: func(context.Context) string { return "acme" }, Logger: new(zerolog.Nop())})
			require.NoError(b, err)
			call := func(answers bool) string {
				attempt, err := g.Adapter().Begin(b.Context(), adapter.Request{Key: rand.Text(), Operation: "orderCreate"})
				if !assert.NoError(b, err) {
					return ""
				}
				defer attempt.Close()
				if answers {
					attempt.Settle(adapter.Result{Answer: make([]byte, 300)})
				}
				return attempt.RecordID()
			}
			answered, err := records.Get(b.Context(), call(true))
			require.NoError(b, err)
			fill(answered.Value)
			for range unknownAmongThem {
				call(false)
			}

			desk := triage.Desk{Admin: g.Admin()}
			before := timeCalls(func() { call(true) }, func() { time.Sleep(3 * time.Second) })
			during := timeCalls(func() { call(true) }, func() {
				for b.Loop() {
					unknown := 0
					progress, err := desk.Walk(b.Context(), triage.Filter{States: []guard.State{guard.Unknown}}, func(keys []triage.Key, _ triage.Progress) bool {
						unknown += len(keys)
						return true
					})
					require.NoError(b, err)
					require.Equal(b, unknownAmongThem, unknown)
					require.Greater(b, progress.Answered, million)
				}
			})
			for name, times := range map[string][]time.Duration{"before": before, "during": during} {
				b.ReportMetric(float64(len(times)), name+"-calls")
				b.ReportMetric(times[len(times)/2].Seconds()*1000, name+"-p50-ms")
				b.ReportMetric(times[len(times)-1].Seconds()*1000, name+"-max-ms")
			}
		})
	}
}

// timeCalls returns the sorted times of the calls that it makes while work runs.
func timeCalls(call, work func()) (times []time.Duration) {
	ctx, stop := context.WithCancel(context.Background())
	var caller sync.WaitGroup
	caller.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			began := time.Now()
			call()
			times = append(times, time.Since(began))
		}
		slices.Sort(times)
	})
	defer caller.Wait()
	defer stop()
	work()
	return
}
