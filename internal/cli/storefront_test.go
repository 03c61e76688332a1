package cli_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"

	"github.com/gqlonce/gqlonce/internal/storefront/shop/sandbox"
)

func TestPlaygroundExampleRunsOnceAcrossARestart(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	s := d.serve()
	require.Contains(t, s.Output(), "one machine only")
	require.Contains(t, s.do(http.MethodGet, s.link.RequestURI(), "").body, s.token)
	example := s.link.Query().Get("query")

	first := s.query(example)
	require.Equal(t, "PAID", first.field("status"))
	requireReplay(t, first, s.query(example))

	s.Kill()
	restarted := d.serve()
	requireReplay(t, first, restarted.query(example))
	require.Equal(t, "UNAUTHENTICATED", restarted.as(s.token).query(example).field("code"), "the earlier link")
	require.Equal(t, 1, restarted.orderCount())
	require.Equal(t, 1, d.ledger("transfers"))
}

func TestTwoServersShareKeysAndOrders(t *testing.T) {
	t.Parallel()
	for name, env := range map[string]func(*testing.T) []string{
		"SQLite":     func(*testing.T) []string { return nil },
		"PostgreSQL": func(t *testing.T) []string { return []string{"DATABASE_URL=" + testserver.Postgres(t)} },
		"Redis":      func(t *testing.T) []string { return []string{"REDIS_URL=" + testserver.Redis(t).URL()} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := deploy(t, env(t)...)
			// Everything starts at once on an empty database.
			other := make(chan *server, 1)
			go func() {
				defer close(other)
				other <- d.serve()
			}()
			create := d.command("workspace", "create", "sandbox")
			require.NoError(t, create.Start())
			servers := []*server{d.serve(), <-other}
			require.NoError(t, create.Wait())
			token := d.token("sandbox")
			servers[0].token, servers[1].token = token, token
			require.Regexp(t, "Records +"+name, servers[0].Output())

			document := orderCreate("k", "TEST_SUCCEEDS")
			requireReplay(t, servers[0].query(document), servers[1].query(document))

			const upsert = `mutation { orderUpsert(input: {externalId: "cart", currencyCode: EUR, grandTotal: 5}) { id status charges { id } } }`
			var replies []<-chan reply
			for i := range 50 {
				replies = append(replies, servers[i%2].inBackground(t.Context(), upsert))
			}
			first := <-replies[0]
			require.Equal(t, "PAID", first.field("status"))
			for _, r := range replies[1:] {
				require.Equal(t, first.body, (<-r).body)
			}
			require.Equal(t, 2, servers[1].orderCount())
			require.Equal(t, 2, d.ledger("transfers"))
		})
	}
}

func TestClientThatHungUpCanAskAboutItsKey(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	s := d.serve()
	require.Equal(t, "UNSEEN", s.state("k"))
	ctx, hangUp := context.WithCancel(t.Context())
	s.inBackground(ctx, orderCreate("k", "TEST_SLOW"))
	d.awaitLedger("transfers", 1)
	hangUp()
	require.Equal(t, "RUNNING", s.state("k"))
	require.Eventually(t, func() bool { return s.state("k") == "COMPLETED" }, patience, 50*time.Millisecond)

	expires, err := time.Parse(time.RFC3339, s.query(`{ idempotencyStatus(key: "k") { expiresAt } }`).field("expiresAt"))
	require.NoError(t, err)
	require.WithinDuration(t, time.Now().Add(24*time.Hour), expires, time.Hour)
	require.Equal(t, "IDEMPOTENCY_KEY_INVALID", s.query(`{ idempotencyStatus(key: " ") { state } }`).field("code"))
}

func TestFailuresFollowEachMutationsPolicy(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	s := d.serve()

	document := orderCreate("order", "TEST_FAILS_AFTER_CHARGING")
	failed := s.query(document)
	require.Equal(t, "PAYMENT_UNCONFIRMED", failed.field("code"))
	require.Equal(t, "FAILED", s.state("order"))
	id := failed.field("orderId")
	retry := fmt.Sprintf(`mutation { orderBillingRetry(idempotencyKey: "new", input: {orderId: %q}) { status } }`, id)
	require.Equal(t, "PAID", s.query(retry).field("status"))
	require.Equal(t, id, s.query(document).field("id"))
	require.Equal(t, 1, d.ledger("transfers"))

	refund := func(amount string) string {
		return fmt.Sprintf(`mutation { orderRefundCreate(input: {orderId: %q, amount: %s}) { id status } }`, id, amount)
	}
	require.Equal(t, "IDEMPOTENCY_KEY_REQUIRED", s.query(refund("5")).field("code"))
	require.Equal(t, "CONFLICT", s.query(refund("20.01"), "Idempotency-Key", "refund").field("code"))
	require.Equal(t, "PAYMENT_UNCONFIRMED", s.query(refund("5"), "Idempotency-Key", "refund").field("code"))
	payOut := fmt.Sprintf(`mutation { orderRefundBillingRetry(input: {refundId: %q}) { status } }`,
		s.query(fmt.Sprintf(`{ order(id: %q) { refunds { id } } }`, id)).field("id"))
	require.Equal(t, "SUCCEEDED", s.query(payOut).field("status"))
	require.Equal(t, "SUCCEEDED", s.query(refund("5"), "Idempotency-Key", "refund").field("status"))
	require.Equal(t, 2, d.ledger("transfers"))

	receipt := orderReceiptSend("receipt", id, sandbox.FailsAfterMailing)
	require.Equal(t, "BAD_USER_INPUT", s.query(orderReceiptSend("receipt", id, "a@example.com, b@example.com")).field("code"))
	unpaid := s.query(orderCreate("unpaid", "TEST_DECLINES")).field("id")
	require.Equal(t, "CONFLICT", s.query(orderReceiptSend("receipt", unpaid, "a@example.com")).field("code"))
	first, second := s.query(receipt), s.query(receipt)
	requireReplay(t, first, second)
	require.Equal(t, "RECEIPT_UNCONFIRMED", second.field("code"))
	require.Equal(t, 1, d.ledger("emails"))
}

