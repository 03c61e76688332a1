package redisstore_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/store/redisstore"
	"github.com/gqlonce/gqlonce/store/storetest"
)

var claim, answer = []byte("claim"), []byte("answer")

func open(t *testing.T, client redis.UniversalClient, opts ...redisstore.Option) *redisstore.Store {
	t.Helper()
	s, err := redisstore.New(t.Context(), client, append([]redisstore.Option{redisstore.WithLogger(zerolog.Nop())}, opts...)...)
	require.NoError(t, err)
	return s
}

func connect(t *testing.T, options *redis.Options) *redis.Client {
	client := redis.NewClient(options)
	t.Cleanup(func() { client.Close() })
	return client
}

// requireHolds checks that a retry finds value, as a replay does.
func requireHolds(t *testing.T, s store.Store, id string, value []byte) {
	t.Helper()
	holds, err := s.Create(t.Context(), id, []byte("retry"), time.Hour)
	require.NoError(t, err)
	require.Equal(t, value, holds)
}

// wrapped hides the client's concrete type, as an application's own wrapper does.
type wrapped struct{ redis.UniversalClient }

// withHook wraps the client, since an older go-redis leaves hooks out of the clone that the store would make of it.
func withHook(client *redis.Client, hook redis.Hook) wrapped {
	client.AddHook(hook)
	return wrapped{client}
}

func TestContract(t *testing.T) {
	server := testserver.Redis(t)
	require.NoError(t, server.Client().LPush(t.Context(), "gqlonce:not a record", "").Err())
	t.Run("Client", func(t *testing.T) { storetest.Run(t, open(t, server.Client())) })
	t.Run("RESP2", func(t *testing.T) {
		storetest.Run(t, open(t, connect(t, &redis.Options{Addr: server.Addr, Protocol: 2}), redisstore.WithPrefix("a[*]?:")))
	})
	t.Run("Wrapped", func(t *testing.T) { storetest.Run(t, open(t, wrapped{server.Client()})) })
}

func TestUsersClientKeepsItsOptions(t *testing.T) {
	client := testserver.Redis(t).Client()
	open(t, client)
	assert.Equal(t, 3, client.Options().MaxRetries)
	assert.False(t, client.Options().ContextTimeoutEnabled)
}

func TestEachCallIsOneRoundTripAndConcurrentCallsShareThem(t *testing.T) {
	server := testserver.Redis(t)
	proxy := testserver.NewProxy(t, server.Addr)
	s := open(t, connect(t, &redis.Options{Addr: proxy.Addr}))
	claimAndSettle := func(id string) {
		_, err := s.Create(t.Context(), id, claim, time.Hour)
		assert.NoError(t, err)
		_, err = s.Swap(t.Context(), id, claim, answer, time.Hour)
		assert.NoError(t, err)
	}
	// An idle instance also looks by itself, which can fall within any one try.
	var before int
	eventually(t, func() bool {
		before = proxy.RoundTrips()
		id := "first" + strconv.Itoa(before)
		claimAndSettle(id)
		requireHolds(t, s, id, answer)
		return proxy.RoundTrips()-before == 3
	})

	var all sync.WaitGroup
	for i := range 500 {
		all.Go(func() { claimAndSettle(strconv.Itoa(i)) })
	}
	all.Wait()
	assert.Less(t, proxy.RoundTrips()-before, 500)
}

func TestWriteWhoseReplyIsLostKnowsItsOwnValue(t *testing.T) {
	proxy := testserver.NewProxy(t, testserver.Redis(t).Addr)
	s := open(t, connect(t, &redis.Options{Addr: proxy.Addr}))

	proxy.LoseReplyTo("claim")
	holds, err := s.Create(t.Context(), "id", claim, time.Hour)
	require.NoError(t, err)
	assert.Equal(t, claim, holds)
	assert.False(t, proxy.Armed())

	proxy.LoseReplyTo("answer")
	holds, err = s.Swap(t.Context(), "id", claim, answer, time.Hour)
	require.NoError(t, err)
	assert.Equal(t, answer, holds)
	assert.False(t, proxy.Armed())
}

