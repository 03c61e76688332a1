package inbound_test

import (
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gqlonce/gqlonce/inbound"
)

// This file signs deliveries as each provider does, sharing no code with the gateway.

const (
	liveSecret  = "whsec_bGl2ZS10ZXN0LXNlY3JldA=="
	otherSecret = "whsec_b3RoZXItdGVzdC1zZWNyZXQ="
	hookURL     = "https://shop.example/inbound/hook"
	messageSid  = "SM0123456789abcdef0123456789abcdef"
)

var (
	carrierConfig = inbound.HMACConfig{
		Header: "X-Signature", IDPath: "id", FromPath: "from", ToPath: "to", TextPath: "text", TimestampPath: "at",
	}
	carrier      = made(inbound.HMAC(carrierConfig, liveSecret))
	twilioSender = made(inbound.Twilio(hookURL, liveSecret))
	vonageSender = made(inbound.Vonage("sha256", liveSecret))
)

// providers can each deliver an event with a given id and text.
var providers = map[string]struct {
	sender  func(secrets ...string) (*inbound.Sender, error)
	deliver func(secret, id, text string) *http.Request
}{
	"standard": {inbound.StandardWebhooks, func(secret, id, text string) *http.Request {
		return fromStandard(secret, id, time.Now(), fmt.Sprintf(`{"text":%q}`, text))
	}},
	"stripe": {inbound.Stripe, func(secret, id, text string) *http.Request {
		return fromStripe(secret, time.Now(), fmt.Sprintf(`{"data":{"object":{"id":"ch_1"}},"id":%q,"text":%q}`, id, text))
	}},
	"shopify": {inbound.Shopify, func(secret, id, text string) *http.Request {
		return fromShopify(secret, id, "orders/create", fmt.Sprintf(`{"id":1,"note":%q}`, text))
	}},
	"twilio": {
		func(secrets ...string) (*inbound.Sender, error) { return inbound.Twilio(hookURL, secrets...) },
		func(secret, id, text string) *http.Request { return fromTwilio(secret, hookURL, twilioSMS(id, text)) },
	},
	"vonage": {
		func(secrets ...string) (*inbound.Sender, error) { return inbound.Vonage("sha256", secrets...) },
		func(secret, id, text string) *http.Request {
			return posted(vonageSigned(secret, vonageSMS(id, text)).Encode())
		},
	},
	"vonage-messages": {inbound.VonageMessages, func(secret, id, text string) *http.Request {
		return fromVonageMessages(secret, time.Now(), fmt.Sprintf(`{"message_uuid":%q,"text":%q}`, id, text))
	}},
	"github": {inbound.GitHub, func(secret, id, text string) *http.Request {
		return fromHub(secret, fmt.Sprintf(`{"zen":%q}`, text), "X-GitHub-Delivery", id, "X-GitHub-Event", "ping")
	}},
	"whatsapp": {
		func(secrets ...string) (*inbound.Sender, error) { return inbound.WhatsApp("token", secrets...) },
		func(secret, id, text string) *http.Request {
			return fromHub(secret, whatsAppBody(fmt.Sprintf(`"messages":[{"id":%q,"text":{"body":%q}}]`, id, text)))
		},
	},
	"hmac": {
		func(secrets ...string) (*inbound.Sender, error) { return inbound.HMAC(carrierConfig, secrets...) },
		func(secret, id, text string) *http.Request {
			body := fmt.Sprintf(`{"id":%q,"text":%q}`, id, text)
			return posted(body, "X-Signature", hex.EncodeToString(macOf(sha256.New, secret, body)))
		},
	},
}

