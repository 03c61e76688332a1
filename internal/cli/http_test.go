package cli_test

import (
	"crypto/sha256"
	"fmt"
	"mime/multipart"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/99designs/gqlgen/graphql/introspection"
	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/database"
)

type socket struct {
	t    *testing.T
	conn *websocket.Conn
}

func (s *server) dial(initPayload string) socket {
	//nolint:bodyclose // Dial closes it.
	conn, _, err := websocket.Dial(s.t.Context(), "ws://"+s.link.Host+"/query", &websocket.DialOptions{Subprotocols: []string{"graphql-transport-ws"}})
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = conn.CloseNow() })
	socket := socket{s.t, conn}
	socket.write(`{"type": "connection_init", "payload": ` + initPayload + `}`)
	return socket
}

func (s socket) write(message string) {
	require.NoError(s.t, s.conn.Write(s.t.Context(), websocket.MessageText, []byte(message)))
}

func (s socket) start(document string) {
	s.write(`{"type": "subscribe", "id": "1", "payload": ` + request(document) + `}`)
}

// next returns the next message, or why there is none.
func (s socket) next() string {
	_, message, err := s.conn.Read(s.t.Context())
	if err != nil {
		return err.Error()
	}
	return string(message)
}

func TestEveryTransportGetsTheSameOrder(t *testing.T) {
	t.Parallel()
	s := deploy(t).serve()
	document := orderCreate("k", "TEST_SUCCEEDS")
	id := s.query(document).field("id")
	require.Regexp(t, "^order_", id)

	assert.Contains(t, s.query(document, "Accept", "text/event-stream").body, id)
	assert.Contains(t, s.query(document, "Upgrade", "h2c").body, id)
	assert.Contains(t, s.do(http.MethodGet, "/query?query="+url.QueryEscape("{orders{nodes{id}}}"), "").body, id)

	var body strings.Builder
	form := multipart.NewWriter(&body)
	require.NoError(t, form.WriteField("operations", request(document)))
	require.NoError(t, form.WriteField("map", "{}"))
	require.NoError(t, form.Close())
	assert.Contains(t, s.do(http.MethodPost, "/query", body.String(), "Content-Type", form.FormDataContentType()).body, id)

	persisted := fmt.Sprintf(`"extensions": {"persistedQuery": {"version": 1, "sha256Hash": "%x"}}}`, sha256.Sum256([]byte(document)))
	assert.Equal(t, "PERSISTED_QUERY_NOT_FOUND", s.do(http.MethodPost, "/query", "{"+persisted).field("code"))
	s.do(http.MethodPost, "/query", strings.TrimSuffix(request(document), "}")+","+persisted)
	assert.Contains(t, s.do(http.MethodPost, "/query", "{"+persisted).body, id)

	socket := s.dial(`{"credentialToken": "` + s.token + `"}`)
	require.Contains(t, socket.next(), "connection_ack")
	socket.start(document)
	assert.Contains(t, socket.next(), id)
	assert.Equal(t, 1, s.orderCount())
}

func TestOnlyAKnownTokenIsServed(t *testing.T) {
	t.Parallel()
	s := deploy(t).serve()
	const document = "{ __typename }"
	assert.Equal(t, http.StatusOK, s.query(document, "Authorization", "bearer  "+s.token).status)
	assert.Equal(t, http.StatusOK, s.as("").query(document, "credentialToken", s.token).status)
	assert.Equal(t, http.StatusOK, s.as("").do(http.MethodGet, "/healthz", "").status)
	for _, token := range []string{"", "gqlonce_unknown"} {
		refused := s.as(token).query(document)
		assert.Equal(t, http.StatusUnauthorized, refused.status)
		assert.Equal(t, "UNAUTHENTICATED", refused.field("code"))
		assert.NotContains(t, s.dial(`{"Authorization": "Bearer `+token+`"}`).next(), "connection_ack")
	}
	assert.NotContains(t, s.as("").query(document, "Upgrade", "websocket").body, "Query")
}

