package otelguard_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/otelguard"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/store/memstore"
)

// failing is a store that cannot be scanned and a queue that cannot be measured, while it is down.
type failing struct {
	store.Store
	down atomic.Bool
}

func (f *failing) err() error {
	if f.down.Load() {
		return errors.New("down")
	}
	return nil
}

func (f *failing) Scan(ctx context.Context, cursor string, limit int) ([]store.Entry, string, error) {
	page, next, err := f.Store.Scan(ctx, cursor, limit)
	return page, next, errors.Join(err, f.err())
}

func (f *failing) Depth(context.Context) (waiting, dead int, err error) { return 7, 2, f.err() }

func TestGaugesFollowTheStoreAndTheQueueAndNeverGuess(t *testing.T) {
	const hold, age = "gqlonce.unknown_keys{policy=hold}", "gqlonce.census.age{}"
	synctest.Test(t, func(t *testing.T) {
		parts := &failing{Store: memstore.New()}
		parts.down.Store(true)
		o := observe(t, parts)
		ctx, stop := context.WithCancel(zerolog.New(t.Output()).WithContext(t.Context()))
		require.NoError(t, otelguard.WatchKeys(ctx, o.provider, o.Guard))
		require.NoError(t, otelguard.WatchQueue(ctx, o.provider, parts))
		o.begin(t.Context(), "lost").Close()
		time.Sleep(time.Minute + time.Second)
		assert.NotContains(t, o.series(), hold)
		assert.NotContains(t, o.series(), "gqlonce.queue.depth{}")
		assert.Equal(t, 61, o.series()[age])

		parts.down.Store(false)
		time.Sleep(20 * time.Second)
		assert.Subset(t, o.series(), map[string]int{
			hold: 1, "gqlonce.unknown_keys{policy=rerun}": 0, "gqlonce.queue.depth{}": 7, "gqlonce.queue.dead_letters{}": 2,
		})

		parts.down.Store(true)
		time.Sleep(10 * time.Minute)
		assert.Equal(t, 1, o.series()[hold])
		assert.GreaterOrEqual(t, o.series()[age], 600)
		stop()
		synctest.Wait()
		assert.NotContains(t, o.series(), hold)
	})
}
