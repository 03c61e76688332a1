package guard_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/store/memstore"
)

// simulate runs f on a fake clock, with two instances that share a store.
func simulate(t *testing.T, f func(t *testing.T, first, second instance), changes ...func(*guard.Config)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		shared := memstore.New()
		f(t, start(t, shared, changes...), start(t, shared, changes...))
	})
}

func TestLifeOfAKey(t *testing.T) {
	for name, c := range map[string]struct {
		first               func(instance, guard.Request)
		state               guard.State
		hold, rerun, edited string
	}{
		"NoEffect": {func(i instance, r guard.Request) {
			a := i.claim(r)
			guard.NoEffect(a.Context())
			a.Settle(failure("invalid"))
		}, guard.Unseen, "ran", "ran", "ran"},
		"Answered": {func(i instance, r guard.Request) { i.claim(r).Settle(answer("order")) }, guard.Completed, "order", "order", keyReuse},
		"Empty":    {func(i instance, r guard.Request) { i.claim(r).Settle(guard.Result{}) }, guard.Completed, "", "", keyReuse},
		"Failed":   {func(i instance, r guard.Request) { i.claim(r).Settle(failure("boom")) }, guard.Failed, "boom", "ran", keyReuse},
		"Panicked": {func(i instance, r guard.Request) { i.claim(r).Close() }, guard.Unknown, outcomeUnknown, "ran", keyReuse},
		"Crashed":  {func(i instance, r guard.Request) { i.die(r) }, guard.Unknown, outcomeUnknown, "ran", keyReuse},
		"TimedOut": {func(i instance, r guard.Request) {
			a := i.claim(r)
			<-a.Context().Done()
			a.Settle(failure("deadline exceeded"))
		}, guard.Unknown, outcomeUnknown, "ran", keyReuse},
		"Hung": {func(i instance, r guard.Request) {
			<-i.claim(r).Context().Done()
			synctest.Wait()
		}, guard.Unknown, outcomeUnknown, "ran", keyReuse},
		"AnsweredAfterTheTimeOut": {func(i instance, r guard.Request) {
			a := i.claim(r)
			time.Sleep(time.Hour)
			a.Settle(answer("late"))
		}, guard.Completed, "late", "late", keyReuse},
		"RunningForThreeLeases": {func(i instance, r guard.Request) {
			i.claim(r)
			time.Sleep(95 * time.Second)
		}, guard.Running, inProgress, inProgress, keyReuse},
		"TooLarge": {func(i instance, r guard.Request) {
			i.claim(r).Settle(answer(strings.Repeat("x", 4<<20+1)))
		}, guard.Completed, resultUnavailable, resultUnavailable, keyReuse},
	} {
		for _, retry := range []struct {
			name          string
			first, second guard.Request
			want          string
		}{
			{"Hold", hold("a"), hold("a"), c.hold},
			{"Rerun", rerun("a"), rerun("a"), c.rerun},
			{"RerunOnlyToday", hold("a"), rerun("a"), c.hold},
			{"RerunOnlyThen", rerun("a"), hold("a"), c.hold},
			{"HoldEdited", hold("a"), hold("b"), c.edited},
			{"RerunEdited", rerun("a"), rerun("b"), c.edited},
		} {
			for _, where := range []string{"Elsewhere", "Here"} {
				if name == "Crashed" && where == "Here" {
					continue
				}
				t.Run(name+"/"+retry.name+"/"+where, func(t *testing.T) {
					simulate(t, func(t *testing.T, first, second instance) {
						c.first(first, retry.first)
						if where == "Here" {
							second = first
						}
						assert.Equal(t, c.state, second.state())
						assert.Equal(t, retry.want, second.try(retry.second))
					})
				})
			}
		}
	}
}

func TestKeyReuseGivesTheOtherRequestsState(t *testing.T) {
	simulate(t, func(t *testing.T, first, second instance) {
		a := first.claim(hold("a"))
		for _, want := range []guard.State{guard.Running, guard.Unknown} {
			_, refused := second.Begin(as("ada"), hold("b"))
			assert.Equal(t, want, refused.State)
			assert.Equal(t, a.RecordID(), refused.RecordID)
			assert.False(t, refused.Retryable())
			a.Close()
		}
	})
}

