package inbound_test

import (
	"context"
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

func TestNewAttemptCounterIsADuplicateAndNewIDIsANewEvent(t *testing.T) {
	const sms = `{"id":%q,"attempt":%d,"from":"+14155550123","to":"72345","at":"10:00","text":"YES"}`
	r := newRig(t, newRedisStore(t), carrier)
	assert.Len(t, r.accept(fromCarrier(fmt.Sprintf(sms, "a", 1)), fromCarrier(fmt.Sprintf(sms, "a", 2))), 1)
	assert.Len(t, r.accept(fromCarrier(fmt.Sprintf(sms, "b", 1))), 2)
}

func TestOneIDOnTwoSourcesIsDeliveredOnceToEach(t *testing.T) {
	r := newRig(t, newRedisStore(t), carrier)
	for _, r.source.Name = range []string{"a", "b", "a", "b"} {
		r.accept(eventOne())
	}
	events := r.published()
	require.Len(t, events, 2)
	assert.Equal(t, []string{"a", "b"}, []string{events[0].Source, events[1].Source})
}

func TestWithoutAnIDOnlyEqualBytesAreDuplicates(t *testing.T) {
	r := newRig(t, newRedisStore(t), carrier)
	bodies := []string{
		`{"order":1}`, `{"order":2}`, `{"id":""}`, `{"id":"  "}`, `{"id":null}`, `{"id":{}}`, `{"id":{"a":1}}`, `{"id":[1]}`,
		`{"id":true}`, `[{"id":1}]`,
		`{"from":"+14155550123","to":"72345","text":"YES"}`,
		`{"from":"+14155550123","to":"72345","text":"YES","at":null}`,
		`{"from":"+14155550123","to":"72345","text":"","at":"10:00"}`,
	}
	for _, body := range bodies {
		r.accept(fromCarrier(body), fromCarrier(body))
	}
	assert.Len(t, r.published(), len(bodies))
	assert.Equal(t, len(bodies), distinctIDs(r.published()))
}

func TestEqualBytesAreDuplicatesFor60Seconds(t *testing.T) {
	for name, test := range map[string]struct {
		idPath, body string
		missed       bool
	}{
		"no path":                {"", `{"id":1}`, false},
		"a mistyped path":        {"event.Id", `{"event":{"id":1}}`, true},
		"a form":                 {"", "id=1&text=hi", false},
		"a form that lacks it":   {"ID", "id=1&text=hi", true},
		"a body that is no JSON": {"id", `{"id":1`, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, memstore.New(), byPaths(inbound.HMACConfig{IDPath: test.idPath}))
				r.accept(fromCarrier(test.body))
				time.Sleep(59 * time.Second)
				assert.Len(t, r.accept(fromCarrier(test.body)), 1)
				time.Sleep(2 * time.Second)
				assert.Equal(t, 2, distinctIDs(r.accept(fromCarrier(test.body))))

				assert.Equal(t, 3, r.counted("inbound hmac unidentified"))
				assert.Equal(t, test.missed, strings.Contains(r.logged(), fmt.Sprintf(`"path":%q`, test.idPath)))
			})
		})
	}
}

func TestFormIsReadByPaths(t *testing.T) {
	r := newRig(t, memstore.New(), byPaths(inbound.HMACConfig{IDPath: "data.id", FromPath: "from", ToPath: "to", TextPath: "text"}))
	events := r.accept(fromCarrier("data%5Bid%5D=7&from=%2B14155550123&to=72345&text=a+b%26c\r\n"), fromCarrier("data.id=7&try=2"))
	require.Len(t, events, 1)
	assert.Equal(t, "7", events[0].ID)
	assert.Equal(t, &inbound.SMS{From: "+14155550123", To: "72345", Text: "a b&c"}, events[0].SMS)
	assert.Empty(t, events[0].Unreadable)
	assert.Equal(t, 3, distinctIDs(r.accept(fromCarrier("data.id=8&data.id=9"), fromCarrier("data.id=8&data.id=10"))))
}

