package inbound_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/store/memstore"
)

// requireOneStorableEvent delivers a request and returns its event, which any queue must be able to hold.
func requireOneStorableEvent(t *testing.T, r *rig, request *http.Request) inbound.Event {
	events := r.accept(request)
	require.Len(t, events, 1)
	event := events[0]
	require.Regexp(t, `^[!-~]{1,128}$`, event.ID)
	texts := []string{event.ContentType, event.Unreadable, event.Headers["X-Shopify-Topic"]}
	if event.SMS != nil {
		texts = append(texts, event.SMS.From, event.SMS.To, event.SMS.Text)
	}
	for _, text := range texts {
		require.True(t, utf8.ValidString(text) && !strings.Contains(text, "\x00"), "%q", text)
	}
	return event
}

func FuzzUnsignedDeliveryIsRefused(f *testing.F) {
	f.Add("t=1,v1=00,v1=,=,t", "bodySHA256=00", `{"sig":"00","a":[1],"a":null}`)
	f.Add("v1,AAAA v1", "sig=&a=%zz;b", "")
	f.Add("e30.e30.", "", "{}")
	f.Add("====", "", "MessageSid=1&MessageSid=2&=&&sig=0")
	f.Fuzz(func(t *testing.T, signature, query, body string) {
		for name, provider := range providers {
			request := posted(body, "Webhook-Id", "a", "Webhook-Timestamp", unix(time.Now()), "Webhook-Signature", signature,
				"Stripe-Signature", signature, "X-Shopify-Hmac-Sha256", signature, "X-Twilio-Signature", signature, "X-Signature", signature,
				"X-Hub-Signature-256", signature, "Authorization", "Bearer "+signature)
			request.URL.RawQuery = query
			require.Equal(t, http.StatusUnauthorized, newRig(t, memstore.New(), made(provider.sender(liveSecret))).status(request), name)
		}
	})
}

func FuzzSignedBodyIsAlwaysKept(f *testing.F) {
	f.Add(`{"id":1e400,"from":"+1 (415) 555-0123","to":72345,"text":"\u0000\ud800","at":1}`, "a")
	f.Add("\uFEFF{\"id\":\"a\",\"id\":{}}", "\x00\xff")
	f.Add(`[{"id":`, "gqlonce-id-0")
	f.Add("<order/>", " ")
	f.Add("id=%ff&from=1&to=2&text=%00", "")
	f.Fuzz(func(t *testing.T, body, header string) {
		for name, request := range map[string]*http.Request{
			"hmac":            fromCarrier(body),
			"github":          fromHub(liveSecret, body, "X-GitHub-Delivery", header, "X-GitHub-Event", header),
			"vonage-messages": fromVonageMessages(liveSecret, time.Now(), body),
			"stripe":          fromStripe(liveSecret, time.Now(), body),
			"shopify":         fromShopify(liveSecret, header, header, body),
			"standard":        fromStandard(liveSecret, "m"+header, time.Now(), body),
		} {
			event := requireOneStorableEvent(t, newRig(t, memstore.New(), made(providers[name].sender(liveSecret))), request)
			require.Equal(t, body, string(event.Body), name)
		}
	})
}

func FuzzSignedSMSKeepsItsText(f *testing.F) {
	f.Add("0A01", "+1 (415) 555-0123", "a&b=c;+%")
	f.Add("", "ACME", "\x00\xff")
	f.Add("a:b", "00", "")
	f.Fuzz(func(t *testing.T, id, from, text string) {
		if strings.Contains(id+from+text, "MessageSid") {
			t.Skip("under a malformed sid this looks like a delivery cut at other places")
		}
		viaTwilio, viaVonage := twilioSMS(id, text), vonageSMS(id, text)
		viaTwilio.Set("From", from)
		viaVonage.Set("msisdn", from)
		for sender, request := range map[*inbound.Sender]*http.Request{
			twilioSender: fromTwilio(liveSecret, hookURL, viaTwilio), vonageSender: fromVonage(viaVonage),
		} {
			event := requireOneStorableEvent(t, newRig(t, memstore.New(), sender), request)
			require.NotNil(t, event.SMS)
			if utf8.ValidString(text) && !strings.Contains(text, "\x00") {
				require.Equal(t, text, event.SMS.Text)
			}
		}
	})
}

