package cli_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
)

func (d *deployment) customerToken(workspace, customer string) string {
	out, err := d.command("workspace", "customer", workspace, customer).Output()
	require.NoError(d.t, err)
	return strings.TrimSpace(string(out))
}

func TestACustomerSeesOnlyTheirOwnOrdersAndKeys(t *testing.T) {
	t.Parallel()
	for name, env := range map[string]func(*testing.T) []string{
		"SQLite":     func(*testing.T) []string { return nil },
		"PostgreSQL": func(t *testing.T) []string { return []string{"DATABASE_URL=" + testserver.Postgres(t)} },
	} {
		t.Run(name, func(t *testing.T) {
			d := deploy(t, env(t)...)
			owner := d.serve().as(d.token("shop"))
			d.token("another shop")
			customer := owner.as(d.customerToken("shop", "user-1"))
			document := orderCreate("k", "TEST_DECLINES")

			for _, other := range []*server{owner, owner.as(d.customerToken("shop", "user-2")), owner.as(d.customerToken("another shop", "user-1"))} {
				id := other.query(document).field("id")
				require.Regexp(t, "^order_", id)
				assert.Equal(t, "UNSEEN", customer.state("k"))
				assert.JSONEq(t, `{"data": {"order": null}}`, customer.query(fmt.Sprintf(`{ order(id: %q) { id } }`, id)).body)
				assert.Equal(t, "BAD_USER_INPUT", customer.query(fmt.Sprintf(`{ orders(after: %q) { nodes { id } } }`, id)).field("code"))
				assert.Equal(t, "NOT_FOUND", customer.query(billingRetry(id)).field("code"))
			}
			require.Zero(t, customer.orderCount())

			first := customer.query(document)
			require.Empty(t, first.header.Get("Idempotency-Replay"), "the others' key is not the customer's")
			signedInAgain := owner.as(d.customerToken("shop", "user-1"))
			requireReplay(t, first, signedInAgain.query(document))
			require.Equal(t, "PAID", customer.query(billingRetry(first.field("id"))).field("status"))
			require.Equal(t, 1, customer.orderCount())
			require.Equal(t, 3, owner.orderCount())
		})
	}
}

func billingRetry(orderID string) string {
	return fmt.Sprintf(`mutation { orderBillingRetry(input: {orderId: %q}) { status } }`, orderID)
}

func TestACustomerCanDoNothingButPlacePayAndReadOrders(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	owner := d.serve().as(d.token("shop"))
	customer := owner.as(d.customerToken("shop", "user-1"))
	order := customer.query(orderCreate("k", "TEST_SUCCEEDS")).field("id")
	require.Regexp(t, "^order_", order)

	// ORDER is the customer's own, which is paid, so that only the token stands in the way.
	closed := map[string]string{
		"orderUpsert":             `mutation { %s(input: {externalId: "x", currencyCode: USD, grandTotal: 1}) { id } }`,
		"orderCancel":             `mutation { %s(id: ORDER) { id } }`,
		"orderRefundCreate":       `mutation { %s(idempotencyKey: "refund", input: {orderId: ORDER, amount: 1}) { id } }`,
		"orderRefundBillingRetry": `mutation { %s(input: {refundId: "x"}) { id } }`,
		"orderReceiptSend":        `mutation { %s(input: {orderId: ORDER, to: "buyer@example.com"}) { id } }`,
		"shipmentCreate":          `mutation { %s(input: {orderId: ORDER}) { id } }`,
		"smsSend":                 `mutation { %s(input: {to: "+14155550123", text: "x"}) { id } }`,
		"walletTopUp":             `mutation { %s(idempotencyKey: "top-up", input: {amount: 20}) { __typename } }`,
		"keywordUpsert":           `mutation { %s(input: {keyword: "x", reply: "x"}) { __typename } }`,
		"keywordDelete":           `mutation { %s(keyword: "x") { __typename } }`,
		"webhookCreate":           `mutation { %s(input: {url: "x"}) { __typename } }`,
		"webhookUpdate":           `mutation { %s(input: {id: "x", url: "x"}) { __typename } }`,
		"webhookDelete":           `mutation { %s(id: "x") }`,
		"orderByExternalId":       `{ %s(externalId: "x") { id } }`,
		"wallet":                  `{ %s { __typename } }`,
		"keywords":                `{ %s { __typename } }`,
		"webhook":                 `{ %s { __typename } }`,
	}
	open := []string{"orderCreate", "orderBillingRetry", "order", "orders", "idempotencyStatus"}
	require.ElementsMatch(t, rootFields(customer), slices.AppendSeq(open, maps.Keys(closed)), "each root field is in this test")

	socket := customer.dial(`{"Authorization": "Bearer ` + customer.token + `"}`)
	require.Contains(t, socket.next(), "connection_ack")
	for field, format := range closed {
		format = strings.ReplaceAll(format, "ORDER", `"`+order+`"`)
		document := fmt.Sprintf(format, field)
		assert.Equal(t, "FORBIDDEN", customer.query(document).field("code"), field)
		assert.Equal(t, "FORBIDDEN", customer.query(fmt.Sprintf(format, "order: "+field), "Accept", "text/event-stream").field("code"), field)
		socket.start(document)
		assert.Contains(t, socket.next(), "FORBIDDEN", field)
		require.Contains(t, socket.next(), "complete")
	}
	assert.Equal(t, "FORBIDDEN", customer.do(http.MethodGet, "/query?query="+url.QueryEscape(`{ ... on Query { wallet { __typename } } }`), "").field("code"))
	assert.Equal(t, "FORBIDDEN", customer.query(`mutation { orderCreate(input: {externalId: "x", currencyCode: USD, grandTotal: 1}) { id } }`).field("code"))

	message := smsBody(anyNumber, "x")
	require.Less(t, owner.sms("sms", message).status, http.StatusMultipleChoices)
	requireRESTError(t, customer.sms("sms", message), http.StatusForbidden, "FORBIDDEN", false)
	requireRESTError(t, customer.do(http.MethodGet, smsPath, ""), http.StatusForbidden, "FORBIDDEN", false)

	for table, rows := range map[string]int{"transfers": 1, "sms": 1, "parcels": 0, "emails": 0} {
		assert.Equal(t, rows, d.ledger(table), table)
	}
}

func TestACustomersTokenOpensNoOperatorRoute(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	s := d.serve()
	customer := s.as(d.customerToken("sandbox", "user-1"))
	assert.Equal(t, http.StatusUnauthorized, customer.do(http.MethodGet, "/metrics", "").status)
	assert.Equal(t, http.StatusNotFound, customer.do(http.MethodPost, "/inbound/sandbox", "{}").status)
	assert.NotContains(t, customer.do(http.MethodGet, "/", "").body, s.token)
}

func rootFields(s *server) (names []string) {
	type root struct{ Fields []struct{ Name string } }
	type response struct {
		Data struct{ Schema map[string]root }
	}
	reply := s.query(`{ schema: __schema { queryType { ...F } mutationType { ...F } subscriptionType { ...F } } } fragment F on __Type { fields { name } }`)
	for _, root := range decode[response](s.t, reply.body).Data.Schema {
		for _, field := range root.Fields {
			names = append(names, field.Name)
		}
	}
	return names
}