func TestIDMayBeSeveralFields(t *testing.T) {
	r := newRig(t, memstore.New(), byPaths(inbound.HMACConfig{IDPath: "id", DetailPaths: []string{"status"}}))
	for try := range 2 {
		for _, fields := range []string{`"m1","status":"sent"`, `"m1","status":"read"`, `"m1","status":false`, `"m1:read","status":"x"`, `"m1","status":"read:x"`} {
			r.accept(fromCarrier(fmt.Sprintf(`{"try":%d,"id":%s}`, try, fields)))
		}
	}
	assert.Equal(t, []string{"m1:sent", "m1:read", "m1:false", "m1%3Aread:x", "m1:read%3Ax"}, idsOf(r.published()))
	assert.NotContains(t, r.logged(), "not found")

	mistyped := []string{`{"id":"m2","state":"sent"}`, `{"id":"m2","state":"read"}`, `{"id":"m2","state":"read"}`}
	assert.Len(t, r.accept(fromCarrier(mistyped[0]), fromCarrier(mistyped[1]), fromCarrier(mistyped[2])), 7, "a missing field merges nothing")
	assert.Contains(t, r.logged(), `"path":"status"`)
	assert.Equal(t, 3, r.counted("inbound hmac unidentified"))
}

func TestIDFromAHeaderIsBoundToTheBody(t *testing.T) {
	r := newRig(t, memstore.New(), byPaths(inbound.HMACConfig{IDHeaders: []string{"x-event-id"}, PassHeaders: []string{"X-Type", "X-Absent"}}))
	deliver := func(id, body string) *http.Request {
		request := fromCarrier(body)
		request.Header.Set("X-Event-Id", id)
		request.Header.Set("X-Type", "paid")
		return request
	}
	events := r.accept(deliver("e1", `{"n":0}`), deliver("e1", `{"n":1}`), deliver("e1", `{"n":1}`), deliver("e2", `{"n":1}`))
	require.Len(t, events, 3)
	assert.Regexp(t, "^e1:[0-9a-f]{32}$", events[1].ID)
	assert.Equal(t, map[string]string{"X-Type": "paid"}, events[1].Headers)

	assert.Len(t, r.accept(deliver("", `{"n":1}`), deliver("", `{"n":1}`)), 4)
	assert.Contains(t, r.logged(), `"path":"x-event-id"`)
}

func TestAwkwardIDsStayDistinctAndFitAnywhere(t *testing.T) {
	r := newRig(t, newRedisStore(t), carrier)
	long := strings.Repeat("x", 5000)
	ids := []string{
		`9007199254740992`, `9007199254740993`, `123456789012345678901234567890`, `0`, `"A"`, `"a"`, `" a"`, `"a\u0000"`, `"a\r\n"`,
		`"é"`, `"\ud800"`, `"\ud801"`, `"` + long + `1"`, `"` + long + `2"`, `"` + strings.Repeat("<", 128) + `"`,
	}
	for _, id := range ids {
		r.accept(fromCarrier(`{"id":`+id+`}`), fromCarrier(`{"id":`+id+`}`))
	}
	events := r.published()
	require.Len(t, events, len(ids))
	assert.Equal(t, len(ids), distinctIDs(events))
	assert.Equal(t, "9007199254740993", events[1].ID)
	for _, event := range events {
		assert.Regexp(t, `^[!-~]{1,128}$`, event.ID)
	}

	assert.Len(t, r.accept(fromCarrier(`{"id":"0"}`), fromCarrier(`{"id":"\u0041"}`)), len(ids), "other spellings are duplicates")
	assert.Len(t, r.accept(fromCarrier(`{"id":"`+events[9].ID+`"}`)), len(ids)+1, "a sender's id cannot pose as one of ours")
}

func TestPartsOfAnIdentityDoNotRunTogether(t *testing.T) {
	records := newRedisStore(t)
	r := newRig(t, records, carrier)
	assert.Len(t, r.accept(
		carrierSMS("1", "23", "4", "56"), carrierSMS("12", "3", "4", "56"), carrierSMS("1", "2", "34", "56"), carrierSMS("1", "23", "45", "6"),
	), 4)

	r = newRig(t, records, carrier)
	for name, id := range map[string]string{"1": "23", "12": "3"} {
		r.source.Name = name
		r.accept(fromCarrier(`{"id":` + id + `}`))
	}
	assert.Len(t, r.published(), 2)

	r = newRig(t, records, vonageSender)
	assert.Len(t, r.accept(
		fromVonage(changed(vonageSMS("1", "x"), "concat-part", "23")), fromVonage(changed(vonageSMS("12", "x"), "concat-part", "3")),
		fromVonage(vonageSMS("1:part:23", "x")),
	), 3)
}

