package cli_test

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/internal/database"
	"github.com/gqlonce/gqlonce/internal/storage"
	assembly "github.com/gqlonce/gqlonce/internal/storefront/server"
	"github.com/gqlonce/gqlonce/internal/storefront/shop"
	"github.com/gqlonce/gqlonce/internal/storefront/shop/sandbox"
	"github.com/gqlonce/gqlonce/internal/testserver"
)

// await waits until exactly n of a command's lines hold text, and returns its output.
func (d *deployment) await(line string, n int, text string) (out string) {
	d.t.Helper()
	require.EventuallyWithT(d.t, func(t *assert.CollectT) {
		var err error
		out, err = d.try("", line)
		require.NoError(t, err)
		found := 0
		for line := range strings.Lines(out) {
			if strings.Contains(line, text) {
				found++
			}
		}
		require.Equal(t, n, found, out)
	}, patience, 50*time.Millisecond)
	return out
}

func (d *deployment) awaitInbox(workspace string, n int, text string) string {
	d.t.Helper()
	return d.await("inbox list --json --workspace "+workspace, n, text)
}

func (s *server) text(source string, id int, from, text string) {
	s.t.Helper()
	body, err := json.Marshal(map[string]string{"id": fmt.Sprint(id), "from": from, "to": "12345", "text": text})
	require.NoError(s.t, err)
	require.Equal(s.t, http.StatusOK, s.deliver(source, "secret", string(body)))
}

func (s *server) replyToYes() {
	require.Equal(s.t, "Thanks", s.query(`mutation { keywordUpsert(input: {keyword: "YES", reply: "Thanks"}) { reply } }`).field("reply"))
}

// forwardTo gives the workspace a webhook that handler serves, and returns its secret.
func (s *server) forwardTo(handler http.HandlerFunc) string {
	hook := httptest.NewServer(handler)
	s.t.Cleanup(hook.Close)
	secret := s.query(fmt.Sprintf(`mutation { webhookCreate(input: {url: %q}) { secret } }`, hook.URL)).field("secret")
	require.Regexp(s.t, "^whsec_", secret)
	return secret
}

func TestMessageIsAnsweredAndForwardedOnce(t *testing.T) {
	t.Parallel()
	for name, url := range map[string]func(testing.TB) string{"SQLite": func(testing.TB) string { return "" }, "PostgreSQL": testserver.Postgres} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := deploy(t, "WEBHOOK_ALLOW_PRIVATE=true", "DATABASE_URL="+url(t))
			s := d.serve()
			require.Regexp(t, "Queue +"+name, s.Output())
			d.addSMSSource("sandbox", "")
			s.replyToYes()
			calls := make(chan reply, 10)
			var count atomic.Int32
			key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(s.forwardTo(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				calls <- reply{header: r.Header, body: string(body)}
				if count.Add(1) == 1 {
					w.WriteHeader(http.StatusBadGateway)
				}
			}), "whsec_"))
			require.NoError(t, err)

			s.text("sandbox", 1, sandbox.FailsAfterSending, " yes! ")
			s.text("sandbox", 1, sandbox.FailsAfterSending, " yes! ")
			message := decode[shop.InboxEntry](t, d.awaitInbox("sandbox", 1, `"replyStatus":"SENT","forward":"DELIVERED"`))
			require.Len(t, calls, 2)
			for range 2 {
				call := <-calls
				signed := message.ID + "." + call.header.Get("webhook-timestamp") + "." + call.body
				require.Equal(t, "v1,"+base64.StdEncoding.EncodeToString(mac(sha256.New, string(key), signed)), call.header.Get("webhook-signature"))
				require.Equal(t, message.ID, call.header.Get("webhook-id"))
				require.Equal(t, message.Message, decode[struct{ Data shop.Message }](t, call.body).Data)
			}
			require.Equal(t, 1, strings.Count(s.do(http.MethodGet, "/v1/sms/messages", "").body, "Thanks"))
			require.JSONEq(t, `{"data": {"wallet": {"balance": "19.99", "flagged": false, "debits": {"nodes": [{"amount": "0.01", "eventId": "1"}]}}}}`,
				s.query(`{ wallet { balance flagged debits(first: 100) { nodes { amount eventId } } } }`).body)
			d.await("twins list --workspace sandbox", 1, "lock ")

			s.Signal(syscall.SIGTERM)
			require.Zero(t, s.Wait(), s.Output())
		})
	}
}