func TestAnUnconfirmedCallIsRetryableOnlyIfARepeatIsSafe(t *testing.T) {
	t.Parallel()
	s := deploy(t).serve()
	const (
		order = `currencyCode: "USD", grandTotal: 20, paymentMethod: TEST_FAILS_AFTER_CHARGING`
		sms   = `input: {to: "` + sandbox.FailsAfterSending + `", text: "hello"}`
	)
	paid := s.query(orderCreate("paid", "TEST_SUCCEEDS")).field("id")
	parcel := fmt.Sprintf(`input: {orderId: %q, serviceLevel: TEST_FAILS_AFTER_BOOKING}`, paid)
	receipt := fmt.Sprintf(`input: {orderId: %q, to: %q}`, paid, sandbox.FailsAfterMailing)
	for _, c := range []struct {
		call      string
		headers   []string
		retryable bool
	}{
		{`orderCreate(idempotencyKey: "a", input: {` + order + `})`, nil, true},
		{`orderCreate(input: {` + order + `})`, []string{"Idempotency-Key", "b"}, true},
		{`orderCreate(input: {` + order + `})`, nil, false},
		{`orderCreate(idempotencyKey: null, input: {` + order + `})`, nil, false},
		{`orderUpsert(input: {externalId: "x", ` + order + `})`, nil, true},
		{`smsSend(idempotencyKey: "c", ` + sms + `)`, nil, true},
		{`smsSend(` + sms + `)`, nil, false},
		{`shipmentCreate(idempotencyKey: "d", ` + parcel + `)`, nil, true},
		{`shipmentCreate(` + parcel + `)`, nil, false},
		{`orderReceiptSend(idempotencyKey: "e", ` + receipt + `)`, nil, false},
	} {
		got := s.query(`mutation { `+c.call+` { id } }`, c.headers...)
		require.Regexp(t, `^[A-Z]+_UNCONFIRMED$`, got.field("code"), c.call)
		require.Equal(t, c.retryable, strings.Contains(got.body, `"retryable":true`), c.call)
	}
}

func TestWorkspacesShareNeitherKeysNorOrders(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	s := d.serve()
	acme, globex := s.as(d.token("acme")), s.as(d.token("globex"))
	document := orderCreate("k", "TEST_SUCCEEDS")
	first := acme.query(document)

	require.Equal(t, "UNSEEN", globex.state("k"))
	require.Equal(t, "NOT_FOUND", globex.query(fmt.Sprintf(`mutation { orderCancel(id: %q) { id } }`, first.field("id"))).field("code"))
	require.NotEqual(t, first.field("id"), globex.query(document).field("id"))
	require.Equal(t, 1, globex.orderCount())
	requireReplay(t, first, s.as(d.token("Acme")).query(document))
}

func TestSIGTERMLetsRunningCallsFinish(t *testing.T) {
	t.Parallel()
	t.Run("POST", func(t *testing.T) {
		t.Parallel()
		d := deploy(t)
		s, document := d.serve(), orderCreate("k", "TEST_SLOW")
		running := s.inBackground(t.Context(), document)
		d.awaitLedger("transfers", 1)
		s.Signal(syscall.SIGTERM)
		require.Zero(t, s.Wait(), s.Output())
		requireReplay(t, <-running, d.serve().query(document))
	})
	t.Run("WebSocket", func(t *testing.T) {
		t.Parallel()
		d := deploy(t)
		s := d.serve()
		socket := s.dial(`{"Authorization": "Bearer ` + s.token + `"}`)
		require.Contains(t, socket.next(), "connection_ack")
		socket.start(`mutation { orderUpsert(input: {externalId: "x", currencyCode: USD, grandTotal: 1, paymentMethod: TEST_SLOW}) { status } }`)
		d.awaitLedger("transfers", 1)
		s.Signal(syscall.SIGTERM)
		require.Contains(t, socket.next(), "PAID")
		require.Zero(t, s.Wait(), s.Output())
	})
}