func TestKeysAndScopes(t *testing.T) {
	simulate(t, func(t *testing.T, i, _ instance) {
		try := func(scope, key string) string { return i.tryAs(as(scope), guard.Request{Key: key}) }
		for _, key := range []string{"", " \t\n", "\u00a0", strings.Repeat("k", 256)} {
			assert.EqualValues(t, guard.CodeKeyInvalid, try("ada", key))
		}
		assert.EqualValues(t, guard.CodeNoCaller, try("", "key"))
		assert.Zero(t, i.count())

		for _, distinct := range [][2]string{{"1", "23"}, {"12", "3"}, {"1", "2"}, {"2", "2"}, {"1", strings.Repeat("é", 255)}} {
			assert.Equal(t, "ran", try(distinct[0], distinct[1]))
		}
		assert.Equal(t, "ran", i.tryAs(as(""), guard.Request{Source: "1", Key: "23"}), "a source is not the scope of that name")
	})
}

func TestAnswerIsKeptForRetentionFromItsSettling(t *testing.T) {
	simulate(t, func(t *testing.T, first, second instance) {
		a := first.claim(hold("a"))
		time.Sleep(time.Minute)
		a.Settle(answer("order"))
		status, err := second.Lookup(as("ada"), "key")
		require.NoError(t, err)
		assert.WithinDuration(t, time.Now().Add(-time.Minute), status.Started, 0)
		assert.WithinDuration(t, time.Now().Add(day), status.Expires, 0)

		time.Sleep(day - time.Second)
		assert.Equal(t, "order", first.try(hold("a")))
		assert.Equal(t, "order", second.try(hold("a")))
		time.Sleep(time.Second)
		assert.Equal(t, "ran", first.try(hold("a")), "neither the replays nor the local copy extend it")
	})
}

func TestUnknownOutcomeIsKeptForAWeek(t *testing.T) {
	simulate(t, func(t *testing.T, first, second instance) {
		first.claim(rerun("a")).Close()
		time.Sleep(7*day - time.Second)
		assert.Equal(t, outcomeUnknown, second.try(rerun("a")))
		time.Sleep(time.Second)
		assert.Equal(t, guard.Unseen, second.state())
	})
}

func TestRerunsEndWithTheRetentionOfTheFirstClaim(t *testing.T) {
	simulate(t, func(t *testing.T, first, second instance) {
		for range 3 {
			first.claim(rerun("a")).Settle(failure("boom"))
			time.Sleep(7 * time.Hour)
		}
		undone := first.claim(rerun("a"))
		guard.NoEffect(undone.Context())
		undone.Close()
		time.Sleep(3 * time.Hour)
		longer := rerun("a")
		longer.Retention = 30 * day
		assert.Equal(t, "boom", second.try(longer))
	})
}

func TestInboundEventRunsAgainHoweverLate(t *testing.T) {
	simulate(t, func(t *testing.T, first, second instance) {
		event := guard.Request{Source: "carrier", Key: "id", Retention: time.Minute}
		a := first.claim(event)
		a.Close()
		time.Sleep(3 * day)
		assert.Equal(t, a.Started(), second.claim(event).Started())
	})
}

func TestNoEffectInARerunRestoresTheEarlierRecord(t *testing.T) {
	for want, end := range map[string]func(*guard.Attempt){
		"boom":         func(a *guard.Attempt) { a.Settle(failure("boom")) },
		outcomeUnknown: (*guard.Attempt).Close,
	} {
		simulate(t, func(t *testing.T, first, second instance) {
			end(first.claim(rerun("a")))
			a := second.claim(rerun("a"))
			guard.NoEffect(a.Context())
			a.Settle(failure("invalid"))
			assert.Equal(t, keyReuse, second.try(rerun("edited")))
			assert.Equal(t, want, second.try(hold("a")))
			assert.Equal(t, "ran", second.try(rerun("a")))
		})
	}
}