func TestSilentWebhooksHoldUpNothingElse(t *testing.T) {
	t.Parallel()
	const tenants, each = 3, 20
	d := deploy(t, "WEBHOOK_ALLOW_PRIVATE=true")
	s := d.serve()
	d.addSMSSource("sandbox", "")
	s.forwardTo(func(http.ResponseWriter, *http.Request) {})
	for i := range tenants {
		name := fmt.Sprint("silent", i)
		silent := s.as(d.token(name))
		d.addSMSSource(name, "")
		silent.replyToYes()
		silent.forwardTo(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
		for id := range each {
			s.text(name, id, "+14155550123", "yes")
		}
	}
	s.text("sandbox", 1, "+14155550123", "hello")

	d.awaitInbox("sandbox", 1, `"forward":"DELIVERED"`)
	for i := range tenants {
		// A forward is noted as failed only once it has timed out, and most have not even had their turn.
		out := d.awaitInbox(fmt.Sprint("silent", i), each, `"replyStatus":"SENT","forward":"PENDING"`)
		require.Less(t, strings.Count(out, "forwardFailure"), each)
	}
	require.Equal(t, tenants*each, d.ledger("sms"))
}

func TestWebhookStaysOffPrivateAddressesByDefault(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	s := d.serve("--webhook-allow-private", "--no-worker")
	require.Contains(t, s.Output(), "gqlonce worker")
	d.addSMSSource("sandbox", "")
	var calls atomic.Int32
	s.forwardTo(func(http.ResponseWriter, *http.Request) { calls.Add(1) })
	s.text("sandbox", 1, "+14155550123", "hello")

	strict := d.serve()
	d.awaitInbox("sandbox", 1, "the address is private")
	require.Zero(t, calls.Load())
	webhook := strict.query(`{ webhook { id url } }`)
	require.Contains(t, strict.query(fmt.Sprintf(`mutation { webhookUpdate(input: {id: %q, url: %q}) { id } }`,
		webhook.field("id"), webhook.field("url"))).field("message"), "WEBHOOK_ALLOW_PRIVATE")
	strict.query(fmt.Sprintf(`mutation { webhookDelete(id: %q) }`, webhook.field("id")))
	require.JSONEq(t, `{"data": {"webhook": null}}`, strict.query(`{ webhook { id } }`).body)
}

func TestReplyToAShortCodeIsNotRetried(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	s := d.serve()
	d.addSMSSource("sandbox", "")
	s.replyToYes()
	s.text("sandbox", 1, "54321", "yes")
	require.Eventually(t, func() bool { return strings.Contains(s.Output(), "auto-reply given up") }, patience, 10*time.Millisecond)
	s.Signal(syscall.SIGTERM)
	require.Zero(t, s.Wait())
	require.NotContains(t, s.Output(), "will be retried")
	require.Zero(t, d.ledger("sms"))
}

func TestSendersTextCannotDriveATerminal(t *testing.T) {
	t.Parallel()
	const text = "<b>é🙂\x1b[2J\u009b31m\u202e\x7f\r\nnext\U000e0041"
	d := deploy(t)
	s := d.serve()
	d.addSMSSource("sandbox", "")
	s.text("sandbox", 1, "\x1b]0;title\a", text)
	exported := d.awaitInbox("sandbox", 1, "<b>é🙂")
	require.Equal(t, text, decode[shop.InboxEntry](t, exported).SMS.Text)

	require.Equal(t, http.StatusOK, s.deliver("sandbox", "secret", "\xff\x00\x1b"))
	require.Contains(t, d.awaitInbox("sandbox", 1, `"unreadable"`), `"bodyBase64":"/wAb"`)
	for _, out := range []string{exported, d.await("inbox list --workspace sandbox", 2, "")} {
		require.Regexp(t, `^([ -~é🙂]+\n)+$`, out)
	}
}

func TestDeadLettersAreListedAndRedriven(t *testing.T) {
	t.Parallel()
	d := deploy(t, "WEBHOOK_ALLOW_PRIVATE=true")
	s := d.serve()
	d.addSMSSource("sandbox", "")
	var mended atomic.Bool
	s.forwardTo(func(w http.ResponseWriter, _ *http.Request) {
		if !mended.Load() {
			w.WriteHeader(http.StatusGone)
		}
	})
	s.text("sandbox", 1, "+14155550123", "hello")
	d.awaitInbox("sandbox", 1, "status 410")
	db, err := database.OpenSQLite(t.Context(), filepath.Join(d.dir, "shop.db"))
	require.NoError(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), `UPDATE forwards SET attempts = $1, due_at = 0`, shop.MaxForwardAttempts-1)
	require.NoError(t, err)
	queue, err := assembly.Storage{Settings: storage.Settings{DataDir: d.dir}}.OpenQueue(t.Context())
	require.NoError(t, err)
	defer queue.Close()
	require.NoError(t, queue.Publish(t.Context(), inbound.Event{Tenant: "late", Source: "elsewhere", ID: "2"}))

	d.await("dead-letters list --json", 2, `"stage"`)
	require.Regexp(t, `^\S+  forward  sandbox  1  attempts=36  .*410\n$`, d.run("", "dead-letters list --workspace sandbox"))
	require.Contains(t, d.run("", "dead-letters redrive --event 3"), "0 from the queue, 0 to webhooks")

	mended.Store(true)
	_, err = db.ExecContext(t.Context(), `INSERT INTO workspaces (id, name) VALUES ('late', 'late'); INSERT INTO wallets VALUES ('late', TRUE, 0)`)
	require.NoError(t, err)
	require.Contains(t, d.run("", "dead-letters redrive --source elsewhere"), "1 from the queue, 0 to webhooks")
	require.Contains(t, d.run("", "dead-letters redrive"), "0 from the queue, 1 to webhooks")
	d.awaitInbox("late", 1, `"eventId":"2"`)
	d.awaitInbox("sandbox", 1, `"forward":"DELIVERED"`)
	require.Empty(t, d.run("", "dead-letters list"))
}

func TestTopUpNeedsAKeyAndIsCreditedOnce(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	s := d.serve()
	const document = `mutation { walletTopUp(input: {amount: 25.10, paymentMethod: TEST_FAILS_AFTER_CHARGING}) { status wallet { balance } } }`
	require.Equal(t, "IDEMPOTENCY_KEY_REQUIRED", s.query(document).field("code"))
	require.Equal(t, "PAYMENT_UNCONFIRMED", s.query(document, "Idempotency-Key", "k").field("code"))
	rerun := s.query(document, "Idempotency-Key", "k")
	require.Equal(t, "45.10", rerun.field("balance"))
	requireReplay(t, rerun, s.query(document, "Idempotency-Key", "k"))
	require.Equal(t, 1, d.ledger("transfers"))
}
