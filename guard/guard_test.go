package guard_test

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
)

func TestWrongSettingsAreAllNamed(t *testing.T) {
	_, err := guard.New(guard.Config{Retention: 24, Lease: 999 * time.Millisecond, Timeout: -1, MaxAnswerBytes: -1})
	for _, want := range []string{"Store is required", "Scope is required", "Retention is 24ns", "Lease is 999ms: it must be from 1s", "Timeout is -1ns", "MaxAnswerBytes is -1"} {
		require.ErrorContains(t, err, want)
	}
}

func (i instance) stored(id string) []byte {
	entry, err := i.Get(i.t.Context(), id)
	require.NoError(i.t, err)
	require.Positive(i.t, entry.TTL)
	return entry.Value
}

func TestStoreSeesNoKeyFingerprintOrAnswer(t *testing.T) {
	simulate(t, func(t *testing.T, i, _ instance) {
		request := hold("a")
		request.Key = "secret-key"
		a := i.claim(request)
		claim := i.stored(a.RecordID())
		for _, clear := range []string{"orderCreate", "ada", "trace-7"} {
			assert.Contains(t, string(claim), clear)
		}
		a.Settle(answer("card 4242"))
		settled := i.stored(a.RecordID())
		for _, hidden := range []string{"secret-key", "4242", string(request.Fingerprint[:8])} {
			assert.NotContains(t, a.RecordID()+string(claim)+string(settled), hidden)
		}
		assert.NotContains(t, string(settled), "trace-7")
	}, func(c *guard.Config) { c.Reference = func(context.Context) string { return "trace-7" } })
}

func TestLargeAnswerIsStoredSmallAndReplayedWhole(t *testing.T) {
	simulate(t, func(t *testing.T, first, second instance) {
		text := strings.Repeat("line", 1<<20)
		a := first.claim(hold("a"))
		a.Settle(answer(text))
		assert.Less(t, len(first.stored(a.RecordID())), len(text)/10)
		assert.True(t, text == second.try(hold("a"))) //nolint:testifylint // A diff would be megabytes.
	})
}

func TestDamagedRecordIsNeverTreatedAsAbsent(t *testing.T) {
	simulate(t, func(t *testing.T, first, second instance) {
		a := first.claim(rerun("a"))
		a.Settle(answer("order"))
		good := first.stored(a.RecordID())
		replaced := func(value []byte) string {
			_, err := first.Swap(t.Context(), a.RecordID(), first.stored(a.RecordID()), value, time.Hour)
			require.NoError(t, err)
			return second.try(rerun("a"))
		}
		assert.Equal(t, unavailable, replaced([]byte("garbage")))
		assert.Equal(t, unavailable, replaced(append([]byte{3}, good[1:]...)), "a newer format")
		assert.Equal(t, unavailable, replaced(append(bytes.Clone(good), 0)))
		for size := range good {
			assert.Contains(t, []string{unavailable, resultUnavailable}, replaced(good[:size]))
		}
		assert.Equal(t, "order", replaced(good))
	})
}

func TestEachOutcomeIsLoggedAndObservedWithoutTheKey(t *testing.T) {
	var log bytes.Buffer
	var outcomes []guard.Outcome
	simulate(t, func(t *testing.T, i, _ instance) {
		request := rerun("a")
		request.Key = "secret-key"
		undone := i.claim(request)
		guard.NoEffect(undone.Context())
		undone.Close()
		i.claim(request).Close()
		i.claim(request).Settle(failure("secret-failure"))
		a := i.claim(request)
		i.once(lostReply)
		a.Settle(answer("secret-answer"))
		require.NoError(t, i.Shutdown(t.Context()))
		i.try(request)
		request.Fingerprint[0]++
		i.try(request)

		assert.Equal(t, []guard.Outcome{
			guard.OutcomeNoEffect, guard.OutcomeNoAnswer, guard.OutcomeFailed, guard.OutcomeAnswered,
			guard.OutcomeWriteDelayed, guard.OutcomeWriteLanded, guard.OutcomeReplayed, guard.OutcomeRefused,
		}, outcomes)
		assert.Equal(t, len(outcomes), strings.Count(log.String(), `"record":"`+a.RecordID()))
		assert.Contains(t, log.String(), `{"level":"error","outcome":"no_answer","operation":"orderCreate"`)
		assert.NotContains(t, log.String(), "secret")
	}, func(c *guard.Config) {
		c.Logger = new(zerolog.New(&log))
		c.Observer = func(_ context.Context, e guard.Event) { outcomes = append(outcomes, e.Outcome) }
	})
}
