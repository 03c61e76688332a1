package batch_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/batch"
	"github.com/gqlonce/gqlonce/store"
)

// newQueue returns a queue whose store always answers.
func newQueue[T any](run func(context.Context, []T), maxLanes int) *batch.Queue[T] {
	return batch.New(func(ctx context.Context, calls []T) bool { run(ctx, calls); return true }, maxLanes)
}

// stalled returns a queue whose first call is stuck until resume, which returns the size of each batch that ran.
func stalled(t *testing.T) (q *batch.Queue[int], resume func() []int) {
	var sizes []int
	stall := make(chan struct{})
	q = newQueue(func(ctx context.Context, calls []int) {
		<-stall
		assert.NoError(t, ctx.Err())
		sizes = append(sizes, len(calls))
	}, 1)
	go func() { assert.NoError(t, q.Do(t.Context(), 0, 0)) }()
	synctest.Wait()
	return q, func() []int {
		close(stall)
		synctest.Wait()
		return sizes
	}
}

func TestCallsThatArriveDuringABatchShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, resume := stalled(t)
		for n := range 600 {
			go func() { assert.NoError(t, q.Do(t.Context(), n, 1)) }()
		}
		synctest.Wait()
		assert.Equal(t, []int{1, 512, 88}, resume())
	})
}

func TestQueueOfAStalledStoreIsBounded(t *testing.T) {
	for size, admitted := range map[int]int{1: 16384, 64 << 10: 256} {
		synctest.Test(t, func(t *testing.T) {
			q, resume := stalled(t)
			for n := range admitted {
				go func() { assert.NoError(t, q.Do(t.Context(), n, size)) }()
			}
			synctest.Wait()
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			assert.ErrorIs(t, q.Do(ctx, 0, size), batch.ErrFull)
			resume()
			require.NoError(t, q.Do(t.Context(), 0, size))
		})
	}
}

func TestQueueThatAnswersHaveFilledTakesAClaim(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, resume := stalled(t)
		for _, size := range []int{256 << 20, 200} {
			go func() { assert.NoError(t, q.Do(t.Context(), 0, size)) }()
			synctest.Wait()
		}
		assert.Equal(t, []int{1, 1, 1}, resume())
	})
}

func TestCallWhoseCallerGaveUpIsNotSentAndFreesItsRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, resume := stalled(t)
		go func() { assert.NoError(t, q.Do(t.Context(), 0, 1)) }()
		for n := range 20_000 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			err := q.Do(ctx, n, 64<<10)
			cancel()
			if !assert.ErrorIs(t, err, context.DeadlineExceeded) || !assert.ErrorIs(t, err, store.ErrNotWritten) {
				break
			}
		}
		assert.Equal(t, []int{1, 1}, resume())
	})
}

func TestCallThatIsRunningIsNotReportedAsUnsent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue(func(context.Context, []int) { time.Sleep(2 * time.Second) }, 1)
		go func() { assert.NoError(t, q.Do(t.Context(), 0, 0)) }()
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		err := q.Do(ctx, 1, 0)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.NotErrorIs(t, err, store.ErrNotWritten)
		time.Sleep(time.Minute)
	})
}

func TestBatchHasTheLatestDeadlineOfItsCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		var deadline time.Time
		q := newQueue(func(ctx context.Context, _ []int) {
			deadline, _ = ctx.Deadline()
			time.Sleep(time.Second)
		}, 1)
		var all sync.WaitGroup
		for _, patience := range []time.Duration{time.Minute, time.Hour, time.Minute} {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			all.Go(func() { assert.NoError(t, q.Do(ctx, 0, 0)) })
			synctest.Wait()
		}
		all.Wait()
		assert.Equal(t, time.Hour, deadline.Sub(began))
	})
}

func TestDistantStoreGetsSeveralLanes(t *testing.T) {
	for trip, want := range map[time.Duration]time.Duration{400 * time.Microsecond: 800 * time.Microsecond, 2 * time.Millisecond: 2 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			q := newQueue(func(context.Context, []int) { time.Sleep(trip) }, 8)
			require.NoError(t, q.Do(t.Context(), 0, 0))
			began := time.Now()
			var all sync.WaitGroup
			for n := range 8 {
				all.Go(func() { assert.NoError(t, q.Do(t.Context(), n, 0)) })
			}
			all.Wait()
			assert.Equal(t, want, time.Since(began))
		})
	}
}

func TestABusyProcessDoesNotMakeANearStoreLookDistant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running, most atomic.Int64
		trip := 400 * time.Microsecond
		q := newQueue(func(context.Context, []int) {
			most.Store(max(most.Load(), running.Add(1)))
			time.Sleep(trip)
			running.Add(-1)
		}, 8)
		require.NoError(t, q.Do(t.Context(), 0, 0))
		trip = 5 * time.Millisecond
		for range 500 {
			var all sync.WaitGroup
			for n := range 3 {
				all.Go(func() { assert.NoError(t, q.Do(t.Context(), n, 0)) })
			}
			all.Wait()
			synctest.Wait()
		}
		assert.EqualValues(t, 1, most.Load())
	})
}

func TestAStalledBatchHoldsUpNoOthersForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue(func(_ context.Context, takes []time.Duration) { time.Sleep(takes[0]) }, 8)
		var stuck sync.WaitGroup
		stuck.Go(func() { assert.NoError(t, q.Do(t.Context(), time.Minute, 0)) })
		for range 3 {
			synctest.Wait()
			began := time.Now()
			require.NoError(t, q.Do(t.Context(), 0, 0))
			assert.Equal(t, 20*time.Millisecond, time.Since(began))
		}
		stuck.Wait()
	})
}

func TestAQuickFailureDoesNotMakeADistantStoreLookNear(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const trip, failure = 2 * time.Millisecond, 50 * time.Microsecond
		q := batch.New(func(_ context.Context, takes []time.Duration) bool {
			time.Sleep(takes[0])
			return takes[0] != failure
		}, 8)
		require.NoError(t, q.Do(t.Context(), trip, 0))
		require.NoError(t, q.Do(t.Context(), failure, 0))
		began := time.Now()
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() { assert.NoError(t, q.Do(t.Context(), trip, 0)) })
		}
		all.Wait()
		assert.Equal(t, trip, time.Since(began))
	})
}
