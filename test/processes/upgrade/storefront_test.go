package upgrade_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	_ "github.com/gqlonce/gqlonce/internal/cli" // So that go test's cache notices a change to the storefront.
	"github.com/gqlonce/gqlonce/internal/database"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/test/processes/rig"
)

func TestStorefrontUpgradesOnItsData(t *testing.T) {
	released, today := rig.BuildStorefront(t, rig.Released(t)), rig.BuildStorefront(t, rig.Today)
	t.Run("SQLite", func(t *testing.T) {
		data := t.TempDir()
		ledger, err := database.OpenSQLite(t.Context(), filepath.Join(data, "sandbox.db"))
		require.NoError(t, err)
		defer ledger.Close()
		shop, err := database.OpenSQLite(t.Context(), filepath.Join(data, "shop.db"))
		require.NoError(t, err)
		defer shop.Close()
		upgradeStorefront(t, released, today, "DATA_DIR="+data, shop, ledger)
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		url := testserver.Postgres(t)
		ledger, err := database.OpenPostgres(t.Context(), url)
		require.NoError(t, err)
		defer ledger.Close()
		upgradeStorefront(t, released, today, "DATABASE_URL="+url, ledger, ledger)
	})
}

func upgradeStorefront(t *testing.T, released, today, storage string, shop, ledger *database.DB) {
	ctx, dir := t.Context(), t.TempDir()
	command := func(binary, port string, args ...string) *exec.Cmd {
		cmd := exec.Command(binary, args...)
		cmd.Dir, cmd.Env = dir, []string{storage, "PORT=" + port, "IDEMPOTENCY_LEASE=1s"}
		return cmd
	}
	serve := func(binary string) *rig.Instance {
		return rig.Start(t, func(port string) *exec.Cmd { return command(binary, port, "serve") })
	}
	// effects gives the numbers of transfers, text messages and parcels that the sandboxes have really made.
	effects := func() (n [3]int) {
		require.NoError(t, ledger.QueryRowContext(ctx, `SELECT (SELECT count(*) FROM sandbox_transfers),
			(SELECT count(*) FROM sandbox_sms), (SELECT count(*) FROM sandbox_parcels)`).Scan(&n[0], &n[1], &n[2]))
		return n
	}

	old := serve(released)
	token, err := command(released, "0", "workspace", "create", "demo").Output()
	require.NoError(t, err)
	signed := func(format string, args ...any) rig.Request {
		request := rig.Document(fmt.Sprintf(format, args...))
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
		return request
	}
	// Only the released version accepts this total, but what it accepted must still be finished.
	order := func(key, method string) rig.Request {
		return signed(`mutation { orderCreate(idempotencyKey: %q,
			input: {currencyCode: USD, grandTotal: "19.990", paymentMethod: %s}) { id status } }`, key, method)
	}
	idIn := regexp.MustCompile(`order_[-0-9a-f]+`).FindString

	// A refund is as slow as its order's payment method.
	placed, declined := old.Send(ctx, order("placed", "TEST_SLOW")), old.Send(ctx, order("declined", "TEST_DECLINES"))
	require.Contains(t, placed.Body, `"PAID"`)
	ship := func(level string) rig.Request {
		return signed(`mutation { shipmentCreate(idempotencyKey: %q, input: {orderId: %q, serviceLevel: %[1]s}) { id } }`, level, idIn(placed.Body))
	}
	unconfirmed := old.Send(ctx, ship("TEST_FAILS_AFTER_BOOKING"))
	require.Contains(t, unconfirmed.Body, "SHIPMENT_UNCONFIRMED")

	reruns := []struct {
		status  string
		request rig.Request
	}{
		{"PAID", order("interrupted", "TEST_SLOW")},
		{"PAID", signed(`mutation { orderBillingRetry(idempotencyKey: "billing", input: {orderId: %q, paymentMethod: TEST_SLOW}) { status } }`, idIn(declined.Body))},
		{"SUCCEEDED", signed(`mutation { orderRefundCreate(idempotencyKey: "refund", input: {orderId: %q, amount: 5}) { status } }`, idIn(placed.Body))},
		{"SUCCEEDED", signed(`mutation { walletTopUp(idempotencyKey: "top-up", input: {amount: 30, paymentMethod: TEST_SLOW}) { status } }`)},
		{"SENT", signed(`mutation { smsSend(idempotencyKey: "sms", input: {to: "+15005550504", text: "hello"}) { status } }`)},
	}
	var interrupted sync.WaitGroup
	interrupt := func(request rig.Request) { interrupted.Go(func() { assert.Error(t, old.Send(ctx, request).Err) }) }
	for _, r := range reruns {
		interrupt(r.request)
	}
	interrupt(ship("TEST_SLOW"))
	interrupt(signed(`mutation { smsSend(input: {to: "+15005550504", text: "never retried"}) { status } }`))
	// The slow test values act at once, and answer seconds later.
	once := [3]int{6, 2, 2}
	require.Eventually(t, func() bool { return effects() == once }, time.Minute, 10*time.Millisecond)
	old.Kill()
	interrupted.Wait()
	_, err = shop.ExecContext(ctx, `UPDATE sms_messages SET created_at = created_at - $1 WHERE body = 'never retried'`, time.Minute.Microseconds())
	require.NoError(t, err)

	current := serve(today)
	require.Eventually(t, func() bool {
		var status string
		err := shop.QueryRowContext(ctx, `SELECT status FROM sms_messages WHERE body = 'never retried'`).Scan(&status)
		return err == nil && status == "SENT"
	}, time.Minute, 10*time.Millisecond)
	require.Equal(t, replayOf(placed), withoutNote(current.Retry(ctx, order("placed", "TEST_SLOW"))))
	for _, r := range reruns {
		finished := current.Retry(ctx, r.request)
		require.Contains(t, finished.Body, `"status":"`+r.status+`"`)
		require.Equal(t, replayOf(finished), withoutNote(current.Retry(ctx, r.request)))
	}
	// These began under HOLD, and left neither a step nor a reference by which a rerun could find their parcels.
	require.Equal(t, guard.CodeOutcomeUnknown, current.Retry(ctx, ship("TEST_SLOW")).Code)
	require.Equal(t, replayOf(unconfirmed), withoutNote(current.Retry(ctx, ship("TEST_FAILS_AFTER_BOOKING"))))
	require.Equal(t, once, effects())
	require.JSONEq(t, `{"data": {"wallet": {"balance": "50.00"}, "orders": {"nodes": [
		{"charges": [{"status": "SUCCEEDED"}], "refunds": [{"amount": "5.00"}], "shipments": [{"trackingNumber": null}, {"trackingNumber": null}]},
		{"charges": [{"status": "DECLINED"}, {"status": "SUCCEEDED"}], "refunds": [], "shipments": []},
		{"charges": [{"status": "SUCCEEDED"}], "refunds": [], "shipments": []}]}}}`,
		current.Send(ctx, signed(`{ wallet { balance } orders { nodes { charges { status } refunds { amount } shipments { trackingNumber } } } }`)).Body)

	require.Contains(t, current.Retry(ctx, ship("STANDARD")).Body, `"id":"shipment_`, "the migrated tables take a new shipment")

	require.NoError(t, command(today, "0", "token", "revoke", strings.TrimSpace(string(token))).Run())
	require.Contains(t, current.Send(ctx, signed(`{ wallet { balance } }`)).Body, "UNAUTHENTICATED")
}
