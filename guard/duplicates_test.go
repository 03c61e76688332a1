package guard_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/testmem"
)

// duplicates starts n calls, and returns a function that waits for them and counts what they got.
func duplicates(i instance, n int, request guard.Request) func() map[string]int {
	var all sync.WaitGroup
	var mu sync.Mutex
	got := map[string]int{}
	for range n {
		all.Go(func() {
			result := i.try(request)
			mu.Lock()
			defer mu.Unlock()
			got[result]++
		})
	}
	synctest.Wait()
	return func() map[string]int {
		all.Wait()
		return got
	}
}

func TestDuplicatesOfALocalOwnerMakeNoStoreCall(t *testing.T) {
	simulate(t, func(t *testing.T, i, _ instance) {
		a := i.claim(hold("a"))
		results := duplicates(i, 1000, waiting(hold("a"), time.Minute))
		time.Sleep(5 * time.Second)
		a.Settle(answer("order"))
		settled := time.Now()
		assert.Equal(t, map[string]int{"order": 1000}, results())
		assert.Zero(t, time.Since(settled))
		assert.Equal(t, 2, i.count())
	})
}

func TestDuplicatesOfARemoteOwnerShareOnePoll(t *testing.T) {
	var calls []int
	for _, n := range []int{1, 1000} {
		simulate(t, func(t *testing.T, first, second instance) {
			a := first.claim(hold("a"))
			results := duplicates(second, n, waiting(hold("a"), time.Minute))
			time.Sleep(time.Second + time.Microsecond)
			a.Settle(answer("order"))
			assert.Equal(t, map[string]int{"order": n}, results())
			calls = append(calls, second.count())
		})
	}
	assert.Equal(t, calls[0], calls[1])
}

func TestOneDuplicateRunsWhenTheKeyIsFreed(t *testing.T) {
	simulate(t, func(t *testing.T, first, second instance) {
		a := first.claim(hold("a"))
		here, there := duplicates(first, 25, waiting(hold("a"), time.Minute)), duplicates(second, 25, waiting(hold("a"), time.Minute))
		guard.NoEffect(a.Context())
		a.Close()
		assert.Equal(t, 1, here()["ran"]+there()["ran"])
		assert.Equal(t, 49, here()["answer of a retry"]+there()["answer of a retry"])
	})
}

func TestEachDuplicateWaitsItsOwnTime(t *testing.T) {
	simulate(t, func(t *testing.T, first, second instance) {
		a := first.claim(hold("a"))
		hasty := duplicates(second, 3, waiting(hold("a"), time.Second))
		patient := duplicates(second, 3, waiting(hold("a"), time.Minute))
		began := time.Now()
		assert.Equal(t, inProgress, second.try(hold("a")))
		assert.Equal(t, keyReuse, second.try(waiting(hold("b"), time.Minute)))
		assert.Zero(t, time.Since(began))
		assert.Equal(t, map[string]int{inProgress: 3}, hasty())
		assert.Equal(t, time.Second, time.Since(began))

		ctx, hangUp := context.WithTimeout(as("ada"), time.Second)
		defer hangUp()
		assert.Equal(t, inProgress, second.tryAs(ctx, waiting(hold("a"), time.Hour)))
		a.Settle(answer("order"))
		assert.Equal(t, map[string]int{"order": 3}, patient())
	})
}

func TestDuplicatesShareOneOutage(t *testing.T) {
	simulate(t, func(t *testing.T, i, _ instance) {
		i.once(func(func()) error {
			time.Sleep(2 * time.Second)
			return errDown
		})
		assert.Equal(t, map[string]int{unavailable: 100}, duplicates(i, 100, hold("a"))())
	})
}

func TestConcurrentReplaysNeedNoWait(t *testing.T) {
	simulate(t, func(t *testing.T, first, second instance) {
		first.claim(hold("a")).Settle(answer("order"))
		second.once(func(apply func()) error {
			time.Sleep(time.Millisecond)
			apply()
			return nil
		})
		assert.Equal(t, map[string]int{"order": 100}, duplicates(second, 100, hold("a"))())
		assert.Equal(t, 1, second.count())
	})
}

func TestWaitingDuplicatesAreBounded(t *testing.T) {
	simulate(t, func(t *testing.T, i, _ instance) {
		a := i.claim(hold("a"))
		var results func() map[string]int
		testmem.Cap(t, 32, func() { results = duplicates(i, 10_005, waiting(hold("a"), time.Minute)) })
		a.Settle(answer("order"))
		assert.Equal(t, map[string]int{"order": 10_000, inProgress: 5}, results())
	})
}