func TestWorkKeepsTheRequestsValuesAndLosesItsCancellation(t *testing.T) {
	simulate(t, func(t *testing.T, i, _ instance) {
		ctx, hangUp := context.WithCancel(as("ada"))
		a, _ := i.Begin(ctx, hold("a"))
		hangUp()
		require.NoError(t, a.Context().Err())
		assert.Equal(t, "ada", a.Context().Value(scopeKey{}))
		a.Settle(answer("order"))
		require.Error(t, a.Context().Err())
		assert.Equal(t, unavailable, i.tryAs(ctx, guard.Request{Key: "other"}), "a caller that has gone starts nothing")
	})
}

func TestDownstreamKeys(t *testing.T) {
	simulate(t, func(t *testing.T, i, _ instance) {
		keyOf := func(scope string, request guard.Request, step string) string {
			a, refused := i.Begin(as(scope), request)
			require.Nil(t, refused)
			defer a.Close()
			guard.NoEffect(a.Context())
			key := guard.DownstreamKey(a.Context(), step)
			assert.Regexp(t, "^"+a.RecordID()+"-[0-9a-f]{24}$", key)
			return key
		}
		key, otherKey := keyOf("ada", rerun("a"), "charge"), rerun("a")
		otherKey.Key = "other"
		time.Sleep(400 * day)
		assert.Equal(t, key, keyOf("ada", rerun("a"), "charge"))

		keyless := guard.Unkeyed(t.Context())
		assert.Equal(t, guard.DownstreamKey(keyless, "charge"), guard.DownstreamKey(keyless, "charge")) //nolint:testifylint // Two calls.
		seen := map[string]bool{key: true}
		for _, other := range []string{
			keyOf("bob", rerun("a"), "charge"), keyOf("ada", otherKey, "charge"),
			keyOf("ada", rerun("b"), "charge"), keyOf("ada", rerun("a"), "refund"),
			guard.DownstreamKey(keyless, "charge"), guard.DownstreamKey(keyless, "refund"),
			guard.DownstreamKey(guard.Unkeyed(t.Context()), "charge"),
		} {
			assert.False(t, seen[other])
			seen[other] = true
		}
	})
}

func TestWorkStartedOverHasNoEffectOnlyIfEachStartSaysSo(t *testing.T) {
	for noEffect, want := range map[[2]bool]guard.State{
		{true, true}: guard.Unseen, {true, false}: guard.Completed, {false, true}: guard.Completed,
	} {
		simulate(t, func(t *testing.T, i, _ instance) {
			a := i.claim(hold("a"))
			if noEffect[0] {
				guard.NoEffect(a.Context())
			}
			if again := a.Again(t.Context()); noEffect[1] {
				guard.NoEffect(again)
			}
			a.Settle(answer("order"))
			assert.Equal(t, want, i.state())
		})
	}
}

func TestDeferredSettling(t *testing.T) {
	for name, c := range map[string]struct {
		request       guard.Request
		result        guard.Result
		decide        func(*guard.Deferral)
		before, after guard.State
	}{
		"Commit":            {hold("a"), answer("order"), (*guard.Deferral).Commit, guard.Running, guard.Completed},
		"Rollback":          {hold("a"), answer("order"), (*guard.Deferral).Rollback, guard.Running, guard.Unseen},
		"RollbackKeepsBond": {rerun("a"), answer("order"), (*guard.Deferral).Rollback, guard.Running, guard.Unknown},
		"Undecided":         {hold("a"), answer("order"), (*guard.Deferral).Close, guard.Running, guard.Unknown},
		"FailureStillHolds": {hold("a"), failure("boom"), (*guard.Deferral).Rollback, guard.Failed, guard.Failed},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, first, second instance) {
				ctx, deferral := guard.Defer(as("ada"))
				a, _ := first.Begin(ctx, c.request)
				a.Settle(c.result)
				a.Close()
				time.Sleep(time.Minute)
				assert.Equal(t, c.before, second.state())
				c.decide(deferral)
				deferral.Close()
				assert.Equal(t, c.after, second.state())
			})
		})
	}
}
