package cli_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
)

func TestLossIsReportedAndHoldsKeysBackUntilItIsAccepted(t *testing.T) {
	t.Parallel()
	redis := testserver.Redis(t)
	d := deploy(t, "REDIS_URL="+redis.URL())
	s := d.serve().as(d.token("demo"))
	order := s.query(orderCreate("order", "TEST_SUCCEEDS")).field("id")
	receipt := orderReceiptSend("receipt", order, "buyer@example.com")
	require.NotContains(t, s.query(receipt).body, "errors")
	nothing := d.keys("accept-loss")
	assert.Equal(t, 1, nothing.code)
	assert.Contains(t, nothing.stderr, "no loss is on record")

	require.NoError(t, redis.Client().FlushAll(t.Context()).Err())
	another := orderReceiptSend("another", order, "buyer@example.com")
	assert.Contains(t, s.query(another).body, "IDEMPOTENCY_UNAVAILABLE")
	assert.Equal(t, "CANNOT_TELL", s.state("receipt"))
	assert.Regexp(t, `gqlonce_incidents_total\{kind="store_lost".*\} [1-9]`, s.metrics())
	assert.Contains(t, s.Output(), "store_lost")

	accepted := d.keys("accept-loss", "--reason", "retries have ended")
	require.Zero(t, accepted.code, accepted.stderr)
	assert.Contains(t, accepted.stderr, "retries have ended")
	assert.NotContains(t, s.query(another).body, "errors")
}
