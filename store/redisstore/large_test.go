package redisstore_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/store"
)

const (
	hundredMegabits = 100_000_000 / 8
	// guardTimeout is what the guard gives a small call, and any read.
	guardTimeout = 2 * time.Second
)

var large = bytes.Repeat([]byte("x"), 3_000_000)

// overLink returns a store that reaches server over a link of the given bytes a second.
func overLink(t *testing.T, server *testserver.RedisServer, rate int) (store.Store, *testserver.Proxy) {
	proxy := testserver.NewProxy(t, server.Addr)
	proxy.Throttle(rate)
	return open(t, connect(t, &redis.Options{Addr: proxy.Addr})), proxy
}

func timed(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

// drains tries 60 large calls at once, each until it succeeds, while small calls must not fail.
func drains(t *testing.T, s store.Store, try func(id string) bool) {
	var (
		all  sync.WaitGroup
		left atomic.Int64
	)
	defer all.Wait()
	patience := timed(t, 2*time.Minute)
	left.Store(60)
	for i := range 60 {
		all.Go(func() {
			defer left.Add(-1)
			for !try(strconv.Itoa(i)) && !t.Failed() {
				assert.NoError(t, patience.Err(), "a large call never got through")
			}
		})
	}
	for ; left.Load() > 0; time.Sleep(10 * time.Millisecond) {
		id := rand.Text()
		_, err := s.Create(timed(t, guardTimeout), id, claim, time.Hour)
		require.NoError(t, err, "a small call")
		_, err = s.Swap(timed(t, guardTimeout), id, claim, answer, time.Hour)
		require.NoError(t, err, "a small call")
	}
}

func TestLargeAnswersDrainOverASlowLinkWhileSmallCallsGoOn(t *testing.T) {
	// The disk is left out, since a small call's sync would wait for whatever else the machine is writing.
	server := testserver.Redis(t, "--appendfsync", "no", "--rename-command", "CONFIG", "")
	near := open(t, server.Client())

	t.Run("Written", func(t *testing.T) {
		s, _ := overLink(t, server, hundredMegabits)
		for i := range 60 {
			require.NoError(t, create(t, near, strconv.Itoa(i)))
		}
		drains(t, s, func(id string) bool {
			holds, err := s.Swap(timed(t, 14*time.Second), id, claim, large, time.Hour)
			return err == nil && assert.True(t, bytes.Equal(large, holds))
		})
	})
	t.Run("Replayed", func(t *testing.T) {
		s, _ := overLink(t, server, hundredMegabits)
		for i := range 60 {
			require.NoError(t, server.Client().Set(t.Context(), "gqlonce:"+strconv.Itoa(i), large, time.Hour).Err())
		}
		drains(t, s, func(id string) bool {
			holds, err := s.Create(timed(t, guardTimeout), id, claim, time.Hour)
			return err == nil && assert.True(t, bytes.Equal(large, holds))
		})
	})
}

func TestLargeValueHasUntilItsDeadlineToCross(t *testing.T) {
	t.Parallel()
	// It takes 6 seconds each way, which is more than a small call's socket is given.
	s, _ := overLink(t, testserver.Redis(t), len(large)/6)
	_, err := s.Create(timed(t, time.Minute), "id", large, time.Hour)
	require.NoError(t, err)
	entry, err := s.Get(timed(t, time.Minute), "id")
	require.NoError(t, err)
	assert.True(t, bytes.Equal(large, entry.Value))
	assert.InDelta(t, time.Hour, entry.TTL, float64(time.Minute))
}

func TestWriteThatALargeValueStopsReturnsItOrIsNotWritten(t *testing.T) {
	t.Parallel()
	s, proxy := overLink(t, testserver.Redis(t), 0)
	_, err := s.Create(t.Context(), "id", large, time.Hour)
	require.NoError(t, err)
	holds, err := s.Swap(t.Context(), "id", claim, answer, time.Hour)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(large, holds))

	proxy.Throttle(len(large) / 60)
	_, err = s.Create(timed(t, guardTimeout), "id", claim, time.Hour)
	require.ErrorIs(t, err, store.ErrNotWritten, "there is no claim to take back")
}

// afterPipeline is a hook that calls a function, once, when a pipeline has been answered.
type afterPipeline struct {
	breaker
	f *atomic.Pointer[func()]
}

func (h afterPipeline) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		err := next(ctx, cmds)
		if f := h.f.Swap(nil); f != nil {
			(*f)()
		}
		return err
	}
}

func TestWriteIsSentAgainIfTheLargeValueGoesBeforeItIsRead(t *testing.T) {
	t.Parallel()
	server := testserver.Redis(t)
	admin, client, hook := server.Client(), server.Client(), afterPipeline{f: new(atomic.Pointer[func()])}
	hooked := withHook(client, hook)
	s := open(t, hooked)

	require.NoError(t, admin.MSet(t.Context(), "gqlonce:created", large, "gqlonce:swapped", large).Err())
	hook.f.Store(new(func() { admin.Del(t.Context(), "gqlonce:created") }))
	require.NoError(t, create(t, s, "created"))
	hook.f.Store(new(func() { admin.Set(t.Context(), "gqlonce:swapped", claim, 0) }))
	_, err := s.Swap(t.Context(), "swapped", claim, answer, time.Hour)
	require.NoError(t, err)
	assert.Equal(t, []any{"claim", "answer"}, admin.MGet(t.Context(), "gqlonce:created", "gqlonce:swapped").Val())
}

func TestCallsThatGaveUpOnAStalledServerAreNeitherKeptNorSent(t *testing.T) {
	server := testserver.Redis(t)
	s, proxy := overLink(t, server, 0)
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc) >> 20
	}
	before := heap()
	stall(t, server)

	// A call with time to spare goes first, so that the others can only wait.
	var patient, hasty sync.WaitGroup
	trips := proxy.RoundTrips()
	patient.Go(func() { _, _ = s.Create(timed(t, time.Minute), "patient", claim, time.Hour) }) // Any result will do.
	eventually(t, func() bool { return proxy.RoundTrips() > trips })
	var unsent sync.Map
	sizes := []int{200, 200, 10_000, 10_000, 10_000, 10_000, 10_000, 100_000}
	for i := range 10_000 {
		hasty.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			defer cancel()
			if _, err := s.Create(ctx, strconv.Itoa(i), make([]byte, sizes[i%len(sizes)]), time.Hour); errors.Is(err, store.ErrNotWritten) {
				unsent.Store("gqlonce:"+strconv.Itoa(i), true)
			}
		})
	}
	hasty.Wait()
	assert.Less(t, heap()-before, int64(32), "MiB held, of about 180 that were offered")

	server.Signal(syscall.SIGCONT)
	patient.Wait()
	require.NoError(t, create(t, s, "last"))
	written := server.Client().Keys(t.Context(), "*").Val()
	assert.Less(t, len(written), 1000)
	for _, key := range written {
		_, reported := unsent.Load(key)
		assert.False(t, reported, "%s was reported as not written", key)
	}
}
