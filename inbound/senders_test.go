package inbound_test

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/store/memstore"
)

func TestEverySender(t *testing.T) {
	records := newRedisStore(t)
	for name, p := range providers {
		t.Run(name+" drops duplicates and keeps equal text under a new id", func(t *testing.T) {
			r := newRig(t, records, made(p.sender(liveSecret)))
			first, twin := r.answer(p.deliver(liveSecret, "a", "YES")), r.answer(p.deliver(liveSecret, "a", "YES"))
			assert.Equal(t, first, twin)
			events := r.accept(p.deliver(liveSecret, "b", "YES"))
			require.Len(t, events, 2)
			assert.Regexp(t, "^a(:|$)", events[0].ID)
			assert.Empty(t, events[0].Unreadable)
		})
		t.Run(name+" lets no forgery take a real id", func(t *testing.T) {
			r := newRig(t, records, made(p.sender(liveSecret)))
			edited := p.deliver(liveSecret, "a", "YES")
			edited.Body = io.NopCloser(strings.NewReader(strings.Replace(string(made(io.ReadAll(edited.Body))), "YES", "NO!", 1)))
			for cause, forged := range map[string]*http.Request{
				"does not match": p.deliver(otherSecret, "a", "YES"), "signature does not": edited, "is missing": posted(`{"id":"a"}`),
			} {
				w := r.answer(forged)
				assert.Equal(t, http.StatusUnauthorized, w.Code)
				assert.Contains(t, w.Body.String(), cause)
			}
			assert.Empty(t, r.published())
			assert.Len(t, r.accept(p.deliver(liveSecret, "a", "YES")), 1)
		})
		t.Run(name+" takes either secret in a rotation", func(t *testing.T) {
			r := newRig(t, records, made(p.sender(liveSecret+"\r\n", otherSecret)))
			assert.Len(t, r.accept(p.deliver(liveSecret, "a", "YES"), p.deliver(otherSecret, "a", "YES")), 1)
		})
		t.Run(name+" needs one or two secrets", func(t *testing.T) {
			for _, secrets := range [][]string{nil, {""}, {" \n"}, {liveSecret, ""}, {liveSecret, liveSecret, liveSecret}} {
				_, err := p.sender(secrets...)
				assert.ErrorContains(t, err, "secret", "%q", secrets)
			}
		})
	}
}

func TestWrongSenderSettingsAreNamed(t *testing.T) {
	cause := func(_ *inbound.Sender, err error) error { return err }
	assert.ErrorContains(t, cause(inbound.StandardWebhooks("whsec_")), "base64")
	assert.ErrorContains(t, cause(inbound.StandardWebhooks("not base64")), "base64")
	assert.ErrorContains(t, cause(inbound.Twilio("shop.example/inbound", liveSecret)), "public URL")
	assert.ErrorContains(t, cause(inbound.Vonage("rot13", liveSecret)), "md5, md5hash, sha1, sha256, sha512")
	err := cause(inbound.HMAC(inbound.HMACConfig{Header: "X-Sig:", Algorithm: "md5", Encoding: "raw", IDPath: "$.id", TextPath: "a[0]"}, liveSecret))
	assert.ErrorContains(t, cause(inbound.WhatsApp(" ", liveSecret)), "verify token")
	assert.ErrorContains(t, cause(inbound.NewSender(nil)), "read")
	for config, want := range map[*inbound.HMACConfig]string{
		{DetailPaths: []string{"status"}}:                 "need an IDPath",
		{IDPath: "id", DetailPaths: []string{"$.status"}}: `"$.status"`,
		{IDHeaders: []string{"X-Id: 1"}}:                  `"X-Id: 1"`,
	} {
		assert.ErrorContains(t, cause(inbound.HMAC(*config, liveSecret)), want)
	}
	for _, setting := range []string{"Header", "Algorithm", "Encoding", `"$.id"`, `"a[0]"`, "FromPath"} {
		assert.ErrorContains(t, err, setting)
	}
}

func TestSignedTimestampMustBeWithinTolerance(t *testing.T) {
	records := newRedisStore(t)
	for name, test := range map[string]struct {
		oldest  time.Duration
		deliver func(time.Time) *http.Request
	}{
		"standard":        {5 * time.Minute, func(at time.Time) *http.Request { return fromStandard(liveSecret, "a", at, `{}`) }},
		"stripe":          {5 * time.Minute, func(at time.Time) *http.Request { return fromStripe(liveSecret, at, `{"id":"a"}`) }},
		"vonage-messages": {48 * time.Hour, func(at time.Time) *http.Request { return fromVonageMessages(liveSecret, at, `{"message_uuid":"a"}`) }},
		"vonage": {48 * time.Hour, func(at time.Time) *http.Request {
			return fromVonage(changed(vonageSMS("a", "YES"), "timestamp", unix(at)))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r, now := newRig(t, records, made(providers[name].sender(liveSecret))), time.Now()
			for _, at := range []time.Time{now.Add(-test.oldest - time.Minute), now.Add(7 * time.Minute)} {
				w := r.answer(test.deliver(at))
				assert.Equal(t, http.StatusUnauthorized, w.Code)
				assert.Contains(t, w.Body.String(), "timestamp")
			}
			assert.Empty(t, r.published())
			assert.Len(t, r.accept(test.deliver(now.Add(-test.oldest+2*time.Minute)), test.deliver(now.Add(4*time.Minute))), 1)
		})
	}
}