func macOf(algorithm func() hash.Hash, key, text string) []byte {
	mac := hmac.New(algorithm, []byte(key))
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// posted is a POST with headers given as name, value, name, value.
func posted(body string, headers ...string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/behind/a/proxy", strings.NewReader(body))
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	return r
}

func fetched(query string) *http.Request {
	return httptest.NewRequest(http.MethodGet, "/behind/a/proxy?"+query, nil)
}

func fromCarrier(body string) *http.Request {
	return posted(body, "X-Signature", hex.EncodeToString(macOf(sha256.New, liveSecret, body)), "Content-Type", "application/json")
}

func carrierSMS(from, to, at, text string) *http.Request {
	return fromCarrier(fmt.Sprintf(`{"from":%q,"to":%q,"at":%q,"text":%q}`, from, to, at, text))
}

func unix(at time.Time) string { return strconv.FormatInt(at.Unix(), 10) }

func fromStandard(secret, id string, at time.Time, body string) *http.Request {
	key := made(base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_")))
	signature := base64.StdEncoding.EncodeToString(macOf(sha256.New, string(key), id+"."+unix(at)+"."+body))
	return posted(body, "Webhook-Id", id, "Webhook-Timestamp", unix(at), "Webhook-Signature", "v1a,AAAA v1,"+signature)
}

func fromStripe(secret string, at time.Time, body string) *http.Request {
	return posted(body, "Stripe-Signature", fmt.Sprintf("t=%s,v1=00,v1=%x,v0=00", unix(at), macOf(sha256.New, secret, unix(at)+"."+body)))
}

func fromShopify(secret, id, topic, body string) *http.Request {
	return posted(body, "X-Shopify-Hmac-Sha256", base64.StdEncoding.EncodeToString(macOf(sha256.New, secret, body)),
		"X-Shopify-Webhook-Id", id, "X-Shopify-Topic", topic, "X-Shopify-Shop-Domain", "acme.myshopify.com")
}

// fromHub signs as GitHub and Meta do.
func fromHub(secret, body string, headers ...string) *http.Request {
	return posted(body, append(headers, "X-Hub-Signature-256", fmt.Sprintf("sha256=%x", macOf(sha256.New, secret, body)))...)
}

// whatsAppBody has one entry, with a change for each value's members.
func whatsAppBody(values ...string) string {
	var changes []string
	for _, value := range values {
		changes = append(changes, `{"value":{"metadata":{"phone_number_id":"9"},`+value+`},"field":"messages"}`)
	}
	return `{"object":"whatsapp_business_account","entry":[{"id":"1","changes":[` + strings.Join(changes, ",") + `]}]}`
}

func bearer(secret, claims string) string {
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode([]byte(`{"alg":"HS256","typ":"JWT"}`)) + "." + encode([]byte(claims))
	return "Bearer " + signed + "." + encode(macOf(sha256.New, secret, signed))
}

func fromVonageMessages(secret string, at time.Time, body string) *http.Request {
	return posted(body, "Authorization", bearer(secret, fmt.Sprintf(`{"iat":%d,"payload_hash":"%x"}`, at.Unix(), sha256.Sum256([]byte(body)))))
}

func twilioSMS(sid, text string) url.Values {
	return url.Values{
		"MessageSid": {sid}, "SmsStatus": {"received"}, "NumMedia": {"0"},
		"From": {"+14155550123"}, "To": {"+14155550199"}, "Body": {text},
	}
}

func twilioSignature(secret, signedURL string, fields url.Values) string {
	text := []string{signedURL}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		text = append(text, name, fields.Get(name))
	}
	return base64.StdEncoding.EncodeToString(macOf(sha1.New, secret, strings.Join(text, "")))
}

func fromTwilio(secret, signedURL string, fields url.Values) *http.Request {
	r := posted(fields.Encode(), "X-Twilio-Signature", twilioSignature(secret, signedURL, fields))
	_, r.URL.RawQuery, _ = strings.Cut(signedURL, "?")
	return r
}

func vonageSMS(id, text string) url.Values {
	return url.Values{
		"messageId": {id}, "msisdn": {"14155550123"}, "to": {"14155550199"}, "text": {text}, "type": {"text"},
		"message-timestamp": {"2027-01-02 10:00:00"}, "timestamp": {unix(time.Now())},
	}
}

func vonageText(fields url.Values) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		text.WriteString("&" + name + "=" + strings.ReplaceAll(strings.ReplaceAll(fields.Get(name), "&", "_"), "=", "_"))
	}
	return text.String()
}

func vonageSigned(secret string, fields url.Values) url.Values {
	return changed(fields, "sig", fmt.Sprintf("%X", macOf(sha256.New, secret, vonageText(fields))))
}

func fromVonage(fields url.Values) *http.Request {
	return posted(vonageSigned(liveSecret, fields).Encode())
}

// changed copies fields and sets name, value, name, value. An empty value removes its field.
func changed(fields url.Values, pairs ...string) url.Values {
	fields = maps.Clone(fields)
	for pair := range slices.Chunk(pairs, 2) {
		if fields.Set(pair[0], pair[1]); pair[1] == "" {
			fields.Del(pair[0])
		}
	}
	return fields
}
