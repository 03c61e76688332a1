package cli_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
)

// try runs a command line, whose words hold no spaces, and returns its output or its complaint.
func (d *deployment) try(stdin, line string) (string, error) {
	cmd, stderr := d.command(strings.Fields(line)...), new(bytes.Buffer)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, stderr)
	}
	return string(out), err
}

func (d *deployment) run(stdin, line string) string {
	d.t.Helper()
	out, err := d.try(stdin, line)
	require.NoError(d.t, err)
	return out
}

// addSMSSource gives a workspace a source of its own name, which deliver signs for.
func (d *deployment) addSMSSource(workspace, flags string) {
	d.t.Helper()
	d.run("secret\n", "source add "+workspace+" --workspace "+workspace+" --provider hmac --header X-Signature --id-path id "+
		"--from-path from --to-path to --text-path text "+flags)
}

func (s *server) deliver(source, secret, body string) int {
	return s.do(http.MethodPost, "/inbound/"+source, body, "X-Signature", hex.EncodeToString(mac(sha256.New, secret, body))).status
}

func mac(algorithm func() hash.Hash, secret, text string) []byte {
	h := hmac.New(algorithm, []byte(secret))
	h.Write([]byte(text))
	return h.Sum(nil)
}

func vonageToken(secret, body string) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"iat":%d,"payload_hash":"%x"}`, time.Now().Unix(), sha256.Sum256([]byte(body)))
	signed := encode([]byte(`{"alg":"HS256"}`)) + "." + encode(claims)
	return "Bearer " + signed + "." + encode(mac(sha256.New, secret, signed))
}

func TestEveryProviderIsServedAsSoonAsItIsAdded(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	s := d.serve()
	require.Equal(t, http.StatusNotFound, s.do(http.MethodPost, "/inbound/stripe", "{}").status)

	const secret, body, sid = "c2VjcmV0", `{"id":"evt_1"}`, "SM0123456789abcdef0123456789abcdef"
	now, b64, form := fmt.Sprint(time.Now().Unix()), base64.StdEncoding.EncodeToString, "application/x-www-form-urlencoded"
	vonage := "&messageId=v1&msisdn=14155550123&text=hi&timestamp=" + now + "&to=12345"
	hub := fmt.Sprintf("sha256=%x", mac(sha256.New, secret, body))
	for name, c := range map[string]struct {
		flags, body string
		headers     []string
	}{
		"standard":        {"", body, []string{"webhook-id", "m1", "webhook-timestamp", now, "webhook-signature", "v1," + b64(mac(sha256.New, "secret", "m1."+now+"."+body))}},
		"stripe":          {"", body, []string{"Stripe-Signature", fmt.Sprintf("t=%s,v1=%x", now, mac(sha256.New, secret, now+"."+body))}},
		"shopify":         {"", body, []string{"X-Shopify-Webhook-Id", "w1", "X-Shopify-Hmac-Sha256", b64(mac(sha256.New, secret, body))}},
		"vonage":          {"--method sha256", fmt.Sprintf("sig=%x%s", mac(sha256.New, secret, vonage), vonage), []string{"Content-Type", form}},
		"github":          {"", body, []string{"X-GitHub-Delivery", "d1", "X-GitHub-Event", "push", "X-Hub-Signature-256", hub}},
		"whatsapp":        {"--verify-token sesame", body, []string{"X-Hub-Signature-256", hub}},
		"vonage-messages": {"", body, []string{"Authorization", vonageToken(secret, body)}},
		"svix":            {"", body, []string{"svix-id", "m1", "svix-timestamp", now, "svix-signature", "v1," + b64(mac(sha256.New, "secret", "m1."+now+"."+body))}},
		"hmac": {"--header X-Hub --algorithm sha1 --encoding base64 --prefix sha1= --id-path id", body,
			[]string{"X-Hub", "sha1=" + b64(mac(sha1.New, secret, body))}},
		"Twilio": {"", "MessageSid=" + sid, []string{"Content-Type", form,
			"X-Twilio-Signature", b64(mac(sha1.New, secret, "https://example.com/shop/inbound/TwilioMessageSid"+sid))}},
	} {
		printed := d.run("\ufeff"+secret+"\r\n", "source add "+name+" --workspace Sandbox --public-url https://example.com/shop/ --provider "+name+" "+c.flags)
		want := "https://example.com/shop/inbound/" + strings.ToLower(name)
		if name == "Twilio" {
			want += "#rc=5&rp=all"
		}
		assert.Equal(t, want+"\n", printed)
		answer := s.do(http.MethodPost, "/inbound/"+name, c.body, c.headers...)
		require.Equal(t, http.StatusOK, answer.status, "%s: %s", name, answer.body)
	}
	d.awaitInbox("sandbox", 10, "")
	assert.Equal(t, "42", s.do(http.MethodGet, "/inbound/whatsapp?hub.mode=subscribe&hub.challenge=42&hub.verify_token=sesame", "").body)
	listed := d.run("", "source list --workspace sandbox --json")
	assert.Equal(t, 10, strings.Count(listed, "\n"))
	assert.NotContains(t, listed, secret)
	assert.NotContains(t, listed, "sesame")
}

func TestSourceTakesBatchesAndSeveralIDFieldsAndExportsWhatDiffers(t *testing.T) {
	t.Parallel()
	d := deploy(t, "INBOUND_MAX_BYTES=200")
	s := d.serve()
	const add = " --workspace sandbox --provider hmac --header X-Signature "
	d.run("secret", "source add batch"+add+"--id-path events.0.id --detail-path events.0.status")
	d.run("secret", "source add headed"+add+"--id-header X-Id --pass-header X-Type")
	d.run("secret", "source add mistyped"+add+"--id-path ID")

	require.Equal(t, http.StatusOK, s.deliver("batch", "secret", `{"events":[{"id":1,"status":"sent"}]}`))
	require.Equal(t, http.StatusOK, s.deliver("batch", "secret", `{"events":[{"id":1,"status":"sent","try":2},{"id":1,"status":"read"}]}`))
	require.Equal(t, http.StatusRequestEntityTooLarge, s.deliver("batch", "secret", strings.Repeat(" ", 201)))
	for range 2 {
		signature := hex.EncodeToString(mac(sha256.New, "secret", "{}"))
		require.Equal(t, http.StatusOK, s.do(http.MethodPost, "/inbound/headed", "{}", "X-Signature", signature, "X-Id", "h1", "X-Type", "paid").status)
		require.Equal(t, http.StatusOK, s.deliver("mistyped", "secret", `{"id":1}`))
	}

	inbox := d.awaitInbox("sandbox", 4, "")
	for _, want := range []string{`"eventId":"1:sent"`, `"eventId":"1:read"`, `"eventId":"h1:`, `"X-Type":"paid"`, `"eventId":"gqlonce-body-`} {
		assert.Contains(t, inbox, want)
	}
	assert.Equal(t, 1, strings.Count(d.await("twins list --workspace sandbox --json", 3, ""), `"differs":true`))
	assert.Equal(t, 1, strings.Count(d.run("", "twins list --workspace sandbox"), "body differs"))
	assert.Contains(t, s.Output(), "inbound id was not found")
}

func TestMessagesOnOtherChannelsAreBilledAndTheirStatusesAreNot(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	s := d.serve()
	d.run("secret", "source add meta --workspace sandbox --provider whatsapp --verify-token sesame")
	d.run("secret", "source add vonage --workspace sandbox --provider vonage-messages")
	batch := `{"entry":[{"changes":[{"value":{"messages":[{"id":"a"},{"id":"b"}],"statuses":[{"id":"c","status":"read"}]}}]}]}`
	s.do(http.MethodPost, "/inbound/meta", batch, "X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac(sha256.New, "secret", batch)))
	for _, body := range []string{`{"message_uuid":"d","channel":"viber_service"}`, `{"message_uuid":"e","status":"read"}`} {
		s.do(http.MethodPost, "/inbound/vonage", body, "Authorization", vonageToken("secret", body))
	}
	d.awaitInbox("sandbox", 5, "")
	require.JSONEq(t, `{"data": {"wallet": {"debitCount": 3}}}`, s.query(`{ wallet { debitCount } }`).body)
}

func TestSecretsRotateWithoutARestart(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	s := d.serve()
	d.addSMSSource("sandbox", "")
	statuses := func() []int { return []int{s.deliver("sandbox", "secret", "{}"), s.deliver("sandbox", "newer", "{}")} }
	require.Equal(t, []int{200, 401}, statuses())

	d.run("newer\n", "source rotate sandbox")
	d.run("newer\n", "source rotate sandbox")
	_, err := d.try("third", "source rotate sandbox")
	require.ErrorContains(t, err, "retire the old one first")
	require.Equal(t, []int{200, 200}, statuses())
	d.run("", "source retire sandbox")
	require.Equal(t, []int{401, 200}, statuses())
	d.addSMSSource("sandbox", "--replace")
	require.Equal(t, []int{200, 401}, statuses())
	d.run("", "source remove sandbox")
	require.Equal(t, []int{404, 404}, statuses())

	d.token("other")
	_, err = d.try("secret", "source add sandbox --workspace other --provider stripe --replace")
	require.ErrorContains(t, err, "was another workspace's source")
	d.addSMSSource("sandbox", "")
	require.Equal(t, []int{200, 401}, statuses())
}

func TestWrongSourceIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	d.token("a")
	d.token("b")
	d.run("", "workspace create unpaid --no-sandbox")
	d.addSMSSource("a", "")
	for _, c := range []struct{ secret, line, want string }{
		{"\n", "x --workspace a --provider stripe", "standard input is empty"},
		{"hunter2\nmore", "x --workspace a --provider stripe", "one line"},
		{"hunter2!", "x --workspace a --provider standard", "base64"},
		{"hunter2", "x --workspace nobody --provider stripe", "workspace create"},
		{"hunter2", "x --workspace unpaid --provider stripe", "walletTopUp"},
		{"hunter2", "x/y --workspace a --provider stripe", "letters, digits"},
		{"hunter2", "x --workspace a --provider zonos", "shopify or hmac"},
		{"hunter2", "x --workspace a --provider whatsapp", "--verify-token"},
		{"hunter2", "x --workspace a --provider github --pass-header X", "only the provider hmac"},
		{"hunter2", "x --workspace a --provider hmac", "Header"},
		{"hunter2", "x --workspace a --provider stripe --id-path id", "only the provider hmac"},
		{"hunter2", "x --workspace a --provider twilio --public-url example.com", "PUBLIC_URL"},
		{"hunter2", "A --workspace a --provider stripe", "--replace"},
		{"hunter2", "a --workspace b --provider stripe --replace", "exists"},
	} {
		_, err := d.try(c.secret, "source add "+c.line)
		require.ErrorContains(t, err, c.want, c.line)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestOnlyASourceThatOptedInOutlastsTheRecordStore(t *testing.T) {
	t.Parallel()
	redis := testserver.Redis(t)
	d := deploy(t, "REDIS_URL="+redis.URL())
	s := d.serve()
	d.token("open")
	d.addSMSSource("open", "--fail-open")
	d.addSMSSource("sandbox", "")
	redis.Kill()

	require.Equal(t, http.StatusServiceUnavailable, s.deliver("sandbox", "secret", `{"id":1}`))
	require.Equal(t, http.StatusOK, s.deliver("open", "secret", `{"id":1}`))
	d.awaitInbox("open", 1, "")
}

func TestOnlyMessagesAreBilled(t *testing.T) {
	t.Parallel()
	d := deploy(t, "PUBLIC_URL=https://example.com")
	s := d.serve()
	d.addSMSSource("sandbox", "")
	d.run("secret", "source add generic --workspace sandbox --provider hmac --header X-Signature --id-path id")
	d.run("secret", "source add stripe --workspace sandbox --provider stripe")
	d.run("secret", "source add twilio --workspace sandbox --provider twilio")

	const sid, paid = "SM0123456789abcdef0123456789abcdef", `{"id":"evt_1","type":"charge.succeeded"}`
	now := fmt.Sprint(time.Now().Unix())
	s.do(http.MethodPost, "/inbound/stripe", paid, "Stripe-Signature", fmt.Sprintf("t=%s,v1=%x", now, mac(sha256.New, "secret", now+"."+paid)))
	signature := mac(sha1.New, "secret", "https://example.com/inbound/twilioMessageSid"+sid+"MessageStatusdelivered")
	s.do(http.MethodPost, "/inbound/twilio", "MessageSid="+sid+"&MessageStatus=delivered",
		"Content-Type", "application/x-www-form-urlencoded", "X-Twilio-Signature", base64.StdEncoding.EncodeToString(signature))
	s.deliver("sandbox", "secret", `{"id": "status-1", "status": "delivered"}`)
	s.deliver("generic", "secret", "\xff")
	d.awaitInbox("sandbox", 4, `"debit":"0.00"`)

	s.text("sandbox", 1, anyNumber, "hello")
	s.deliver("generic", "secret", `{"id": "message-1", "text": "YES"}`)
	d.awaitInbox("sandbox", 2, `"debit":"0.01"`)
	require.JSONEq(t, `{"data": {"wallet": {"balance": "19.98", "debitCount": 2}}}`, s.query(`{ wallet { balance debitCount } }`).body)
}
