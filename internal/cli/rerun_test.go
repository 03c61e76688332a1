package cli_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/storefront/shop/sandbox"
	"github.com/gqlonce/gqlonce/internal/testserver"
)

// onEachDatabase runs a test on an empty deployment of each kind, whose leases end soon after a crash.
func onEachDatabase(t *testing.T, test func(*testing.T, *deployment)) {
	t.Parallel()
	for name, url := range map[string]func(*testing.T) string{
		"SQLite":     nil,
		"PostgreSQL": func(t *testing.T) string { return testserver.Postgres(t) },
		"PgBouncer": func(t *testing.T) string {
			return testserver.PgBouncer(t, testserver.NewPostgres(t)) + "&default_query_exec_mode=exec"
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := []string{"IDEMPOTENCY_LEASE=1s"}
			if url != nil {
				env = append(env, "DATABASE_URL="+url(t))
			}
			test(t, deploy(t, env...))
		})
	}
}

func shipmentCreate(key, orderID, serviceLevel string) string {
	return fmt.Sprintf(`mutation { shipmentCreate(idempotencyKey: %q, input: {orderId: %q, serviceLevel: %s}) { id trackingNumber } }`,
		key, orderID, serviceLevel)
}

func orderReceiptSend(key, orderID, to string) string {
	return fmt.Sprintf(`mutation { orderReceiptSend(idempotencyKey: %q, input: {orderId: %q, to: %q}) { id } }`, key, orderID, to)
}

// requireOnlyParcel checks that a reply names the carrier's one parcel, and the order's one shipment.
func (d *deployment) requireOnlyParcel(s *server, orderID string, shipped reply) {
	require.Equal(d.t, 1, d.ledger("parcels"))
	ledger := d.openLedger()
	defer ledger.Close()
	var booked string
	require.NoError(d.t, ledger.QueryRowContext(d.t.Context(), `SELECT tracking_number FROM sandbox_parcels`).Scan(&booked))
	require.Equal(d.t, booked, shipped.field("trackingNumber"))
	require.JSONEq(d.t, fmt.Sprintf(`{"data": {"order": {"shipments": [{"id": %q, "trackingNumber": %q}]}}}`, shipped.field("id"), booked),
		s.query(fmt.Sprintf(`{ order(id: %q) { shipments { id trackingNumber } } }`, orderID)).body)
}

func TestAfterACrashAChargeAndABookingFinishAndAReceiptIsHeld(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *deployment) {
		s := d.serve()
		paid := s.query(orderCreate("paid", "TEST_SUCCEEDS")).field("id")
		charge, booking := orderCreate("charge", "TEST_SLOW"), shipmentCreate("booking", paid, "TEST_SLOW")
		receipt := orderReceiptSend("receipt", paid, sandbox.SlowAddress)
		var interrupted []<-chan reply
		for _, document := range []string{charge, booking, receipt} {
			interrupted = append(interrupted, s.inBackground(t.Context(), document))
		}
		d.awaitLedger("transfers", 2)
		d.awaitLedger("parcels", 1)
		d.awaitLedger("emails", 1)
		s.Kill()
		for _, r := range interrupted {
			require.Empty(t, (<-r).body)
		}

		s = d.serve()
		require.Equal(t, "PAID", s.query(charge).field("status"))
		require.Equal(t, 2, s.orderCount())
		require.Equal(t, 2, d.ledger("transfers"))

		shipped := s.query(booking)
		requireReplay(t, shipped, s.query(booking))
		d.requireOnlyParcel(s, paid, shipped)

		held := s.query(receipt)
		require.Equal(t, "IDEMPOTENCY_OUTCOME_UNKNOWN", held.field("code"))
		require.Equal(t, "UNKNOWN", s.state("receipt"))
		resolved := d.keys("resolve", held.field("recordId"), "--reason", "the buyer has the receipt")
		require.Zero(t, resolved.code, resolved.stderr)
		require.Equal(t, "IDEMPOTENCY_RESULT_UNAVAILABLE", s.query(receipt).field("code"))
		require.Equal(t, 1, d.ledger("emails"))
	})
}

func TestRetryFindsAParcelWhoseReplyWasLost(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *deployment) {
		s := d.serve()
		unpaid := s.query(orderCreate("unpaid", "TEST_DECLINES")).field("id")
		require.Equal(t, "CONFLICT", s.query(shipmentCreate("booking", unpaid, "STANDARD")).field("code"))

		paid := s.query(orderCreate("paid", "TEST_SUCCEEDS")).field("id")
		booking := shipmentCreate("booking", paid, "TEST_FAILS_AFTER_BOOKING")
		require.Equal(t, "SHIPMENT_UNCONFIRMED", s.query(booking).field("code"))
		d.requireOnlyParcel(s, paid, s.query(booking))
	})
}

