package redisstore_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/store/redisstore"
)

// claimed makes a claim as the guard does, however long the server is away, and returns the memory that came with it.
func claimed(t *testing.T, s *redisstore.Store, id string) (m store.Memory) {
	t.Helper()
	eventually(t, func() bool {
		err := create(t, s, id)
		if err == nil {
			m, err = s.Memory(t.Context(), id)
		}
		return err == nil
	})
	return m
}

// backUp copies a server's data, and returns a function that restarts it with that copy.
func backUp(t *testing.T, server *testserver.RedisServer) (restore func()) {
	dir, copied := filepath.Join(server.Client().ConfigGet(t.Context(), "dir").Val()["dir"], "appendonlydir"), t.TempDir()
	require.NoError(t, os.CopyFS(copied, os.DirFS(dir)))
	return func() {
		server.Kill()
		require.NoError(t, os.RemoveAll(dir))
		require.NoError(t, os.CopyFS(dir, os.DirFS(copied)))
		server.Restart()
	}
}

func TestEveryKindOfLossIsSeenByEveryInstance(t *testing.T) {
	t.Parallel()
	for _, loss := range []string{"Flush", "EmptyRestart", "OldCopy", "LastWrite"} {
		t.Run(loss, func(t *testing.T) {
			t.Parallel()
			server := testserver.Redis(t)
			restore := backUp(t, server)
			writer, idle := open(t, server.Client()), open(t, server.Client())
			before := claimed(t, idle, "first")
			assert.Zero(t, before.Lost)
			assert.WithinDuration(t, time.Now(), before.Since, time.Minute)
			for n := range 10 {
				if loss == "OldCopy" && n == 0 || loss == "LastWrite" && n == 9 {
					restore = backUp(t, server)
				}
				claimed(t, writer, strconv.Itoa(n))
			}
			lastWrite := time.Now().Truncate(time.Millisecond)
			if loss == "Flush" {
				require.NoError(t, server.Client().FlushAll(t.Context()).Err())
			} else {
				restore()
			}

			// The idle instance has seen none of what a copy lacks, and its own writes lift the counter again.
			for n := range 20 {
				eventually(t, func() bool { return create(t, idle, "lift"+strconv.Itoa(n)) == nil })
			}
			for _, s := range []*redisstore.Store{idle, writer, open(t, server.Client())} {
				m := claimed(t, s, "9")
				assert.False(t, m.Lost.Before(lastWrite), "lost at %v", m.Lost)
				assert.False(t, m.Since.Before(m.Lost))
				assert.Greater(t, m.Since.Unix(), before.Since.Unix())
				assert.False(t, m.Accepted)
			}

			was, err := open(t, server.Client(), redisstore.WithoutStartupCheck()).AcceptLoss(t.Context())
			require.NoError(t, err)
			assert.False(t, was.Accepted)
			assert.True(t, claimed(t, idle, "a").Accepted)
			assert.True(t, claimed(t, writer, "b").Accepted)

			require.NoError(t, server.Client().FlushAll(t.Context()).Err())
			assert.False(t, claimed(t, writer, "c").Accepted, "a second loss needs accepting too")
		})
	}
}

func TestMemoryComesWithTheClaimsReply(t *testing.T) {
	t.Parallel()
	server := testserver.Redis(t)
	proxy := testserver.NewProxy(t, server.Addr)
	s := open(t, connect(t, &redis.Options{Addr: proxy.Addr}))
	// An idle instance also looks by itself, which can fall within any one try.
	n := 0
	eventually(t, func() bool {
		before := proxy.RoundTrips()
		n++
		claimed(t, s, strconv.Itoa(n))
		return proxy.RoundTrips()-before == 1
	})
}

func TestAcceptingNoLossWritesNothing(t *testing.T) {
	t.Parallel()
	client := testserver.Redis(t).Client()
	was, err := open(t, client, redisstore.WithoutStartupCheck()).AcceptLoss(t.Context())
	require.NoError(t, err)
	assert.Zero(t, was.Lost)
	assert.Zero(t, client.DBSize(t.Context()).Val())
}

// underLoad claims keys through two instances during event, and returns what each and a new one remember afterwards.
func underLoad(t *testing.T, connect func() redis.UniversalClient, event func(), opts ...redisstore.Option) (before store.Memory, after []store.Memory) {
	instances := []*redisstore.Store{open(t, connect(), opts...), open(t, connect(), opts...)}
	before = claimed(t, instances[0], "first")
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	for writer := range 4 {
		writers.Go(func() {
			for n := 0; ctx.Err() == nil && n < 20_000; n++ {
				s, id := instances[writer%2], strconv.Itoa(4*n+writer)
				if create(t, s, id) == nil {
					_, _ = s.Memory(ctx, id)
				}
				time.Sleep(2 * time.Millisecond)
			}
		})
	}
	event()
	for _, s := range instances {
		for n := range 12 { // These reach every primary.
			claimed(t, s, "after"+strconv.Itoa(n))
		}
	}
	stop()
	writers.Wait()
	for _, s := range append(instances, open(t, connect(), opts...)) {
		after = append(after, claimed(t, s, "last"))
	}
	return before, after
}

func assertWhole(t *testing.T, before store.Memory, after []store.Memory) {
	t.Helper()
	for _, m := range after {
		assert.Zero(t, m.Lost)
		assert.Equal(t, before.Since, m.Since)
	}
}

