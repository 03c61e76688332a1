package bench_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/store/redisstore"
	"github.com/gqlonce/gqlonce/store/sqlstore"
	"github.com/gqlonce/gqlonce/test/bench/graph"
	"github.com/gqlonce/gqlonce/test/bench/stack"
)

func onRedis(t *testing.T, client redis.UniversalClient) store.Store {
	records, err := redisstore.New(t.Context(), client, redisstore.WithLogger(zerolog.Nop()))
	require.NoError(t, err)
	return records
}

func openSQL(t *testing.T, dialect sqlstore.Dialect) *sql.DB {
	driver, address := "sqlite", filepath.Join(t.TempDir(), "records.db")+
		"?_txlock=immediate&_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"
	if dialect == sqlstore.PostgreSQL {
		driver, address = "pgx", testserver.Postgres(t)
	}
	db, err := sql.Open(driver, address)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	db.SetMaxOpenConns(16)
	db.SetMaxIdleConns(16)
	_, err = db.Exec(sqlstore.DDL(dialect))
	require.NoError(t, err)
	return db
}

func onSQL(t *testing.T, db *sql.DB, dialect sqlstore.Dialect) store.Store {
	records, err := sqlstore.New(t.Context(), db, dialect)
	require.NoError(t, err)
	t.Cleanup(records.Close)
	return records
}

func newGuard(t *testing.T, records store.Store) *guard.Guard {
	g, err := stack.Guard(records)
	require.NoError(t, err)
	return g
}

