package guard_test

import (
	"context"
	"crypto/rand"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/store/memstore"
)

func noise(size int) guard.Result {
	answer := make([]byte, size)
	_, _ = rand.Read(answer)
	return guard.Result{Answer: answer}
}

func numbered(n int) guard.Request { return guard.Request{Key: strconv.Itoa(n)} }

func TestDelayedWriteHoldsNothingOfItsRequest(t *testing.T) {
	simulate(t, func(t *testing.T, i, _ instance) {
		type bodyKey struct{}
		request := func(n int, during func()) weak.Pointer[[100_000]byte] {
			body := new([100_000]byte)
			if a, refused := i.Begin(context.WithValue(as("ada"), bodyKey{}, body), numbered(n)); refused == nil {
				during()
				a.Settle(answer("order"))
			}
			return weak.Make(body)
		}
		answered, refused := request(1, i.cut), request(2, nil)
		time.Sleep(10 * time.Minute) // A stopped timer may be kept until it would have fired.
		runtime.GC()
		assert.Nil(t, answered.Value())
		assert.Nil(t, refused.Value())
		i.mend()
		require.NoError(t, i.Shutdown(t.Context()))
	})
}

func TestAnswersBeyondTheBacklogsRoomAreGivenUpButNeverRunAgain(t *testing.T) {
	var dropped atomic.Int32
	simulate(t, func(t *testing.T, first, second instance) {
		var attempts []*guard.Attempt
		for n := range 21 {
			attempts = append(attempts, first.claim(numbered(n)))
		}
		first.cut()
		for _, a := range attempts[:20] {
			a.Settle(noise(3 << 20))
		}
		attempts[20].Settle(answer("small"))
		first.mend()
		require.NoError(t, first.Shutdown(t.Context()))

		sizes := map[int]int{}
		for n := range 20 {
			sizes[len(second.try(numbered(n)))]++
		}
		assert.Equal(t, map[int]int{3 << 20: 10, len(resultUnavailable): 10}, sizes)
		assert.EqualValues(t, 10, dropped.Load())
		assert.Equal(t, "small", second.try(numbered(20)))
	}, func(c *guard.Config) {
		c.Observer = func(_ context.Context, e guard.Event) {
			if e.Outcome == guard.OutcomeAnswerDropped {
				dropped.Add(1)
			}
		}
	})
}

// narrow is a store whose large swaps go through a function.
type narrow struct {
	store.Store
	large func(context.Context) error
}

func (n narrow) Swap(ctx context.Context, id string, old, value []byte, ttl time.Duration) ([]byte, error) {
	if len(value) > 1<<16 {
		if err := n.large(ctx); err != nil {
			return nil, err
		}
	}
	return n.Store.Swap(ctx, id, old, value, ttl)
}

func TestLargeAnswersTakeTurnsAndKeepTheirLeases(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sending atomic.Int32
		shared := memstore.New()
		first, second := start(t, narrow{shared, func(ctx context.Context) error {
			assert.EqualValues(t, 1, sending.Add(1))
			defer sending.Add(-1)
			time.Sleep(3100 * time.Millisecond) // A renewal that fell due as a write began would wait on a lock, and stop the fake clock.
			return ctx.Err()
		}}), start(t, shared)
		var all sync.WaitGroup
		for n := range 30 {
			a := first.claim(numbered(n))
			all.Go(func() { a.Settle(noise(1 << 20)) })
		}
		time.Sleep(time.Minute)
		assert.Equal(t, "ran", first.try(guard.Request{Key: "small"}))
		for n := range 30 {
			assert.NotEqual(t, outcomeUnknown, second.try(numbered(n)))
		}
		all.Wait()
		for n := range 30 {
			assert.Equal(t, 1<<20, len(second.try(numbered(n)))) //nolint:testifylint // Len would print a megabyte.
		}
	})
}

func TestAnswerThatTheStoreWillNotTakeIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := memstore.New()
		first := start(t, narrow{shared, func(context.Context) error { return store.ErrNotWritten }})
		first.claim(hold("a")).Settle(noise(1 << 20))
		require.NoError(t, first.Shutdown(t.Context()))
		assert.Equal(t, resultUnavailable, start(t, shared).try(hold("a")))
	})
}

func TestLargeFailureThatCannotBeGivenBackLeavesItsKeyBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := memstore.New()
		large := noise(1 << 20)
		large.Failed = true
		start(t, shared).claim(rerun("a")).Settle(large)
		second, calls := start(t, narrow{shared, func(context.Context) error { return errDown }}), 0
		second.set(func(apply func()) error {
			if calls++; calls == 3 { // create, get, and now the swap
				second.mend()
				return lostReply(apply)
			}
			apply()
			return nil
		})
		assert.Equal(t, unavailable, second.try(rerun("a")))
		require.NoError(t, second.Shutdown(t.Context()))
		assert.Equal(t, keyReuse, start(t, shared).try(rerun("b")))
	})
}