func TestAmountsAndCodesAreReadAsPeopleSendThem(t *testing.T) {
	t.Parallel()
	s := deploy(t).serve()
	for input, want := range map[string]string{
		`currencyCode: USD, grandTotal: 19.9`:                    `"19.90"`,
		`currencyCode: " usd", grandTotal: " 20 "`:               `"20.00"`,
		`currencyCode: jpy, grandTotal: 1e3`:                     `"1000"`,
		`currencyCode: KWD, grandTotal: 99999999999.999`:         `"99999999999.999"`,
		`currencyCode: USD, grandTotal: "1,50"`:                  "no comma",
		`currencyCode: USD, grandTotal: true`:                    "a string or a number",
		`currencyCode: USD, grandTotal: 1.000000000000000000001`: "USD has 2 decimal places",
		`currencyCode: USD, grandTotal: 1e999`:                   "must be below",
		`currencyCode: USD, grandTotal: 99999999999999999999`:    "must be below",
		`currencyCode: USD, grandTotal: "1e999999999"`:           "must be below",
	} {
		assert.Contains(t, s.query(`mutation { orderCreate(input: {`+input+`}) { grandTotal } }`).body, want, input)
	}
	assert.Equal(t, "PAYMENT_FAILED", s.do(http.MethodPost, "/query", `{
		"query": "mutation($in: OrderCreateInput!) { orderCreate(input: $in) { status } }",
		"variables": {"in": {"currencyCode": "eur", "grandTotal": 0.1, "paymentMethod": "test_declines"}}}`).field("status"))
	assert.Equal(t, "BAD_USER_INPUT", s.query(`{ orders(createdSince: "yesterday") { nodes { id } } }`).field("code"))
}

func TestAmountWithMoreDecimalsThanItsCurrencyMovesNoMoney(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	s := d.serve()
	paid := s.query(`mutation { orderCreate(input: {currencyCode: EUR, grandTotal: 2000.00}) { id } }`).field("id")
	for _, c := range []struct{ field, inputType, input, amount, cause string }{
		{"orderCreate", "OrderCreateInput", `currencyCode: CLP, grandTotal`, "15.000", "is 15.000, but CLP has 0"},
		{"orderCreate", "OrderCreateInput", `currencyCode: EUR, grandTotal`, "1.250", "is 1.250, but EUR has 2"},
		{"orderRefundCreate", "OrderRefundCreateInput", `orderId: "` + paid + `", amount`, "1.000", "is 1.000, but EUR has 2"},
		{"walletTopUp", "WalletTopUpInput", `amount`, "25.000", "is 25.000, but USD has 2"},
	} {
		input := func(amount string) string { return "{" + c.input + ": " + amount + "}" }
		for _, form := range []struct{ declared, input, variables string }{
			{"", input(`"` + c.amount + `"`), "{}"},
			{"", input(c.amount), "{}"},
			{"($a: Decimal!)", input("$a"), `{"a": ` + c.amount + `}`},
			{"($a: Decimal! = " + c.amount + ")", input("$a"), "{}"},
			{"($in: " + c.inputType + "! = " + input(c.amount) + ")", "$in", "{}"},
		} {
			document := fmt.Sprintf(`mutation%s { alias: %s(idempotencyKey: "k", input: %s) { id } }`, form.declared, c.field, form.input)
			refused := s.do(http.MethodPost, "/query", fmt.Sprintf(`{"query": %q, "variables": %s}`, document, form.variables))
			assert.Contains(t, refused.field("message"), c.cause, document)
		}
	}
	require.Equal(t, 1, d.ledger("transfers"))
	require.Equal(t, "1.250", s.query(`mutation { orderCreate(idempotencyKey: "k", input: {currencyCode: KWD, grandTotal: 1.250}) { grandTotal } }`).field("grandTotal"))
}

