package inbound_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/store/memstore"
)

var whatsApp = made(inbound.WhatsApp("token", liveSecret))

// Each signature was made for our own body and secret by the npm package that is named.
func TestSignaturesThatVendorsLibrariesMade(t *testing.T) {
	for library, test := range map[string]struct {
		sender  *inbound.Sender
		body    string
		headers []string
		id      string
	}{
		"svix 1.99.1": {made(inbound.StandardWebhooks(liveSecret)), `{"type":"user.created"}`, []string{
			"svix-id", "msg_1", "svix-timestamp", "1767225600", "svix-signature", "v1,8n5ADEeAlPhYMkHRy0Wa6pvZef0ia+o1+H9686cSQfI=",
		}, "msg_1"},
		"@octokit/webhooks-methods 6.0.0": {made(inbound.GitHub(liveSecret)), `{"action":"opened","title":"é"}`, []string{
			"X-GitHub-Delivery", "d-1", "X-GitHub-Event", "issues",
			"X-Hub-Signature-256", "sha256=1843d07abf7746292e8dedaa21df86d54428e8b07ca1ff81d8c6be1aab0b43ec",
		}, "d-1:issues:[0-9a-f]{32}"},
		"twilio 6.3.1": {twilioSender, twilioSMS(messageSid, "YES").Encode(), []string{
			"X-Twilio-Webhooks-Signature-Settings", "key=k,algorithm=HMAC_SHA256", "X-Twilio-Signature", "C0hfmg2mqEmIDDUpiBGzqBn5sTTVon3VcIrEp9JvlkE=",
		}, messageSid},
		"jsonwebtoken, as @vonage/jwt 1.14.0 verifies": {
			made(inbound.VonageMessages(liveSecret)), `{"channel":"sms","message_uuid":"u-1","from":"14155550123","to":"14155550199","text":"YES"}`,
			[]string{"Authorization", "Bearer eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.eyJpYXQiOjE3NjcyMjU2MDAsImp0aSI6ImotMSIsImlzcyI6IlZvbmFnZSIsInBheWxvYWRfaGFzaCI6" +
				"ImVlMzM2OGZkODYxYTcxMTdhYzljNGVhYjhiMTJlMDZjNDJkZmJmZGUwMjQ2MjEwOGEwYjcxZjJiY2Q4MTM3ODQiLCJhcGlfa2V5IjoiayJ9.-gmeWVM5oGIpLRbaTkOxtyi9GWTNbVMqqeTSeMLLFLg"}, "u-1",
		},
	} {
		t.Run(library, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				time.Sleep(time.Until(time.Unix(1767225600, 0)))
				r := newRig(t, memstore.New(), test.sender)
				assert.Equal(t, http.StatusUnauthorized, r.status(posted(test.body+"0", test.headers...)))
				assert.Regexp(t, "^"+test.id+"$", r.accept(posted(test.body, test.headers...))[0].ID)
			})
		})
	}
}

func TestGitHubRedeliveryIsADuplicateAndItsTypeIsPassedOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, memstore.New(), made(inbound.GitHub(liveSecret)))
		for range 2 {
			for id, body := range []string{`{"action":"opened"}`, `{"action":"opened"}`, "payload=%7B%7D"} {
				r.accept(fromHub(liveSecret, body, "X-GitHub-Delivery", fmt.Sprint(id), "X-GitHub-Event", "issues"))
			}
			time.Sleep(72 * time.Hour)
		}
		events := r.published()
		require.Len(t, events, 3)
		assert.Equal(t, map[string]string{"X-GitHub-Event": "issues", "X-GitHub-Delivery": "2"}, events[2].Headers)
		assert.Empty(t, events[2].Unreadable)
	})
}

func TestWhatsAppHandshakeNeedsTheVerifyToken(t *testing.T) {
	r := newRig(t, memstore.New(), whatsApp)
	w := r.answer(fetched("hub.mode=subscribe&hub.challenge=1158&hub.verify_token=token"))
	assert.Equal(t, []string{"200", "1158", "text/plain; charset=utf-8"}, []string{fmt.Sprint(w.Code), w.Body.String(), w.Header().Get("Content-Type")})
	for _, query := range []string{"hub.mode=subscribe&hub.challenge=1158&hub.verify_token=other", "hub.challenge=1158&hub.verify_token=token", ""} {
		w = r.answer(fetched(query))
		assert.Equal(t, http.StatusForbidden, w.Code)
		assert.NotContains(t, w.Body.String(), "1158")
	}
	assert.Empty(t, r.published())
}

func TestWhatsAppMessagesAndStatusesAreEventsForAllOfMetasRetries(t *testing.T) {
	const (
		first, second = `{"id":"wamid.A=","from":"1"}`, `{"id":"wamid.B=","from":"2"}`
		statuses      = `{"id":"wamid.C","status":"sent"},{"id":"wamid.C","status":"read"},{"id":"wamid.C","status":"read","recipient_participant_id":"5"}`
	)
	body := whatsAppBody(
		`"contacts":[{"wa_id":"1"},{"wa_id":"2"}],"messages":[`+first+`,`+second+`],"statuses":[`+statuses+`]`,
		`"messages":[{"id":"wamid.D"}]`,
	)
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, memstore.New(), whatsApp)
		r.accept(fromHub(liveSecret, whatsAppBody(`"messages":[`+first+`]`)), fromHub(liveSecret, body))
		time.Sleep(7 * 24 * time.Hour)
		bodies := map[string]string{}
		for _, event := range r.accept(fromHub(liveSecret, body)) {
			bodies[event.ID] = string(event.Body)
		}
		assert.ElementsMatch(t, []string{"wamid.A=", "wamid.B=", "wamid.C:sent", "wamid.C:read", "wamid.C:read:5", "wamid.D"}, idsOf(r.published()))
		assert.Equal(t, whatsAppBody(`"contacts":[{"wa_id":"2"}],"messages":[`+second+`],"statuses":[]`), bodies["wamid.B="])
		assert.Equal(t, whatsAppBody(`"contacts":[],"messages":[],"statuses":[{"id":"wamid.C","status":"sent"}]`), bodies["wamid.C:sent"])

		template := whatsAppBody(`"event":"APPROVED"`)
		assert.Len(t, r.accept(fromHub(liveSecret, template), fromHub(liveSecret, template)), 7)
		assert.NotContains(t, r.logged(), "not found")

		assert.Len(t, r.accept(fromHub(liveSecret, whatsAppBody(`"statuses":[{"id":"E","n":1},{"id":"E","n":2}]`))), 9, "a missing status merges nothing")
		assert.Contains(t, r.logged(), "statuses.0.status")
	})
}

