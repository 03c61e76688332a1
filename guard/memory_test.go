package guard_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/store/memstore"
)

// forgetful is a store whose memory the test sets.
type forgetful struct {
	*memstore.Store
	memory store.Memory
	err    error
}

func (f *forgetful) Memory(ctx context.Context, _ string) (store.Memory, error) { return f.Recall(ctx) }

func (f *forgetful) Recall(context.Context) (store.Memory, error) {
	m := f.memory
	m.Now = time.Now()
	return m, f.err
}

func remembering(t *testing.T, memory store.Memory, changes ...func(*guard.Config)) (instance, *forgetful) {
	records := &forgetful{Store: memstore.New(), memory: memory}
	return start(t, records, append(changes, func(c *guard.Config) { c.Store = records })...), records
}

func datedKey(ago time.Duration) string { return fmt.Sprintf("once_%d_x", time.Now().Add(-ago).Unix()) }

func withKey(request guard.Request, key string) guard.Request {
	request.Key = key
	return request
}

func TestWhatAKeyGetsThatIsNotInTheStore(t *testing.T) {
	const invalid, undated = string(guard.CodeKeyInvalid), time.Duration(1)
	for name, c := range map[string]struct {
		lostAgo             time.Duration
		accepted, tolerated bool
		keyAge              time.Duration
		hold, rerun         string
		lookup              guard.State
	}{
		"Undated":                  {keyAge: undated, hold: "ran", rerun: "ran", lookup: guard.Unseen},
		"WithinRetention":          {keyAge: day, hold: "ran", rerun: "ran", lookup: guard.Unseen},
		"BeforeRetention":          {keyAge: day + time.Second, hold: outcomeUnknown, rerun: outcomeUnknown, lookup: guard.CannotTell},
		"ADayAhead":                {keyAge: -day, hold: "ran", rerun: "ran", lookup: guard.Unseen},
		"FurtherAhead":             {keyAge: -day - time.Second, hold: invalid, rerun: invalid, lookup: guard.Unseen},
		"BeforeALoss":              {lostAgo: time.Hour, keyAge: time.Hour + time.Second, hold: outcomeUnknown, rerun: "ran", lookup: guard.CannotTell},
		"BeforeAnAcceptedLoss":     {lostAgo: time.Hour, accepted: true, keyAge: 2 * time.Hour, hold: outcomeUnknown, rerun: "ran", lookup: guard.CannotTell},
		"BeforeAToleratedLoss":     {lostAgo: time.Hour, tolerated: true, keyAge: 2 * time.Hour, hold: "ran", rerun: "ran", lookup: guard.CannotTell},
		"InTheSecondOfALoss":       {lostAgo: time.Hour - time.Second/2, keyAge: time.Hour, hold: "ran", rerun: "ran", lookup: guard.Unseen},
		"UndatedAfterALoss":        {lostAgo: time.Hour, keyAge: undated, hold: unavailable, rerun: "ran", lookup: guard.CannotTell},
		"UndatedAfterAcceptance":   {lostAgo: time.Hour, accepted: true, keyAge: undated, hold: "ran", rerun: "ran", lookup: guard.CannotTell},
		"UndatedAfterTolerated":    {lostAgo: time.Hour, tolerated: true, keyAge: undated, hold: "ran", rerun: "ran", lookup: guard.CannotTell},
		"UndatedRetentionAfterOne": {lostAgo: day, keyAge: undated, hold: "ran", rerun: "ran", lookup: guard.Unseen},
	} {
		for want, request := range map[*string]guard.Request{&c.hold: hold("a"), &c.rerun: rerun("a")} {
			t.Run(name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					memory := store.Memory{Since: time.Now().Add(-30 * day), Accepted: c.accepted, Tolerated: c.tolerated}
					if c.lostAgo > 0 {
						memory.Lost = time.Now().Add(-c.lostAgo)
						memory.Since = memory.Lost
					}
					if c.keyAge != undated {
						request.Key = datedKey(c.keyAge)
					}
					i, _ := remembering(t, memory)
					status, err := i.Lookup(as("ada"), request.Key)
					require.NoError(t, err)
					assert.Equal(t, c.lookup, status.State)
					if assert.Equal(t, *want, i.try(request)); *want != "ran" {
						assert.Equal(t, *want, i.try(request), "a refusal leaves nothing that would let the next try run")
					}
				})
			})
		}
	}
}