func TestLimitsRefuseClearly(t *testing.T) {
	t.Parallel()
	s := deploy(t).serve()
	assert.Equal(t, http.StatusRequestEntityTooLarge, s.query("{ __typename }"+strings.Repeat(" ", 1<<20)).status)
	assert.Contains(t, s.query("{"+strings.Repeat("__typename ", 6000)+"}").body, "token limit")
	assert.Contains(t, s.query(`{ orders(first: 101) { nodes { id } } }`).body, "from 1 to 100")

	for _, root := range []struct{ document, on, leaf string }{
		{"{ orders { nodes { ...f0 } } }", "Order", "id"},
		{"{ __schema { types { ...f0 } } }", "__Type", "name"},
	} {
		var doubling strings.Builder
		for i := range 60 {
			fmt.Fprintf(&doubling, " fragment f%d on %s { ...f%d ...f%[3]d }", i, root.on, i+1)
		}
		fmt.Fprintf(&doubling, " fragment f60 on %s { %s }", root.on, root.leaf)
		assert.Contains(t, s.query(root.document+doubling.String()).body, "fragments written out")
	}

	const page = `orders(first: 100) { pageInfo { hasNextPage endCursor } nodes {
		id externalId status currencyCode grandTotal amountRefundable createdAt
		charges { id status amount paymentMethod createdAt }
		refunds { id orderId status amount note createdAt }
		shipments { id orderId serviceLevel trackingNumber createdAt } } }`
	assert.NotContains(t, s.query("{"+page+"}").body, "errors")
	assert.Equal(t, "COMPLEXITY_LIMIT_EXCEEDED", s.query("{ a:"+page+" b:"+page+"}").field("code"))
	assert.Contains(t, s.query(introspection.Query).body, `"name":"idempotencyKey"`)
}

func TestInternalErrorsAreLoggedAndMasked(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	s := d.serve()
	db, err := database.OpenSQLite(t.Context(), filepath.Join(d.dir, "shop.db"))
	require.NoError(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), "DROP TABLE payments")
	require.NoError(t, err)

	failed := s.query(orderCreate("secret-key", "TEST_SUCCEEDS"))
	assert.Equal(t, "INTERNAL_SERVER_ERROR", failed.field("code"))
	assert.NotContains(t, failed.body, "payments")
	assert.Regexp(t, `\{"level":"error".*no such table: payments`, s.Output())
	assert.NotContains(t, s.Output(), "secret-key")
	assert.Zero(t, d.ledger("transfers"))
}

func TestOnlyListedOriginsMayCall(t *testing.T) {
	t.Parallel()
	const origin = "https://shop.example.com"
	preflight := func(s *server, origin string) http.Header {
		return s.as("").do(http.MethodOptions, "/query", "", "Origin", origin, "Access-Control-Request-Method", "POST",
			"Access-Control-Request-Headers", "authorization,content-type,credentialtoken,idempotency-key").header
	}
	d := deploy(t)
	assert.Empty(t, preflight(d.serve(), origin).Get("Access-Control-Allow-Origin"))

	s := d.serve("--cors-origins", "http://localhost:3000, https://Shop.example.com/")
	assert.Equal(t, origin, preflight(s, origin).Get("Access-Control-Allow-Origin"))
	assert.Empty(t, preflight(s, "https://other.example.com").Get("Access-Control-Allow-Origin"))
	assert.Equal(t, "Idempotency-Replay, Retry-After", s.query("{ __typename }", "Origin", origin).header.Get("Access-Control-Expose-Headers"))
}

func TestStreamIsOnlyForAClientThatTakesNoJSON(t *testing.T) {
	t.Parallel()
	s := deploy(t).serve()
	for accept, streamed := range map[string]bool{
		"text/event-stream":                       true,
		"text/event-stream, application/json;q=0": true,
		"text/event-stream, */*;q=0.1":            false,
		"application/graphql-response+json, application/graphql+json, application/json, text/event-stream, multipart/mixed": false,
	} {
		answer := s.query(`{ __typename }`, "Accept", accept)
		assert.Contains(t, answer.body, "Query")
		assert.Equal(t, streamed, answer.header.Get("Content-Type") == "text/event-stream", accept)
	}
}