func TestFlushedScriptsAreSentAgain(t *testing.T) {
	client := testserver.Redis(t).Client()
	s := open(t, client)
	_, err := s.Create(t.Context(), "id", claim, time.Hour)
	require.NoError(t, err)
	for _, value := range [][]byte{claim, answer} {
		require.NoError(t, client.ScriptFlush(t.Context()).Err())
		_, err = s.Swap(t.Context(), "id", claim, value, time.Hour)
		require.NoError(t, err)
		entry, err := s.Get(t.Context(), "id")
		require.NoError(t, err)
		assert.Equal(t, value, entry.Value)
	}
}

func TestFullServerRefusesClaimsButSettlesAndReplays(t *testing.T) {
	client := testserver.Redis(t).Client()
	s := open(t, client)
	require.NoError(t, create(t, s, "id"))
	require.NoError(t, client.ConfigSet(t.Context(), "maxmemory", "1").Err())

	err := create(t, s, "new")
	require.ErrorIs(t, err, store.ErrNotWritten)
	require.ErrorContains(t, err, "OOM")
	err = create(t, s, "id")
	require.ErrorContains(t, err, "OOM")
	require.NotErrorIs(t, err, store.ErrNotWritten, "the same claim landed before")
	_, err = s.Swap(t.Context(), "id", claim, answer, time.Hour)
	require.NoError(t, err)
	requireHolds(t, open(t, client), "id", answer)
}

func TestKeyOfAnotherTypeFailsOnlyItsOwnCall(t *testing.T) {
	client := testserver.Redis(t).Client()
	require.NoError(t, client.LPush(t.Context(), "gqlonce:list", "").Err())
	s := open(t, client)
	var all sync.WaitGroup
	for i := range 100 {
		all.Go(func() { assert.NoError(t, create(t, s, strconv.Itoa(i))) })
		all.Go(func() { assert.ErrorContains(t, create(t, s, "list"), "WRONGTYPE") })
	}
	all.Wait()
}

func TestHungServerIsGivenUpOnAtTheDeadline(t *testing.T) {
	server := testserver.Redis(t)
	patient := &redis.Options{Addr: server.Addr, ReadTimeout: time.Hour}
	stores := []*redisstore.Store{open(t, connect(t, patient)), open(t, wrapped{connect(t, patient)})}
	server.Signal(syscall.SIGSTOP)
	for _, s := range stores {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		// The server wakes before the store's own socket time-out, so a call that outlived ctx would succeed.
		wake := time.AfterFunc(4*time.Second, func() { server.Signal(syscall.SIGCONT) })
		_, err := s.Create(ctx, "id", claim, time.Hour)
		require.True(t, wake.Stop())
		cancel()
		require.Error(t, err)
		require.NotErrorIs(t, err, store.ErrNotWritten, "the claim may still land")
	}
}

// breaker is a hook that fails pipelines without touching their commands.
type breaker struct{ open *bool }

func (breaker) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (breaker) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (b breaker) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if *b.open {
			return errors.New("the circuit is open")
		}
		return next(ctx, cmds)
	}
}

func TestCommandThatAHookWithheldIsNeitherWrittenNorAbsent(t *testing.T) {
	client, hook := testserver.Redis(t).Client(), breaker{new(false)}
	hooked := withHook(client, hook)
	s := open(t, hooked)
	*hook.open = true
	_, err := s.Create(t.Context(), "id", claim, time.Hour)
	require.ErrorContains(t, err, "the circuit is open")
	_, err = s.Swap(t.Context(), "id", claim, answer, time.Hour)
	require.ErrorContains(t, err, "the circuit is open")
	_, err = s.Get(t.Context(), "id")
	require.ErrorContains(t, err, "the circuit is open")
}