func TestVonageMessagesAndTheirStatusesAreSeparateEvents(t *testing.T) {
	r := newRig(t, memstore.New(), made(inbound.VonageMessages(liveSecret)))
	for _, rest := range []string{`"u1","channel":"SMS","status":null,"text":"YES"`, `"u1","channel":"sms","status":"submitted"`, `"u1","status":"read"`, `"u2","channel":"viber_service","text":"YES"`} {
		body := `{"from":"14155550123","to":"14155550199","message_uuid":` + rest + `}`
		r.accept(fromVonageMessages(liveSecret, time.Now(), body), fromVonageMessages(liveSecret, time.Now(), body))
	}
	events := r.published()
	require.Equal(t, []string{"u1", "u1:submitted", "u1:read", "u2"}, idsOf(events))
	assert.Equal(t, &inbound.SMS{From: "+14155550123", To: "+14155550199", Text: "YES"}, events[0].SMS)
	assert.True(t, events[1].SMS == nil && events[3].SMS == nil)
}

func TestVonageTokenMustSignTheBody(t *testing.T) {
	r := newRig(t, memstore.New(), made(inbound.VonageMessages(liveSecret)))
	now, hash := time.Now().Unix(), sha256.Sum256([]byte(`{"message_uuid":"a"}`))
	valid := bearer(liveSecret, fmt.Sprintf(`{"iat":%d,"payload_hash":"%x"}`, now, hash))
	for token, cause := range map[string]string{
		bearer(liveSecret, fmt.Sprintf(`{"iat":%d}`, now)):                                   "no payload_hash",
		bearer(liveSecret, fmt.Sprintf(`{"payload_hash":"%x"}`, hash)):                       "timestamp",
		bearer(liveSecret, fmt.Sprintf(`{"iat":%d,"exp":1,"payload_hash":"%x"}`, now, hash)): "timestamp",
		"Bearer eyJhbGciOiJub25lIn0." + strings.Split(valid, ".")[1] + ".":                   "does not match",
	} {
		w := r.answer(posted(`{"message_uuid":"a"}`, "Authorization", token))
		assert.Equal(t, http.StatusUnauthorized, w.Code)
		assert.Contains(t, w.Body.String(), cause)
	}
	assert.Len(t, r.accept(posted("{\n  \"message_uuid\": \"a\"\n}", "Authorization", valid)), 1)
}

func TestVonageBodyWithNoIDIsADuplicateInAnyLayoutThatItsTokenSigns(t *testing.T) {
	r := newRig(t, memstore.New(), made(inbound.VonageMessages(liveSecret)))
	first := fromVonageMessages(liveSecret, time.Now(), `{"text":"YES"}`)
	assert.Len(t, r.accept(first, posted(`{ "text":"YES"}`, "Authorization", first.Header.Get("Authorization"))), 1)
}

func TestApplicationsOwnSender(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	r := newRig(t, memstore.New(), made(inbound.NewSender(func(r *http.Request, body []byte) (items []inbound.Item, err error) {
		if signature, _ := hex.DecodeString(r.Header.Get("Signature")); !ed25519.Verify(public, body, signature) {
			return []inbound.Item{{ID: []string{"forged"}}}, errors.New("the signature is wrong")
		}
		if err := json.Unmarshal(body, &items); err != nil {
			panic(string(body))
		}
		return items, nil
	})))
	signed := func(body string) *http.Request {
		return posted(body, "Signature", hex.EncodeToString(ed25519.Sign(private, []byte(body))))
	}

	const batch = `[{"ID":["m1","sent"],"Body":"aGk="},{"ID":["m1","read"]},{}]`
	assert.Equal(t, http.StatusUnauthorized, r.status(posted(batch)))
	assert.Empty(t, r.accept(signed(`[]`)))
	ids := idsOf(r.accept(signed(batch), signed(batch)))
	assert.Len(t, ids, 3)
	assert.Subset(t, ids, []string{"m1:sent", "m1:read"})

	event := r.accept(signed(`[{"ID":["m2"],"Body":"aGk=","Headers":{"Type":"a\u0000"},"SMS":{"from":"14155550123","to":"72345","text":"hi"}}]`))[3]
	assert.Equal(t, inbound.Event{
		Source: t.Name(), ID: "m2", Tenant: "acme", ReceivedAt: event.ReceivedAt, Body: []byte("hi"),
		Headers: map[string]string{"Type": "a\uFFFD"}, SMS: &inbound.SMS{From: "+14155550123", To: "72345", Text: "hi"},
	}, event)

	w := r.answer(signed("private"))
	assert.Equal(t, http.StatusServiceUnavailable, w.Code)
	assert.NotContains(t, w.Body.String()+r.logged(), "private")
}