func TestUnreadableBodyKeepsTheIDFromItsHeader(t *testing.T) {
	r := newRig(t, newRedisStore(t), made(inbound.StandardWebhooks(liveSecret)))
	events := r.accept(fromStandard(liveSecret, "msg_1", time.Now(), "{"), fromStandard(liveSecret, "msg_1", time.Now(), "{"))
	require.Len(t, events, 1)
	assert.Equal(t, "msg_1", events[0].ID)
	assert.NotEmpty(t, events[0].Unreadable)
}

func TestShopifysUnsignedHeadersCannotDisplaceAnEvent(t *testing.T) {
	r := newRig(t, newRedisStore(t), made(inbound.Shopify(liveSecret)))
	r.accept(fromShopify(liveSecret, "w1", "orders/create", `{"id":1}`), fromShopify(liveSecret, "w1", "orders/delete", `{"id":2}`))

	retry := fromShopify(liveSecret, "w1", "orders/create", `{"id":2}`)
	unprefixed := http.Header{}
	for name, values := range retry.Header {
		unprefixed[strings.TrimPrefix(name, "X-")] = values
	}
	retry.Header = unprefixed
	events := r.accept(fromShopify(liveSecret, "w1", "orders/create", `{"id":2}`), retry)
	require.Len(t, events, 3)
	assert.Equal(t, 3, distinctIDs(events))

	for _, topic := range []string{"orders/create", "orders/create", "orders/updated"} {
		events = r.accept(fromShopify(liveSecret, "", topic, "<order/>"))
	}
	require.Len(t, events, 5, "without an id, equal bodies of one topic are duplicates")
	assert.Empty(t, events[4].Unreadable)
}

func TestShopifysHeadersArePassedOnAndItsIDKeepsItsValue(t *testing.T) {
	request := fromShopify(liveSecret, "w1", "orders/create", `{"note":"`+strings.Repeat("x", 1100<<10)+`"}`)
	want := map[string]string{"X-Shopify-Triggered-At": "2027-01-02T10:00:00.1Z", "X-Shopify-Event-Id": "e1", "X-Shopify-API-Version": "2026-10"}
	for name, value := range want {
		request.Header.Set(name, value)
	}
	want["X-Shopify-Topic"], want["X-Shopify-Shop-Domain"], want["X-Shopify-Webhook-Id"] = "orders/create", "acme.myshopify.com", "w1"
	r := newRig(t, memstore.New(), made(inbound.Shopify(liveSecret)))
	events := r.accept(request, fromShopify(liveSecret, "w2", "a", "{}"))
	assert.Equal(t, want, events[0].Headers)
	assert.Equal(t, "w2:"+documentedHash("a", "acme.myshopify.com", "{}"), events[1].ID)
}

