package cli_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/storefront/shop/sandbox"
)

const (
	smsPath   = "/v1/sms/messages"
	anyNumber = "+14155550123"
)

func smsBody(to, text string) string { return fmt.Sprintf(`{"to": %q, "text": %q}`, to, text) }

func (s *server) sms(key, body string) reply {
	return s.do(http.MethodPost, smsPath, body, "Idempotency-Key", key)
}

type smsPage struct {
	Data       []struct{ ID, To, Text, Status string }
	NextCursor *string `json:"next_cursor"`
}

func (s *server) smsPage(query string) smsPage {
	r := s.do(http.MethodGet, smsPath+query, "")
	require.Equal(s.t, http.StatusOK, r.status, r.body)
	return decode[smsPage](s.t, r.body)
}

func requireRESTError(t *testing.T, r reply, status int, cause string, retryable bool) {
	t.Helper()
	require.Equal(t, status, r.status, r.body)
	require.Contains(t, r.body, cause)
	shown := decode[map[string]map[string]any](t, r.body)["error"]
	for _, member := range []string{"type", "code", "name", "message"} {
		require.NotEmpty(t, shown[member], r.body)
	}
	require.Equal(t, retryable, shown["retryable"], r.body)
}

func TestRepeatedSMSIsReplayedAndAChangedOneRefused(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	s := d.serve()
	body := smsBody("+1 (415) 555-0123", "007 <b> é\n")

	first, second := s.sms("k", body), s.sms("k", body)
	require.Equal(t, http.StatusAccepted, first.status, first.body)
	require.Empty(t, first.header.Get("Idempotency-Replay"))
	require.Equal(t, first.status, second.status)
	require.Equal(t, first.body, second.body)
	require.Equal(t, "true", second.header.Get("Idempotency-Replay"))
	requireRESTError(t, s.sms("k", body+" "), http.StatusConflict, "E01005", false)
	require.Equal(t, []struct{ ID, To, Text, Status string }{{first.field("id"), anyNumber, "007 <b> é\n", "SENT"}}, s.smsPage("").Data)
	require.Equal(t, 1, d.ledger("sms"))

	for range 2 {
		require.Equal(t, http.StatusAccepted, s.do(http.MethodPost, smsPath, body).status)
	}
	require.Equal(t, 3, d.ledger("sms"), "calls without a key are separate messages")
}

func TestSMSThatFailedAfterSendingIsRerunAndSentOnce(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	s := d.serve()
	body := smsBody(sandbox.FailsAfterSending, "hello")

	requireRESTError(t, s.sms("rest", body), http.StatusBadGateway, "SMS_UNCONFIRMED", true)
	require.Equal(t, "PENDING", s.smsPage("").Data[0].Status)
	rerun := s.sms("rest", body)
	require.Equal(t, http.StatusAccepted, rerun.status, rerun.body)
	require.Empty(t, rerun.header.Get("Idempotency-Replay"))
	require.Len(t, s.smsPage("").Data, 1)
	require.Equal(t, 1, d.ledger("sms"))

	mutation := fmt.Sprintf(`mutation { smsSend(idempotencyKey: "graphql", input: {to: %q, text: "hello"}) { id status } }`, sandbox.FailsAfterSending)
	require.Equal(t, "SMS_UNCONFIRMED", s.query(mutation).field("code"))
	rerun = s.query(mutation)
	require.Equal(t, "SENT", rerun.field("status"))
	requireReplay(t, rerun, s.query(mutation))
	require.Equal(t, 2, d.ledger("sms"))

	requireRESTError(t, s.do(http.MethodPost, smsPath, body), http.StatusBadGateway, "SMS_UNCONFIRMED", false)
}

func TestSMSOutlivesItsCallersHangUp(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	s := d.serve()
	body := smsBody(sandbox.SlowNumber, "hello")

	ctx, hangUp := context.WithCancel(t.Context())
	go func() { _, _ = s.send(ctx, http.MethodPost, smsPath, body, "Idempotency-Key", "k") }()
	d.awaitLedger("sms", 1)
	hangUp()
	var retry reply
	require.Eventually(t, func() bool {
		retry = s.sms("k", body)
		return retry.field("code") != "E01004"
	}, patience, patience/1000)
	require.Equal(t, http.StatusAccepted, retry.status, retry.body)
	require.Equal(t, "true", retry.header.Get("Idempotency-Replay"))
	require.Equal(t, 1, d.ledger("sms"))
}