func TestRetryWaitsForABookingThatMayStillArrive(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	s := d.serve()
	paid := s.query(orderCreate("paid", "TEST_SUCCEEDS")).field("id")
	booking := shipmentCreate("booking", paid, "TEST_FAILS_AFTER_BOOKING")
	require.Equal(t, "SHIPMENT_UNCONFIRMED", s.query(booking).field("code"))

	// While its reference is hidden, the parcel is as good as still on its way to the carrier.
	ledger := d.openLedger()
	defer ledger.Close()
	_, err := ledger.ExecContext(t.Context(), `UPDATE sandbox_parcels SET reference = '?' || reference`)
	require.NoError(t, err)
	require.Equal(t, "IDEMPOTENCY_IN_PROGRESS", s.query(booking).field("code"))
	_, err = ledger.ExecContext(t.Context(), `UPDATE sandbox_parcels SET reference = substr(reference, 2)`)
	require.NoError(t, err)
	d.requireOnlyParcel(s, paid, s.query(booking))
}

// A new selection runs a finished mutation's resolver again, so it shows what any late rerun would do.
func TestLateRerunGivesTheSameObjectAndChangesNothing(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *deployment) {
		redis := testserver.Redis(t)
		s := d.serve("--redis-url", redis.URL())
		ids := map[string]string{} // by field
		run := func(name, format string, args ...any) string {
			field := fmt.Sprintf(`%s(idempotencyKey: "%d", input: {%s})`, name, len(ids), fmt.Sprintf(format, args...))
			answer := s.query(`mutation { ` + field + ` { id } }`)
			require.NotContains(t, answer.body, "errors")
			ids[field] = answer.field("id")
			return ids[field]
		}
		canceled := run("orderCreate", `currencyCode: USD, grandTotal: 20, paymentMethod: TEST_DECLINES`)
		run("orderBillingRetry", `orderId: %q, paymentMethod: TEST_DECLINES`, canceled)
		run("orderBillingRetry", `orderId: %q, paymentMethod: TEST_DECLINES_FIRST_REFUND`, canceled)
		run("orderBillingRetry", `orderId: %q`, canceled)
		run("orderRefundBillingRetry", `refundId: %q`, run("orderRefundCreate", `orderId: %q, amount: 5`, canceled))
		require.Equal(t, "CANCELED", s.query(fmt.Sprintf(`mutation { orderCancel(id: %q) { status } }`, canceled)).field("status"))

		shipped := run("orderCreate", `currencyCode: USD, grandTotal: 20, externalId: "cart"`)
		run("shipmentCreate", `orderId: %q`, shipped)
		run("orderRefundCreate", `orderId: %q, amount: 20`, shipped)
		run("walletTopUp", `amount: 5`)
		run("smsSend", `to: "+14155550123", text: "hello"`)

		deleted := run("webhookCreate", `url: "https://example.com/1"`)
		run("webhookUpdate", `id: %q, url: "https://example.com/2"`, deleted)
		require.NotContains(t, s.query(fmt.Sprintf(`mutation { webhookDelete(id: %q) }`, deleted)).body, "errors")
		moved := run("webhookCreate", `url: "https://example.com/3"`)
		run("webhookUpdate", `id: %q, url: "https://example.com/4"`, moved)
		require.NotContains(t, s.query(fmt.Sprintf(`mutation { webhookUpdate(input: {id: %q, url: "https://example.com/5"}) { id } }`, moved)).body, "errors")

		everything := func() []any {
			return []any{d.ledger("transfers"), d.ledger("parcels"), d.ledger("sms"), s.query(`{ wallet { balance } webhook { id url }
				orders { nodes { status charges { id status } refunds { id status } shipments { id trackingNumber } } } }`).body}
		}
		before := everything()
		rerunAll := func(selection string) {
			for field, id := range ids {
				again := s.query(`mutation { ` + field + selection + ` }`)
				require.NotContains(t, again.body, "errors", field)
				require.Equal(t, id, again.field("id"), field)
			}
			require.Equal(t, before, everything())
		}
		rerunAll(`{ id createdAt }`)
		require.NoError(t, redis.Client().FlushAll(t.Context()).Err()) // Now only the journal knows the first requests.
		rerunAll(`{ id __typename }`)
	})
}
