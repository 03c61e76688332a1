package inbound_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/store/memstore"
)

var batchCarrier = byPaths(inbound.HMACConfig{
	IDPath: "data.messages.0.id", FromPath: "data.messages.0.from", ToPath: "to", TextPath: "data.messages.0.text",
	TimestampPath: "data.messages.0.at",
})

func batchBody(items ...string) string {
	return `{"to":"72345","data":{"messages":[` + strings.Join(items, ",") + `]},"version":2}`
}

func batchOf(items ...string) *http.Request { return fromCarrier(batchBody(items...)) }

func numbered(first, n int) (items []string) {
	for i := range n {
		items = append(items, fmt.Sprintf(`{"id":"m%d","from":"+14155550123","text":"text %[1]d"}`, first+i))
	}
	return items
}

func TestEachItemOfABatchIsAnEvent(t *testing.T) {
	r, items := newRig(t, newRedisStore(t), batchCarrier), numbered(1, 2)
	events := r.accept(batchOf(items[0]), batchOf(items[0], " "+items[1], items[1]))
	require.Equal(t, []string{"m1", "m2"}, idsOf(events))
	assert.Equal(t, batchBody(items[1]), string(events[1].Body))
	assert.Equal(t, &inbound.SMS{From: "+14155550123", To: "72345", Text: "text 2"}, events[1].SMS)
	require.Len(t, r.dropped(), 2)
	assert.False(t, r.dropped()[0].Differs || r.dropped()[1].Differs)
}

func TestBatchesOfEveryShape(t *testing.T) {
	for _, test := range []struct {
		path, body string
		ids        []string
	}{
		{"0.id", "\uFEFF [{\"id\":1},\r\n{\"id\":2}]\n", []string{"1", "2"}},
		{"a.0.b.0.id", `{"a":[{"b":[{"id":1},{"id":2}]},{"b":[{"id":3}]}]}`, []string{"1", "2", "3"}},
		{"ids.0", `{"ids":[1,2]}`, []string{"1", "2"}},
		{`a\.0.0.id`, `{"a.0":[{"id":1},{"id":2}]}`, []string{"1", "2"}},
		{"a.1.id", `{"a":[{"id":1},{"id":2}]}`, []string{"2"}},
		{"a.0.id", `{"a":{"0":{"id":1},"1":{"id":2}}}`, []string{"1"}},
	} {
		r := newRig(t, memstore.New(), byPaths(inbound.HMACConfig{IDPath: test.path}))
		assert.ElementsMatch(t, test.ids, idsOf(r.accept(fromCarrier(test.body))), test.path)
	}
}

func TestItemsOfOneBatchThatShareAnIDAndDifferAreAllKept(t *testing.T) {
	r := newRig(t, memstore.New(), batchCarrier)
	sent, read := `{"id":"m1","status":"sent"}`, `{"id":"m1","status":"read"}`
	bodies := map[string]string{}
	for _, event := range r.accept(batchOf(sent, read, `{"id": "m1", "status": "read"}`, sent)) {
		bodies[event.ID] = strings.ReplaceAll(string(event.Body), " ", "") // Either of two equal items may be first.
	}
	assert.Equal(t, map[string]string{"m1": batchBody(sent), "m1:item:2": batchBody(read)}, bodies)

	retry := strings.ReplaceAll(batchBody(sent, read), `"id"`, `"attempt":2,"id"`)
	assert.Len(t, r.accept(fromCarrier(retry), batchOf(read, sent), batchOf(read)), 2)
}

func TestEachItemOfAFormsListIsAnEvent(t *testing.T) {
	for _, test := range []struct {
		path, alone, batch string
		bodies             []string
	}{
		{
			"data.list.0.id", "data[list][0][id]=1", "to=x&data[list][0][id]=1&data%5Blist%5D%5B10%5D%5Bid%5D=2&data[list][10][text]=a+b&data[list][size]=2",
			[]string{"data%5Blist%5D%5B0%5D%5Bid%5D=2&data%5Blist%5D%5B0%5D%5Btext%5D=a+b&data%5Blist%5D%5Bsize%5D=2&to=x"},
		},
		{"a.0.b.0", "a.0.b.0=1", "a.0.b.0=1&a.0.b.1=2&a.1.b.0=3&a.2x=y", []string{"a.0.b.0=2&a.2x=y", "a.0.b.0=3&a.2x=y"}},
		{"0.id", "0[id]=1", "0[id]=1&1[id]=2", []string{"0%5Bid%5D=2"}},
	} {
		r := newRig(t, memstore.New(), byPaths(inbound.HMACConfig{IDPath: test.path}))
		var bodies []string
		for _, event := range r.accept(fromCarrier(test.alone), fromCarrier(test.batch), fromCarrier(test.batch)) {
			bodies = append(bodies, string(event.Body))
		}
		assert.ElementsMatch(t, append(test.bodies, test.alone), bodies, test.path)
	}
}