func TestRefusedSMSNamesItsCauseAndLeavesItsKeyFree(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	s := d.serve()
	for _, refusal := range []struct {
		body   string
		status int
		cause  string
	}{
		{"", 400, "JSON object"},
		{"to=%2B14155550123&text=hello", 400, "JSON object"},
		{`{"to": "+14155550123",}`, 400, "at byte 23"},
		{`{"to": 14155550123, "text": "hello"}`, 400, "to must be a JSON string"},
		{"{\"to\": \"+14155550123\", \"text\": \"caf\xe9\"}", 400, "UTF-8"},
		{smsBody("(415) 555-0123", "hello"), 422, "country code"},
		{smsBody("13812345678", "hello"), 422, "not a valid number"},
		{`{"to": "+14155550123"}`, 422, "text is missing"},
		{`{"to": "+14155550123", "text": "hello", "scheduled_at": "2030-01-01T09:00:00Z"}`, 400, `\"scheduled_at\" is not known`},
		{`{"idempotency_key": "k", "to": "+14155550123", "text": "hello"}`, 400, `\"idempotency_key\" is not known`},
		{`{"to": "+14155550123", "To": "+14155550124", "text": "hello"}`, 400, "to twice"},
		{`{"to": "+14155550123", "text": "cut short \ud83d"}`, 422, "U+FFFD"},
		{smsBody(anyNumber, strings.Repeat("a", 1601)), 422, "1600 characters"},
		{smsBody(anyNumber, strings.Repeat("a", 1<<20)), 413, "1 MiB"},
	} {
		requireRESTError(t, s.sms("k", refusal.body), refusal.status, refusal.cause, false)
	}
	body := smsBody(anyNumber, "hello")
	requireRESTError(t, s.as("wrong").sms("k", body), 401, "token", false)
	requireRESTError(t, s.as("").do(http.MethodPost, smsPath, body, "Upgrade", "websocket"), 401, "token", false)
	requireRESTError(t, s.do(http.MethodPut, smsPath, body), 405, "POST", false)
	requireRESTError(t, s.do(http.MethodPost, "/v1/sms", body), 404, smsPath, false)
	requireRESTError(t, s.do(http.MethodPost, smsPath+"?idempotency_key=k", body), 400, "query parameter", false)
	require.Zero(t, d.ledger("sms"))

	require.Equal(t, http.StatusAccepted, s.sms("k", "\ufeff"+body+"\r\n").status)
}

func TestSMSListIsPagedAndKeptToItsWorkspace(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	s := d.serve()
	other := s.as(d.token("other"))
	require.JSONEq(t, `{"data": [], "next_cursor": null}`, other.do(http.MethodGet, smsPath, "").body)

	var sent []string
	for _, key := range []string{"a", "b", "c", "d"} {
		sent = append(sent, s.sms(key, smsBody(anyNumber, "hello")).field("id"))
	}
	foreign := other.sms("a", smsBody(anyNumber, "hello")).field("id")
	require.Equal(t, 5, d.ledger("sms"))
	require.Len(t, other.smsPage("").Data, 1)

	first := s.smsPage("?limit=2")
	last := s.smsPage("?limit=2&starting_after=" + *first.NextCursor)
	require.Nil(t, last.NextCursor)
	var listed []string
	for _, message := range append(first.Data, last.Data...) {
		listed = append(listed, message.ID)
	}
	require.Equal(t, sent, listed)

	for query, cause := range map[string]string{"limit=0": "limit", "limit=1001": "limit", "limit=ten": "limit", "starting_after=" + foreign: "cursor"} {
		requireRESTError(t, s.do(http.MethodGet, smsPath+"?"+query, ""), 422, cause, false)
	}
}

func TestGarbledTextIsNotSentOnAnyTransport(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	s := d.serve()
	body := func(text string) string {
		return `{"query": "mutation($text: String!) { smsSend(idempotencyKey: \"k\", input: {to: \"+14155550123\", text: $text}) { text } }",
			"variables": {"text": "` + text + `"}}`
	}
	const windows1252 = "caf\xe9 \x80 5"
	refused := s.do(http.MethodPost, "/query", body(windows1252))
	require.Equal(t, http.StatusBadRequest, refused.status)
	require.Equal(t, "the body must be UTF-8", refused.field("message"))
	require.Contains(t, s.do(http.MethodPost, "/query", body(`\ud83d`)).field("message"), "U+FFFD")
	require.Contains(t, s.do(http.MethodPost, "/query", body("one")+body("two")).field("message"), "not valid JSON")

	socket := s.dial(`{"credentialToken": "` + s.token + `"}`)
	require.Contains(t, socket.next(), "connection_ack")
	socket.write(`{"type": "subscribe", "id": "1", "payload": ` + body(windows1252) + `}`)
	require.Contains(t, socket.next(), "U+FFFD")
	require.Zero(t, d.ledger("sms"))

	require.Equal(t, "café € 😀", s.do(http.MethodPost, "/query", "\ufeff"+body(`café € \ud83d\ude00`)).field("text"))
}

func TestInactiveWorkspaceSendsNothingUntilItIsToppedUp(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	s := d.serve().as(strings.TrimSpace(d.run("", "workspace create unpaid --no-sandbox")))
	body := smsBody(anyNumber, "hello")
	requireRESTError(t, s.sms("k", body), http.StatusForbidden, "walletTopUp", false)
	require.Equal(t, "FORBIDDEN", s.query(`mutation { smsSend(input: {to: "+14155550123", text: "hello"}) { id } }`).field("code"))
	require.Zero(t, d.ledger("sms"))

	require.Equal(t, "SUCCEEDED", s.query(`mutation { walletTopUp(idempotencyKey: "pay", input: {amount: 20}) { status } }`).field("status"))
	require.Equal(t, http.StatusAccepted, s.sms("k", body).status)
}