func TestSpellingsOfASenderAreOneSender(t *testing.T) {
	r := newRig(t, newRedisStore(t), carrier)
	for _, from := range []string{"+1 (415) 555-0123", "14155550123", "+14155550123"} {
		r.accept(carrierSMS(from, "1-415-555-0199", "10:00", "YES"))
	}
	events := r.accept(fromCarrier(`{"from":14155550123,"to":14155550199,"at":"10:00","text":"YES"}`))
	require.Len(t, events, 1)
	assert.Equal(t, &inbound.SMS{From: "+14155550123", To: "+14155550199", Text: "YES"}, events[0].SMS)
	assert.Equal(t, events[0].ID, r.dropped()[0].EventID)
}

func TestShortCodesAndNamesPassThrough(t *testing.T) {
	r := newRig(t, newRedisStore(t), carrier)
	for i, from := range []string{"72345", "6834002", "ACME", "Acme Bank 24", "whatsapp:+14155550123", "020 7946 0958"} {
		assert.Equal(t, from, r.accept(carrierSMS(from, "72345", "10:00", "YES"))[i].SMS.From)
	}
}

func TestSMSWithoutAnIDIsADuplicateFor60SecondsFromItsOwnArrival(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, memstore.New(), carrier)
		yes := func() *http.Request { return carrierSMS("+14155550123", "72345", "10:00", "YES") }
		time.Sleep(59 * time.Second) // The window spans a minute's edge.
		r.accept(yes())
		time.Sleep(59 * time.Second)
		assert.Len(t, r.accept(yes()), 1)
		time.Sleep(2 * time.Second)
		assert.Equal(t, 2, distinctIDs(r.accept(yes())))
	})
}

func TestSMSWithoutAnIDKeepsItsGivenIDWhenPublishedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, memstore.New(), carrier)
		var unconfirmed inbound.Event
		r.publish = func(_ context.Context, event inbound.Event) error { unconfirmed = event; return errBroker }
		assert.Equal(t, http.StatusServiceUnavailable, r.status(carrierSMS("+14155550123", "72345", "10:00", "YES")))

		time.Sleep(76 * time.Hour)
		r.publish = nil
		assert.Equal(t, []inbound.Event{unconfirmed}, r.accept(carrierSMS("+14155550123", "72345", "10:00", "YES")))
	})
}

func TestSignedBodyThatCannotBeReadIsKeptWithItsCause(t *testing.T) {
	records := newRedisStore(t)
	for body, cause := range map[string]string{
		"":                         "empty",
		`{"id":"evt_1",`:           "not JSON: see byte 14",
		"id 1":                     "not JSON",
		"id=%zz":                   "malformed",
		"text=caf%E9":              "not UTF-8",
		`"{\"id\":1}"`:             "not a JSON object",
		"{\"id\":\"caf\xe9\"}":     "not UTF-8",
		strings.Repeat("[", 1<<20): "not JSON",
	} {
		events := newRig(t, records, carrier).accept(fromCarrier(body))
		require.Len(t, events, 1)
		assert.Contains(t, events[0].Unreadable, cause)
		assert.Equal(t, body, string(events[0].Body))
	}
	events := newRig(t, records, carrier).accept(fromCarrier("\uFEFF{\r\n\"id\": \"evt_1\"\r\n}\r\n"))
	require.Len(t, events, 1, "a broken body did not take this id")
	assert.Equal(t, "evt_1", events[0].ID)
	assert.Empty(t, events[0].Unreadable)
}

func TestTextOfAnEventFitsASQLColumn(t *testing.T) {
	request := fromTwilio(liveSecret, hookURL, twilioSMS(messageSid, "a\x00b\xffc 👍"))
	request.Header.Set("Content-Type", "\xff"+strings.Repeat("é", 500))
	event := newRig(t, newRedisStore(t), twilioSender).accept(request)[0]
	assert.Equal(t, "a\uFFFDb\uFFFDc 👍", event.SMS.Text)
	assert.Equal(t, "\uFFFD"+strings.Repeat("é", 126), event.ContentType)
}