func FuzzBatchIsCutIntoItsItems(f *testing.F) {
	f.Add(`{"a":"[", "data" : { "messages" : [ {"id":1} , {"id":"]"},null,[1,2] ] } }`)
	f.Add(`{"data":{"messages":{"0":{"id":1},"1":2}}}`)
	f.Add(`{"d\u0061ta":{"messages":[1,1]},"data":{"messages":[2,3,4]}}`)
	f.Add(whatsAppBody(`"contacts":[{"wa_id":"1"},2],"messages":[{"id":"a","from":"1"},3],"statuses":[{"id":"b"}]`, `"messages":{"0":1,"#":2}`))
	f.Add(whatsAppBody(`"messages":{"#":2}`))
	f.Fuzz(func(t *testing.T, body string) {
		r := newRig(t, memstore.New(), byPaths(inbound.HMACConfig{IDPath: "data.messages.0.absent"}))
		want := 1
		if list := gjson.Get(body, "data.messages"); json.Valid([]byte(body)) && utf8.ValidString(body) && list.IsArray() {
			want = max(len(list.Array()), 1)
		}
		events := r.accept(fromCarrier(body))
		if !strings.Contains(body, "absent") && !strings.HasPrefix(body, "\uFEFF") && strings.TrimSpace(body) == body {
			require.Len(t, events, want)
		}
		viaWhatsApp := newRig(t, memstore.New(), whatsApp).accept(fromHub(liveSecret, body))
		require.NotEmpty(t, viaWhatsApp)
		for _, event := range append(events, viaWhatsApp...) {
			require.True(t, string(event.Body) == body || json.Valid(event.Body), "%s", event.Body)
		}
	})
}

func FuzzNoFieldOfAFormsBatchIsLost(f *testing.F) {
	f.Add("a[1][b][0][id]", "a[1][b][1][id]")
	f.Add("a.0.b.0.id", "a.00.b.0.id")
	f.Add("a[1]\xff", "a.2")
	f.Fuzz(func(t *testing.T, name1, name2 string) {
		fields := url.Values{"a[0][b][0][id]": {"first"}}
		fields.Add(name1, "second")
		fields.Add(name2, "third")
		var values []string
		for _, event := range newRig(t, memstore.New(), byPaths(inbound.HMACConfig{IDPath: "a.0.b.0.id"})).accept(fromCarrier(fields.Encode())) {
			values = append(values, slices.Concat(slices.Collect(maps.Values(made(url.ParseQuery(string(event.Body)))))...)...)
		}
		require.Subset(t, values, []string{"first", "second", "third"})
	})
}

func FuzzPartOfALongSMSIsAlwaysPublishedInTheEnd(f *testing.F) {
	f.Add("1", "2", "2", "2", "a\xff")
	f.Add("0", "-1", "256", "256", "")
	f.Add("01", "1", "+1", "3", "é")
	f.Fuzz(func(t *testing.T, number1, total1, number2, total2, text string) {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, memstore.New(), vonageSender)
			parts := func() []*http.Request {
				return []*http.Request{
					fromVonage(changed(vonageSMS("a", "<A>"+text), "concat-part", number1, "concat-total", total1)),
					fromVonage(changed(vonageSMS("b", "<B>"+text), "concat-part", number2, "concat-total", total2)),
				}
			}
			for _, part := range parts() {
				r.answer(part)
			}
			time.Sleep(5 * time.Minute)
			var all string
			for _, event := range r.accept(parts()...) {
				all += event.SMS.Text
			}
			for _, mark := range []string{"<A>", "<B>"} {
				require.Equal(t, 1+2*strings.Count(text, mark), strings.Count(all, mark))
			}
		})
	})
}

func FuzzOnlyEqualIDsAreDuplicates(f *testing.F) {
	f.Add("a", "a")
	f.Add("a", "a ")
	f.Add("", "")
	f.Add("\uFFFD", "\x00")
	f.Fuzz(func(t *testing.T, a, b string) {
		if !utf8.ValidString(a) || !utf8.ValidString(b) {
			t.Skip("JSON cannot carry it")
		}
		r := newRig(t, memstore.New(), carrier)
		for _, id := range []string{a, b} {
			r.accept(fromCarrier(`{"id":` + string(made(json.Marshal(id))) + `}`))
		}
		require.Equal(t, a == b, len(r.published()) == 1)
	})
}