// listen serves a stack in this process, and returns its address.
func listen(t *testing.T, name string, resolver *graph.Resolver, records store.Store) string {
	handler, err := stack.Handler(name, resolver, newGuard(t, records))
	require.NoError(t, err)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestClaimAndSettle(t *testing.T) {
	server := testserver.Redis(t)
	records, answer := onRedis(t, server.Client()), bytes.Repeat([]byte("x"), 500)
	g := newGuard(t, records)
	const ours, whole = "gqlonce's store", "gqlonce's store and guard"
	pairs := map[string]func(ctx context.Context, key string) error{
		ours: func(ctx context.Context, key string) error {
			_, claimed := records.Create(ctx, key, answer[:80], time.Hour)
			holds, settled := records.Swap(ctx, key, answer[:80], answer, time.Hour)
			if len(holds) != len(answer) {
				return errors.Join(claimed, settled, errors.New("not settled"))
			}
			return nil
		},
		whole: func(ctx context.Context, key string) error {
			attempt, refused := g.Adapter().Begin(ctx, adapter.Request{Key: key})
			if refused != nil {
				return refused
			}
			attempt.Settle(adapter.Result{Answer: answer})
			return nil
		},
	}
	for _, name := range []string{stack.Fiber, stack.FiberPipelined} {
		storage, err := stack.FiberStorage(name, server.Addr)
		require.NoError(t, err)
		pairs[name] = func(ctx context.Context, key string) error { // the calls that its middleware makes for a new key
			_, first := storage.GetWithContext(ctx, key)
			_, second := storage.GetWithContext(ctx, key)
			return errors.Join(first, second, storage.SetWithContext(ctx, key, answer, time.Hour))
		}
	}

	names, admin := []string{stack.Fiber, stack.FiberPipelined, ours, whole}, server.Client()
	r := interleave(names, func(name string) sample {
		clearRecords(t, admin)
		var done atomic.Int64
		var all sync.WaitGroup
		began, keys := time.Now(), newKeys()
		for range 256 {
			all.Go(func() {
				for key := make([]byte, 36); time.Since(began) < *roundTime && keys(done.Add(1), key); {
					if err := pairs[name](context.Background(), string(key)); err != nil {
						t.Error(err)
					}
				}
			})
		}
		all.Wait()
		rate := float64(done.Load()) / time.Since(began).Seconds()
		require.Equal(t, done.Load(), admin.DBSize(t.Context()).Val()-int64(len(admin.Keys(t.Context(), "gqlonce:memory:*").Val())))
		return sample{"rate": rate}
	})
	row := table("Claim and settle, 256 goroutines", "Store", "Keys/s", "÷ Fiber")
	for _, name := range names {
		row(name, number(r.median(name, "rate")), r.ratio(name, stack.Fiber, "rate"))
	}
}

// oneAtATime gives each write a commit of its own, by never letting two meet.
type oneAtATime struct {
	store.Store
	sync.Mutex
}

func (s *oneAtATime) Create(_ context.Context, id string, value []byte, ttl time.Duration) ([]byte, error) {
	s.Lock()
	defer s.Unlock()
	return s.Store.Create(context.Background(), id, value, ttl)
}

func (s *oneAtATime) Swap(_ context.Context, id string, old, value []byte, ttl time.Duration) ([]byte, error) {
	s.Lock()
	defer s.Unlock()
	return s.Store.Swap(context.Background(), id, old, value, ttl)
}

func TestStores(t *testing.T) {
	const plain, commits = "Redis", "SQLite, one commit for each write"
	live := sized(2000, 1_000_000)
	crowded := testserver.Redis(t, "--enable-debug-command", "local").Client()
	require.NoError(t, crowded.Do(t.Context(), "debug", "populate", live, "gqlonce", 560).Err())
	crowdedFile := openSQL(t, sqlstore.SQLite)
	_, err := crowdedFile.Exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
		INSERT INTO gqlonce_records SELECT lower(hex(randomblob(16))) AS id, zeroblob(560), 4e12 + i FROM n ORDER BY id`, live)
	require.NoError(t, err)

	var names []string
	addrs, resolver := map[string]string{}, &graph.Resolver{}
	add := func(name string, records store.Store) {
		names, addrs[name] = append(names, name), listen(t, stack.GraphQL, resolver, records)
	}
	add(plain, onRedis(t, testserver.Redis(t).Client()))
	add(fmt.Sprintf("Redis with %d records", live), onRedis(t, crowded))
	add("Redis, waiting for a replica", onRedis(t, testserver.Replicated(t, 1)[0].Client()))
	add("Redis Cluster of three", onRedis(t, testserver.Cluster(t, 3, 0).Client()))
	add("PostgreSQL", onSQL(t, openSQL(t, sqlstore.PostgreSQL), sqlstore.PostgreSQL))
	add("SQLite", onSQL(t, openSQL(t, sqlstore.SQLite), sqlstore.SQLite))
	add(fmt.Sprintf("SQLite with %d records", live), onSQL(t, crowdedFile, sqlstore.SQLite))
	add(commits, &oneAtATime{Store: onSQL(t, openSQL(t, sqlstore.SQLite), sqlstore.SQLite)})

	r := interleave(names, func(name string) sample {
		before := resolver.Runs.Load()
		latencies, elapsed, err := load{addr: addrs[name], body: graph.Request("orderCreate", graph.Light), connections: sized(4, 64), duration: *roundTime, keys: newKeys()}.run()
		require.NoError(t, err, name)
		require.EqualValues(t, len(latencies), resolver.Runs.Load()-before)
		return timings(latencies, elapsed)
	})
	row := table("New keys through middleware.GraphQL on each store, 64 connections", "Store", "Requests/s", "÷ Redis", "÷ one commit each", "p99 ms")
	for _, name := range names {
		row(name, number(r.median(name, "rate")), r.ratio(name, plain, "rate"), r.ratio(name, commits, "rate"), number(r.median(name, "p99")))
	}
}

// counted counts the calls that reach a store.
type counted struct {
	store.Store
	calls atomic.Int64
}

func (s *counted) Create(ctx context.Context, id string, value []byte, ttl time.Duration) ([]byte, error) {
	s.calls.Add(1)
	return s.Store.Create(ctx, id, value, ttl)
}

func (s *counted) Swap(ctx context.Context, id string, old, value []byte, ttl time.Duration) ([]byte, error) {
	s.calls.Add(1)
	return s.Store.Swap(ctx, id, old, value, ttl)
}

func (s *counted) Get(ctx context.Context, id string) (store.Entry, error) {
	s.calls.Add(1)
	return s.Store.Get(ctx, id)
}

func TestDuplicates(t *testing.T) {
	var arrived sync.WaitGroup
	var finished time.Time
	records := &counted{Store: onRedis(t, testserver.Redis(t).Client())}
	g, err := guard.New(guard.Config{Store: records, Scope: func(context.Context) string { arrived.Done(); return "workspace" }})
	require.NoError(t, err)
	resolver := &graph.Resolver{Pause: func() {
		arrived.Wait()
		time.Sleep(50 * time.Millisecond)
		finished = time.Now()
	}}
	handler, err := stack.Handler(stack.GraphQL, resolver, g)
	require.NoError(t, err)

	names, body := []string{"10", "1000"}, graph.Request("orderCreate", 3)
	r := interleave(names, func(name string) sample {
		duplicates := map[string]int{"10": 10, "1000": 1000}[name]
		arrived.Add(duplicates)
		runs, calls, key := resolver.Runs.Load(), records.calls.Load(), uuid.NewString()
		var all sync.WaitGroup
		for range duplicates {
			all.Go(func() { assert.NoError(t, call(handler, key, "application/json", body)) })
		}
		all.Wait()
		last := time.Since(finished)
		require.Equal(t, runs+1, resolver.Runs.Load())
		return sample{"calls": float64(records.calls.Load() - calls), "last": milliseconds(last)}
	})
	row := table("Duplicates of one slow call, through middleware.GraphQL", "Duplicates", "Store calls", "Last answer after the work, ms")
	for _, name := range names {
		row(name, number(r.median(name, "calls")), number(r.median(name, "last")))
	}
}