func TestItemsWithoutAnIDAreKeptApartAndEmptyBatchIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, items := newRig(t, memstore.New(), batchCarrier), []string{`{"id":"m1"}`, `{"n":1}`, `{"n":1}`, `null`}
		assert.Equal(t, 4, distinctIDs(r.accept(batchOf(items...), batchOf(items...))))
		assert.Len(t, r.published(), 4)
		assert.Contains(t, r.logged(), `"path":"data.messages.0.id","events":3`)

		time.Sleep(61 * time.Second)
		assert.Equal(t, 7, distinctIDs(r.accept(batchOf(items...))), "after the minute, only the id is remembered")
		assert.Len(t, r.accept(batchOf()), 8)
	})
}

func TestRetryOfABatchThatFailedPartWayDeliversTheRestOnce(t *testing.T) {
	for name, item := range map[string]string{
		"ids":     `{"id":%d}`,
		"SMS":     `{"from":"+14155550123","at":"10:00","text":"%d"}`,
		"neither": `{"n":%d}`,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var items []string
				for i := range 300 {
					items = append(items, fmt.Sprintf(item, i))
				}
				records := memstore.New()
				first, second := newRig(t, records, batchCarrier), newRig(t, records, batchCarrier)
				var calls atomic.Int64
				first.publish = func(context.Context, inbound.Event) error {
					if calls.Add(1) > 100 {
						return errBroker
					}
					return nil
				}
				require.Equal(t, http.StatusServiceUnavailable, first.status(batchOf(items...)))
				require.Len(t, first.published(), 100)

				time.Sleep(3 * time.Hour)
				bodies := map[string]bool{}
				for _, event := range append(first.published(), second.accept(batchOf(items...), batchOf(items...))...) {
					bodies[string(event.Body)] = true
				}
				assert.Len(t, second.published(), 200)
				assert.Len(t, bodies, 300)
			})
		})
	}
}

func TestBatchThatOutlastsTheTimeoutIsFinishedByRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, memstore.New(), batchCarrier, defaultTimeout)
		r.publish = func(ctx context.Context, _ inbound.Event) error {
			select {
			case <-time.After(900 * time.Millisecond):
			case <-ctx.Done():
			}
			return ctx.Err()
		}
		var statuses []int
		for range 3 {
			statuses = append(statuses, r.status(batchOf(numbered(0, 600)...)))
		}
		assert.Equal(t, []int{503, 503, 200}, statuses)
		assert.Len(t, r.published(), 600)
		assert.Equal(t, 600, distinctIDs(r.published()))
	})
}

func TestBatchPastItsLimitsIsRefusedWhole(t *testing.T) {
	r := newRig(t, memstore.New(), batchCarrier)
	padded := strings.Replace(batchBody(numbered(0, 100)...), "72345", strings.Repeat("7", 1<<20), 1)
	for _, request := range []*http.Request{batchOf(numbered(0, 10_001)...), fromCarrier(padded)} {
		w := r.answer(request)
		assert.Equal(t, http.StatusRequestEntityTooLarge, w.Code)
		assert.Contains(t, w.Body.String(), "10,000 events")
	}
	assert.Empty(t, r.published())
}

func TestBatchOfAnApplicationsOwnSenderHasTheSameLimits(t *testing.T) {
	r := newRig(t, memstore.New(), made(inbound.NewSender(func(*http.Request, []byte) ([]inbound.Item, error) {
		return make([]inbound.Item, 65), nil // Each has the whole body.
	})))
	assert.Equal(t, http.StatusRequestEntityTooLarge, r.status(posted(strings.Repeat("x", 1<<20))))
	assert.Empty(t, idsOf(r.published()))
}
