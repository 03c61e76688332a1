package guard_test

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/store/memstore"
)

// scanned counts the pages that are read of a store, each of which takes a while.
type scanned struct {
	store.Store
	pages atomic.Int32
	takes time.Duration
}

func (s *scanned) Scan(ctx context.Context, cursor string, limit int) ([]store.Entry, string, error) {
	s.pages.Add(1)
	time.Sleep(s.takes)
	return s.Store.Scan(ctx, cursor, limit)
}

func TestCensusFindsACrashedKeyThatNobodyRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := memstore.New()
		watcher, other := start(t, shared), rerun("a")
		other.Key = "other"
		start(t, shared).die(other)
		crashing := start(t, shared)
		crashing.claim(hold("a"))
		crashing.cut()

		census, err := watcher.Admin().Census(t.Context())
		require.NoError(t, err)
		assert.Equal(t, guard.Census{Rerun: 1, Taken: time.Now()}, census)
		time.Sleep(31 * time.Second)
		census, err = watcher.Admin().Census(t.Context())
		require.NoError(t, err)
		assert.Equal(t, guard.Census{Hold: 1, Rerun: 1, Taken: time.Now()}, census)

		records, _, err := watcher.Admin().List(t.Context(), "", 100)
		require.NoError(t, err)
		assert.Len(t, records, 2, "the census is not a record")
	})
}

// A loss takes the unknown keys with it, so without the event it would look as if they had all been decided.
func TestCensusReportsALossThatNoCallHasMet(t *testing.T) {
	var outcomes []guard.Outcome
	i, _ := remembering(t, store.Memory{Since: time.Now(), Lost: time.Now()}, func(c *guard.Config) {
		c.Observer = func(_ context.Context, e guard.Event) { outcomes = append(outcomes, e.Outcome) }
	})
	_, err := i.Admin().Census(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []guard.Outcome{guard.OutcomeStoreLost}, outcomes)
}

func TestInstancesShareOneCensusAndRestAfterASlowOne(t *testing.T) {
	for takes, want := range map[time.Duration]int32{0: 8, 10 * time.Second: 2} {
		synctest.Test(t, func(t *testing.T) {
			shared, end := &scanned{Store: memstore.New(), takes: takes}, time.Now().Add(119*time.Second)
			var instances sync.WaitGroup
			for range 10 {
				admin := start(t, shared).Admin()
				instances.Go(func() {
					for ; time.Now().Before(end); time.Sleep(time.Second) {
						_, err := admin.Census(t.Context())
						assert.NoError(t, err)
					}
				})
			}
			instances.Wait()
			assert.Equal(t, want, shared.pages.Load())
		})
	}
}

// headed is a Skimmer that skips nothing, and cuts every value as it is asked to.
type headed struct{ store.Store }

func (h headed) Skim(ctx context.Context, _ string, sieve store.Sieve) (store.Skimmed, error) {
	entries, _, err := h.Scan(ctx, "", 100)
	for i, entry := range entries {
		entries[i].Value = entry.Value[:min(len(entry.Value), sieve.Head)]
	}
	return store.Skimmed{Entries: entries}, err
}

func TestARecordIsListedWholeWhereverItsHeadEnds(t *testing.T) {
	for size := 300; size < 520; size++ {
		shared := headed{memstore.New()}
		i := start(t, shared, func(c *guard.Config) { c.Store = shared })
		listed := func() guard.Record {
			page, err := i.Admin().Unsettled(t.Context(), "")
			require.NoError(t, err)
			require.Len(t, page.Records, 1)
			require.NoError(t, page.Records[0].Err)
			return page.Records[0]
		}
		i.claim(hold("a")).Settle(failure(strings.Repeat("x", size)))
		require.Equal(t, "orderCreate", listed().Operation)

		reason := strings.Repeat("r", size)
		_, err := i.Admin().Release(t.Context(), listed().RecordID, "operator", reason)
		require.NoError(t, err)
		require.Equal(t, reason, listed().Verdict.Reason)
		i.claim(hold("a")).Settle(failure("again"))
		require.Equal(t, guard.Failed, listed().State)
		require.Equal(t, reason, listed().EarlierRelease.Reason)
	}
}

func TestARepeatedVerdictDoesNotReachALaterAttempt(t *testing.T) {
	i := start(t, memstore.New())
	i.claim(hold("a")).Close()
	seen, err := i.Admin().Show(guard.RecordID("ada", "key"))
	require.NoError(t, err)
	admin := i.Admin().IfUnchanged(seen.Revision)
	_, err = admin.Release(t.Context(), seen.RecordID, "operator", "no parcel")
	require.NoError(t, err)

	i.claim(hold("a")).Close()
	_, err = admin.Release(t.Context(), seen.RecordID, "operator", "no parcel")
	require.ErrorIs(t, err, guard.ErrChanged)
	assert.Equal(t, guard.Unknown, i.state())
}