func TestOnlyTheOneFormOfKeyIsReadAsADate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i, _ := remembering(t, store.Memory{Since: time.Now()})
		for key, want := range map[string]string{
			"once_1_a": outcomeUnknown, "once_0_": outcomeUnknown, "once_001_a_b": outcomeUnknown,
			"once_1767225600000_ms": string(guard.CodeKeyInvalid), "once_99999999999999999999999_a": string(guard.CodeKeyInvalid),
			"once_1": "ran", "once__a": "ran", "once_-1_a": "ran", "once_1x1_a": "ran", "ONCE_1_a": "ran", "00000000-0001-7000-8000-000000000000": "ran",
		} {
			assert.Equal(t, want, i.try(withKey(hold("a"), key)), key)
		}
		assert.Equal(t, "ran", i.try(guard.Request{Source: "carrier", Key: "once_1_a"}), "a sender's id is not a client's key")
	})
}

func TestDatedKeyNeverRunsTwiceHoweverLateItsRetry(t *testing.T) {
	for _, age := range []time.Duration{time.Hour, 0, -day} {
		for _, crashes := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				i, _ := remembering(t, store.Memory{Since: time.Now().Add(-day)})
				request := withKey(hold("a"), datedKey(age))
				request.Retention = 10 * day
				if a := i.claim(request); crashes {
					a.Close()
				} else {
					a.Settle(answer("order"))
				}
				for range 13 * 24 {
					time.Sleep(time.Hour)
					require.NotEqual(t, "ran", i.try(request))
				}
				_, refused := i.Begin(as("ada"), request)
				assert.WithinDuration(t, time.Now(), refused.ServerTime, 0)
				assert.WithinDuration(t, time.Now().Add(-10*day), refused.RemembersFrom, 0)
			})
		}
	}
}

func TestReleasedKeyRunsWhateverItsDateUnlessTheStoreHasLostDataSince(t *testing.T) {
	for lost, want := range map[bool]string{false: "ran", true: outcomeUnknown} {
		synctest.Test(t, func(t *testing.T) {
			i, records := remembering(t, store.Memory{Since: time.Now()})
			request := withKey(hold("a"), datedKey(0))
			i.claim(request).Close()
			time.Sleep(3 * day)
			_, err := i.Admin().Release(t.Context(), guard.RecordID("ada", request.Key), "operator", "")
			require.NoError(t, err)
			if time.Sleep(time.Minute); lost {
				records.memory = store.Memory{Since: time.Now(), Lost: time.Now()}
			}
			assert.Equal(t, want, i.try(request))
		})
	}
}

func TestKeyThatDependsOnAMemoryThatCannotBeReadDoesNotRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i, records := remembering(t, store.Memory{})
		records.err = errDown
		assert.Equal(t, unavailable, i.try(hold("a")))
		assert.Equal(t, unavailable, i.try(withKey(rerun("a"), datedKey(0))))
		assert.Equal(t, "ran", i.try(rerun("a")))
	})
}

func TestARecordThatAllowsARerunIsNoWayRoundTheStoresMemory(t *testing.T) {
	t.Run("a refused claim that was never given back", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			lenient, records := remembering(t, store.Memory{}, func(c *guard.Config) { c.Retention = 10 * day })
			request := withKey(rerun("a"), datedKey(3*day))
			lenient.claim(request).Close() // It leaves what a crash between a claim and its refusal would.
			assert.Equal(t, outcomeUnknown, start(t, records, func(c *guard.Config) { c.Store = records }).try(request))
		})
	})
	t.Run("a rollback that came back with an old copy", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			i, records := remembering(t, store.Memory{})
			ctx, deferral := guard.Defer(as("ada"))
			a, refused := i.Begin(ctx, hold("a"))
			require.Nil(t, refused)
			guard.DownstreamKey(a.Context(), "charge")
			a.Settle(answer("order"))
			deferral.Rollback()
			time.Sleep(time.Minute)
			records.memory = store.Memory{Since: time.Now(), Lost: time.Now(), Accepted: true}
			assert.Equal(t, outcomeUnknown, i.try(hold("a")))
		})
	})
}
