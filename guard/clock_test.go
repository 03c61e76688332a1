package guard

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/store/memstore"
)

// An instance's clock reaches a record only as its start time.
func TestClaimFromAnInstanceWhoseClockIsAnHourOff(t *testing.T) {
	for _, skew := range []time.Duration{-time.Hour, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			g, err := New(Config{Store: memstore.New(), Scope: func(context.Context) string { return "ada" }})
			require.NoError(t, err)
			claim := record{phase: phaseClaimed, started: time.Now().Add(skew).UnixMilli(), lease: 1500 * time.Millisecond, keep: keepUnknown}
			_, err = g.records.put(identify(realmCaller, "ada", "key").id.String(), nil, claim.encode(), claim.ttl())
			require.NoError(t, err)
			for _, want := range []State{Running, Unknown} {
				time.Sleep(time.Second)
				status, err := g.Lookup(t.Context(), "key")
				require.NoError(t, err)
				assert.Equal(t, want, status.State)
			}
		})
	}
}
