package tsclients_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
)

func TestAWrongClockCostsOneRefusalAndNoError(t *testing.T) {
	t.Parallel()
	for library, refusals := range map[string][2]string{
		"apollo": {"IDEMPOTENCY_OUTCOME_UNKNOWN", "IDEMPOTENCY_KEY_INVALID"},
		"http":   {"IDEMPOTENCY_OUTCOME_UNKNOWN", "E01002"},
	} {
		t.Run(library, func(t *testing.T) {
			p := newPage(t, library)
			for i, clockError := range []time.Duration{-72 * time.Hour, 72 * time.Hour} {
				p.Storage, p.ClockErrorMs = t.TempDir(), clockError.Milliseconds()
				o := p.load(nil)[0]
				require.Equal(t, "done", o.State, p.seen)
				require.Equal(t, 1, p.saw(refusals[i]), p.seen)
				date, err := strconv.ParseInt(strings.Split(o.Key, "_")[1], 10, 64)
				require.NoError(t, err)
				require.WithinDuration(t, time.Now(), time.Unix(date, 0), time.Hour)
			}
		})
	}
}

func TestAnOrderThatTheServerHasForgottenIsNotPlacedAgain(t *testing.T) {
	t.Parallel()
	p := newPage(t, "graphql-request", "IDEMPOTENCY_RETENTION=8s")
	p.leaveBefore(anOrder)
	time.Sleep(10 * time.Second) // Retention runs by the server's clock, and a key's date is in whole seconds.
	o := p.load(nil)[0]
	require.Equal(t, "unknown", o.State, p.seen)
	require.True(t, o.Final)
	p.requireOrders(1)
}

func TestAfterAFlushAnOldWriteIsHeldAndANewOneRuns(t *testing.T) {
	t.Parallel()
	redis := testserver.Redis(t)
	p := newReceiptPage(t, "REDIS_URL="+redis.URL())
	p.leaveBefore(aReceipt)
	time.Sleep(time.Second) // A key's date is in whole seconds, and must lie before the loss.
	require.NoError(t, redis.Client().FlushAll(t.Context()).Err())
	p.shop.Restart() // The instance that gave the answer would still replay it from its cache.

	old := p.load(nil)[0]
	require.Equal(t, "unknown", old.State, p.seen)
	require.True(t, old.Final)
	require.Equal(t, 1, p.shop.Ledger("emails"))

	time.Sleep(2 * time.Second) // A key is replaced only if the server's new memory is longer than a round trip.
	p.Storage = t.TempDir()
	require.Equal(t, "done", p.load(nil)[0].State, p.seen)
	require.Equal(t, 1, p.saw("IDEMPOTENCY_OUTCOME_UNKNOWN"))
	require.Equal(t, 2, p.shop.Ledger("emails"))
}