func TestRestartThatLostNothingIsNoLoss(t *testing.T) {
	t.Parallel()
	server := testserver.Redis(t)
	before, after := underLoad(t, func() redis.UniversalClient { return server.Client() }, func() {
		for range 3 {
			time.Sleep(200 * time.Millisecond)
			server.Restart()
		}
	})
	assertWhole(t, before, after)
}

func TestLossOnSentinel(t *testing.T) {
	t.Parallel()
	group := testserver.Sentinel(t, 1)
	connect := func() redis.UniversalClient { return group.Client() }
	before, after := underLoad(t, connect, func() {
		time.Sleep(200 * time.Millisecond)
		group.Servers[0].Kill()
	})
	assertWhole(t, before, after)

	_, after = underLoad(t, connect, func() { require.NoError(t, group.Servers[1].Client().FlushAll(t.Context()).Err()) })
	for _, m := range after {
		assert.NotZero(t, m.Lost)
	}
}

func TestLossOnCluster(t *testing.T) {
	t.Parallel()
	cluster := testserver.Cluster(t, 3, 1)
	connect := func() redis.UniversalClient { return cluster.Client() }
	before, after := underLoad(t, connect, func() {
		from, to := cluster.Servers[1].Client(), cluster.Servers[2].Client()
		for range 4 { // Each time, the slot that moves is the one that holds the primary's own count.
			anchor := from.Keys(t.Context(), "gqlonce:memory:*:count").Val()[0]
			require.NoError(t, testserver.MoveSlot(int(from.ClusterKeySlot(t.Context(), anchor).Val()), from, to, func() { time.Sleep(300 * time.Millisecond) }))
			from, to = to, from
		}
		cluster.Servers[0].Kill()
	})
	assertWhole(t, before, after)

	_, after = underLoad(t, connect, func() { require.NoError(t, cluster.Servers[2].Client().FlushAll(t.Context()).Err()) })
	for _, m := range after {
		assert.NotZero(t, m.Lost)
	}
}

func TestLossBehindAProxyThatShardsKeys(t *testing.T) {
	t.Parallel()
	client := testserver.Cluster(t, 1, 0).Servers[0].Client() // It too refuses a script with keys of several slots.
	s := open(t, client)
	assert.Zero(t, claimed(t, s, "a").Lost)
	require.NoError(t, client.FlushAll(t.Context()).Err())
	assert.NotZero(t, claimed(t, s, "a").Lost)
}

func TestNewInstanceWaitsToHearWhetherARestartLostAnything(t *testing.T) {
	t.Parallel()
	for _, opened := range []string{"WhileTheServerIsAway", "JustAfterItsReturn"} {
		t.Run(opened, func(t *testing.T) {
			t.Parallel()
			server := testserver.Redis(t)
			witness := open(t, server.Client())
			since := claimed(t, witness, "kept").Since
			restore := backUp(t, server)
			var newcomer *redisstore.Store
			if opened == "JustAfterItsReturn" { // A server gives its age in whole seconds.
				eventually(t, func() bool { return time.Now().Unix() > since.Unix() })
			}
			claimed(t, witness, "lost")
			if server.Kill(); opened == "WhileTheServerIsAway" {
				newcomer = open(t, connect(t, &redis.Options{Addr: server.Addr, DialerRetries: 1}))
			}
			if restore(); newcomer == nil {
				newcomer = open(t, server.Client())
			}
			assert.NotZero(t, claimed(t, newcomer, "lost").Lost)
		})
	}
}

func TestAPrimaryIsStillWatchedAfterItsAnchorHasMoved(t *testing.T) {
	t.Parallel()
	cluster := testserver.Cluster(t, 3, 0)
	s := open(t, cluster.Client())
	for n := range 30 {
		claimed(t, s, strconv.Itoa(n))
	}
	from, to := cluster.Servers[1].Client(), cluster.Servers[2].Client()
	anchors := func() []string { return from.Keys(t.Context(), "gqlonce:memory:{*}").Val() }
	require.NoError(t, testserver.MoveSlot(int(from.ClusterKeySlot(t.Context(), anchors()[0]).Val()), from, to, func() {}))
	require.Eventually(t, func() bool { return len(anchors()) == 1 }, time.Minute, 10*time.Millisecond)
	require.Zero(t, claimed(t, s, "before").Lost)
	require.NoError(t, from.FlushAll(t.Context()).Err())
	require.Eventually(t, func() bool { return !claimed(t, s, "after").Lost.IsZero() }, time.Minute, 100*time.Millisecond)
}

func TestAnOldCopyIsNoticedAfterTheInstanceThatWroteHasGone(t *testing.T) {
	t.Parallel()
	server := testserver.Redis(t)
	client := server.Client()
	writer, idle := open(t, client), open(t, server.Client())
	claimed(t, writer, "kept")
	restore := backUp(t, server)
	claimed(t, writer, "lost")
	require.NoError(t, client.Close())
	look := server.Client()
	require.Eventually(t, func() bool { // until the counter and both instances' keys agree
		counts := look.MGet(t.Context(), look.Keys(t.Context(), "gqlonce:memory:{0}:*").Val()...).Val()
		return len(counts) == 3 && counts[0] == counts[1] && counts[1] == counts[2]
	}, time.Minute, 10*time.Millisecond)
	restore()
	assert.NotZero(t, claimed(t, idle, "lost").Lost)
}