// documentedHash is the hash that stored ids have in them, for parts shorter than 128 bytes.
func documentedHash(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(append([]byte{byte(len(part))}, part...))
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

func TestTwilioConversationsRetryIsADuplicate(t *testing.T) {
	const sid = "IM0123456789abcdef0123456789abcdef"
	r := newRig(t, memstore.New(), twilioSender)
	for _, fields := range []url.Values{
		{"EventType": {"onMessageAdded"}, "MessageSid": {sid}, "Source": {"SMS"}},
		{"EventType": {"onMessageUpdated"}, "MessageSid": {sid}, "Body": {"RetryCount1"}},
		{"EventType": {"onMessageUpdated"}, "MessageSid": {sid}, "Body": {"RetryCount2"}},
		{"EventType": {"onConversationAdded"}, "ConversationSid": {"CH1"}},
	} {
		for _, count := range []string{"0", "1", "12"} {
			r.accept(fromTwilio(liveSecret, hookURL, changed(fields, "RetryCount", count)))
		}
	}
	events := r.published()
	require.Len(t, events, 4)
	assert.Equal(t, sid+":"+documentedHash("EventTypeonMessageAddedMessageSid"+sid+"RetryCount0SourceSMS"), events[0].ID)
}

func TestTwilioGetsEmptyTwiML(t *testing.T) {
	r := newRig(t, newRedisStore(t), twilioSender)
	w := r.answer(fromTwilio(liveSecret, hookURL, twilioSMS(messageSid, "a+b & c; 100%")))
	assert.Equal(t, "<Response/>", w.Body.String())
	assert.Contains(t, w.Header().Get("Content-Type"), "text/xml")
	event := r.published()[0]
	assert.Equal(t, messageSid, event.ID)
	assert.Equal(t, &inbound.SMS{From: "+14155550123", To: "+14155550199", Text: "a+b & c; 100%"}, event.SMS)
}

func TestTwilioStatusCallbacksShareASidButAreNotDuplicates(t *testing.T) {
	r := newRig(t, newRedisStore(t), twilioSender)
	callback := changed(twilioSMS(messageSid, ""), "Body", "", "NumMedia", "", "SmsStatus", "")
	for _, fields := range []url.Values{
		changed(callback, "MessageStatus", "sent"),
		changed(callback, "MessageStatus", "delivered", "Body", "STOP"),
		changed(callback, "MessageStatus", "delivered", "EventType", "READ"),
		changed(callback, "SmsStatus", "failed"),
	} {
		r.accept(fromTwilio(liveSecret, hookURL, fields), fromTwilio(liveSecret, hookURL, fields))
	}
	events := r.published()
	require.Len(t, events, 4)
	for _, event := range events {
		assert.Nil(t, event.SMS)
	}
}

func TestTwilioSignsThePublicURL(t *testing.T) {
	r := newRig(t, newRedisStore(t), made(inbound.Twilio("https://user:pass@shop.example/inbound/hook#rc=5&rp=all", liveSecret)))
	sms := twilioSMS(messageSid, "YES")
	byGET := fetched(sms.Encode())
	byGET.Header.Set("X-Twilio-Signature", twilioSignature(liveSecret, hookURL+"?"+sms.Encode(), nil))
	asJSON := func(body string) *http.Request {
		signed := `{"MessageSid":"` + messageSid + `","From":"+14155550123","Body":"YES"}`
		request := fromTwilio(liveSecret, fmt.Sprintf("%s?bodySHA256=%x", hookURL, sha256.Sum256([]byte(signed))), nil)
		request.Body = io.NopCloser(strings.NewReader(signed + body))
		return request
	}
	events := r.accept(byGET, asJSON(""), fromTwilio(liveSecret, hookURL+"?b=2&a=%20", sms),
		fromTwilio(liveSecret, "https://shop.example:443/inbound/hook", sms))
	require.Len(t, events, 1)
	assert.Equal(t, sms.Encode(), string(events[0].Body))

	assert.Equal(t, http.StatusUnauthorized, r.status(asJSON(" ")))
	assert.Equal(t, http.StatusUnauthorized, r.status(fromTwilio(liveSecret, hookURL+"2", sms)))
}

func TestTwilioDeliveryCutAtOtherPlacesIsNotANewEvent(t *testing.T) {
	r, sms := newRig(t, newRedisStore(t), twilioSender), twilioSMS(messageSid, "YES")
	signature := twilioSignature(liveSecret, hookURL, sms)
	for _, recut := range []url.Values{
		changed(sms, "MessageSid", messageSid+"NumMedia0", "NumMedia", ""),
		changed(sms, "From", "+14155550123MessageSid"+messageSid, "MessageSid", ""),
	} {
		require.Equal(t, signature, twilioSignature(liveSecret, hookURL, recut))
		assert.Equal(t, http.StatusUnauthorized, r.status(posted(recut.Encode(), "X-Twilio-Signature", signature)))
	}
}

func TestEveryCutOfATwilioDeliveryHasOneID(t *testing.T) {
	otherSid := "SM" + strings.Repeat("7", 32)
	sms := twilioSMS(messageSid, "YES")
	callback := changed(sms, "SmsStatus", "sent")
	spelt := twilioSMS(messageSid, "MessageSid"+otherSid+"Z")
	for _, c := range []struct {
		id          string
		sent, recut url.Values
	}{
		{messageSid, sms, changed(sms, "From", "", "Fro", "m+14155550123")},
		{messageSid, sms, changed(sms, "SmsStatus", "rece", "To", "", "ivedTo", "+14155550199")},
		{messageSid + ":[0-9a-f]{32}", callback, changed(callback, "SmsStatus", "", "SmsStatu", "ssent")},
		{otherSid + ":[0-9a-f]{32}", spelt, url.Values{
			"Body": {""}, "MessageSid": {otherSid},
			"Z": {"From+14155550123MessageSid" + messageSid + "NumMedia0SmsStatusreceivedTo+14155550199"},
		}},
	} {
		require.Equal(t, twilioSignature(liveSecret, hookURL, c.sent), twilioSignature(liveSecret, hookURL, c.recut))
		events := newRig(t, memstore.New(), twilioSender).accept(fromTwilio(liveSecret, hookURL, c.sent), fromTwilio(liveSecret, hookURL, c.recut))
		require.Len(t, events, 1)
		assert.Regexp(t, "^"+c.id+"$", events[0].ID)
	}

	hash := strings.Repeat("a", 64)
	asForm := fromTwilio(liveSecret, hookURL+"?body", url.Values{"SHA": {"256=" + hash}})
	assert.Equal(t, http.StatusUnauthorized, newRig(t, memstore.New(), twilioSender).status(asForm))
}

func TestVonageDeliversByQueryFormOrJSON(t *testing.T) {
	r := newRig(t, newRedisStore(t), vonageSender)
	fields := vonageSigned(liveSecret, vonageSMS("0A01", "a&b=c;é"))
	object := map[string]json.RawMessage{}
	for name := range fields {
		object[name] = made(json.Marshal(fields.Get(name)))
	}
	object["timestamp"] = json.RawMessage(fields.Get("timestamp"))
	events := r.accept(
		fetched(strings.ReplaceAll(fields.Encode(), "%3B", ";")), posted(fields.Encode()), posted(string(made(json.Marshal(object)))),
		fromVonage(changed(vonageSMS("0A01", "a&b=c;é"), "nonce", "2")),
	)
	require.Len(t, events, 1)
	assert.Equal(t, &inbound.SMS{From: "+14155550123", To: "+14155550199", Text: "a&b=c;é"}, events[0].SMS)
}

func TestVonageSignatureMethodIsASetting(t *testing.T) {
	records, sms := newRedisStore(t), vonageSMS("0A01", "YES")
	text := vonageText(sms)
	plain := md5.Sum([]byte(text + liveSecret))
	for method, signature := range map[string][]byte{
		"": plain[:], "md5": macOf(md5.New, liveSecret, text), "sha1": macOf(sha1.New, liveSecret, text), "SHA-512": macOf(sha512.New, liveSecret, text),
	} {
		r := newRig(t, records, made(inbound.Vonage(method, liveSecret)))
		assert.Equal(t, http.StatusOK, r.status(posted(changed(sms, "sig", hex.EncodeToString(signature)).Encode())), method)
		assert.Equal(t, http.StatusUnauthorized, r.status(fromVonage(sms)), method)
	}
}

func TestVonageReceiptsAreSeparateEvents(t *testing.T) {
	r, sms := newRig(t, newRedisStore(t), vonageSender), vonageSMS("0A01", "la la")
	receipt := changed(sms, "text", "", "type", "")
	for _, fields := range []url.Values{
		sms,
		changed(sms, "messageId", ""),
		changed(receipt, "status", "accepted"),
		changed(receipt, "status", "delivered"),
		changed(sms, "messageId", "0A02", "type", "binary", "data", "00ff"),
	} {
		r.accept(fromVonage(fields), fromVonage(fields))
	}
	events := r.published()
	require.Len(t, events, 5)
	for i, event := range events {
		assert.Equal(t, i < 2, event.SMS != nil, event.ID)
	}
}

func TestVonageDeliveryRespeltUnderItsSignatureIsNotANewEvent(t *testing.T) {
	r := newRig(t, newRedisStore(t), vonageSender)
	signed := vonageSigned(liveSecret, vonageSMS("0A_01", "YES"))
	swallowed := changed(signed, "messageId", "", "msisdn", "", "messageId=0A_01&msisdn", "14155550123")
	require.Equal(t, vonageText(signed), vonageText(swallowed))
	assert.Equal(t, http.StatusUnauthorized, r.status(posted(swallowed.Encode())))
	assert.Equal(t, http.StatusUnauthorized, r.status(posted(signed.Encode()+"&text=STOP")))
	assert.Len(t, r.accept(posted(signed.Encode()), posted(changed(signed, "messageId", "0A=01").Encode())), 1)
}

func TestGenericSenderFollowsItsSettings(t *testing.T) {
	const body = `{"data":{"events":[{"id":7}]}}`
	r := newRig(t, newRedisStore(t), made(inbound.HMAC(inbound.HMACConfig{
		Header: "x-hub-signature", Algorithm: "sha512", Encoding: "base64", Prefix: "sha512=", IDPath: "data.events.0.id",
	}, liveSecret)))
	signature := macOf(sha512.New, liveSecret, body)
	events := r.accept(
		posted(body, "X-Hub-Signature", "sha512="+base64.StdEncoding.EncodeToString(signature)),
		posted(body, "X-Hub-Signature", "sha512="+base64.RawURLEncoding.EncodeToString(signature)),
	)
	require.Len(t, events, 1)
	assert.Equal(t, "7", events[0].ID)
	assert.Contains(t, r.answer(posted(body, "X-Hub-Signature", "abc")).Body.String(), "sha512=<signature>")
}
