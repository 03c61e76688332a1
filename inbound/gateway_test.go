package inbound_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/store/memstore"
)

// Tests about the passing of time run in a synctest bubble, where only memstore can follow the clock.

var errBroker = errors.New("the broker refused")

func eventOne() *http.Request { return fromCarrier(`{"id":"evt_1"}`) }

func TestDuplicateOnAnotherGatewayIsAcknowledgedDroppedAndReported(t *testing.T) {
	server := testserver.Redis(t)
	first, second := newRig(t, onRedis(t, server), carrier), newRig(t, onRedis(t, server), carrier)

	events := first.accept(eventOne())
	require.Len(t, events, 1)
	assert.Equal(t, inbound.Event{
		Source: t.Name(), ID: "evt_1", Tenant: "acme", ReceivedAt: events[0].ReceivedAt,
		ContentType: "application/json", Body: []byte(`{"id":"evt_1"}`),
	}, events[0])
	assert.Empty(t, second.accept(eventOne()))

	twins := second.dropped()
	require.Len(t, twins, 1)
	assert.Equal(t, inbound.Twin{
		Source: t.Name(), Tenant: "acme", LockKey: twins[0].LockKey, EventID: "evt_1", FirstAt: events[0].ReceivedAt, At: twins[0].At,
	}, twins[0])
	assert.False(t, twins[0].At.Before(twins[0].FirstAt))
	assert.Empty(t, first.dropped())

	entry, err := onRedis(t, server).Get(t.Context(), twins[0].LockKey)
	require.NoError(t, err)
	assert.InDelta(t, 96, entry.TTL.Hours(), 0.5, "the lock key names a record that is kept for 4 days")
}

func TestDuplicatesAtOnceOverTwoGatewaysAreOneEvent(t *testing.T) {
	server := testserver.Redis(t)
	rigs := []*rig{newRig(t, onRedis(t, server), carrier), newRig(t, onRedis(t, server), carrier)}
	var all sync.WaitGroup
	for i := range 200 {
		all.Go(func() { assert.Equal(t, http.StatusOK, rigs[i%2].status(fromCarrier(fmt.Sprintf(`{"id":%d}`, i/20)))) })
	}
	all.Wait()
	events := append(rigs[0].published(), rigs[1].published()...)
	assert.Len(t, events, 10)
	assert.Equal(t, 10, distinctIDs(events))
	assert.Len(t, append(rigs[0].dropped(), rigs[1].dropped()...), 190)
}

func TestFailedPublishLetsTheRetryThrough(t *testing.T) {
	records := newRedisStore(t)
	for name, fail := range map[string]func(context.Context, inbound.Event) error{
		"error": func(context.Context, inbound.Event) error { return errBroker },
		"panic": func(context.Context, inbound.Event) error { panic(errBroker) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, records, carrier)
			r.publish = fail
			w := r.answer(eventOne())
			assert.Equal(t, http.StatusServiceUnavailable, w.Code)
			assert.Equal(t, "1", w.Header().Get("Retry-After"))
			assert.NotContains(t, w.Body.String(), "broker")

			r.publish = nil
			assert.Len(t, r.accept(eventOne(), eventOne()), 1)
		})
	}
}

func TestEventThatAnOperatorResolvedIsADuplicate(t *testing.T) {
	r := newRig(t, newRedisStore(t), carrier)
	r.publish = func(context.Context, inbound.Event) error { return errBroker }
	require.Equal(t, http.StatusServiceUnavailable, r.status(eventOne()))
	records, _, err := r.guard.Admin().List(t.Context(), "", 100)
	require.NoError(t, err)
	_, err = r.guard.Admin().Resolve(t.Context(), records[0].RecordID, "operator", "")
	require.NoError(t, err)

	r.publish = nil
	assert.Empty(t, r.accept(eventOne()))
	assert.Len(t, r.dropped(), 1)
}

func TestDuplicateInFlightIsNeverAcknowledgedEarly(t *testing.T) {
	for name, test := range map[string]struct {
		takes       time.Duration
		err         error
		first, twin int
		republished int
	}{
		"the first is published meanwhile": {time.Second, nil, 200, 200, 0},
		"the first fails meanwhile":        {time.Second, errBroker, 503, 200, 1},
		"the first outlasts the wait":      {3 * time.Second, nil, 200, 503, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				records := memstore.New()
				first, second := newRig(t, records, carrier, defaultTimeout), newRig(t, records, carrier, defaultTimeout)
				second.source.FailOpen = true
				first.publish = func(context.Context, inbound.Event) error { time.Sleep(test.takes); return test.err }
				status := make(chan int)
				go func() { status <- first.status(eventOne()) }()
				synctest.Wait()

				began := time.Now()
				assert.Equal(t, test.twin, second.status(eventOne()))
				assert.GreaterOrEqual(t, time.Since(began), time.Second)
				assert.Equal(t, test.first, <-status)
				assert.Len(t, second.published(), test.republished)
			})
		})
	}
}

func TestPublisherThatIgnoresItsDeadlineGets503InTimeAndIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, memstore.New(), carrier, defaultTimeout)
		var calls atomic.Int64
		release := make(chan struct{})
		r.publish = func(context.Context, inbound.Event) error {
			if calls.Add(1) == 2 {
				return nil
			}
			<-release
			return errBroker
		}
		began := time.Now()
		assert.Equal(t, http.StatusServiceUnavailable, r.status(eventOne()))
		assert.Equal(t, 4*time.Second, time.Since(began))
		assert.Len(t, r.accept(eventOne()), 1, "the retry goes through while the first call hangs")

		for range 300 {
			assert.Equal(t, http.StatusServiceUnavailable, r.status(fromCarrier(`{"id":"evt_2"}`)))
			synctest.Wait()
		}
		assert.EqualValues(t, 256+1, calls.Load())

		close(release)
		synctest.Wait()
		r.publish = nil
		assert.Len(t, r.accept(fromCarrier(`{"id":"evt_2"}`)), 2)
	})
}

// slowStore delays every write.
type slowStore struct {
	store.Store
	delay time.Duration
}

func (s slowStore) Create(ctx context.Context, id string, value []byte, ttl time.Duration) ([]byte, error) {
	time.Sleep(s.delay)
	return s.Store.Create(ctx, id, value, ttl)
}

func (s slowStore) Swap(ctx context.Context, id string, old, value []byte, ttl time.Duration) ([]byte, error) {
	time.Sleep(s.delay)
	return s.Store.Swap(ctx, id, old, value, ttl)
}

func TestSlowSettlingDoesNotDelayTheAnswerPastTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, slowStore{memstore.New(), 300 * time.Millisecond}, carrier, func(c *inbound.Config) { c.Timeout = time.Second })
		r.publish = func(context.Context, inbound.Event) error { time.Sleep(500 * time.Millisecond); return nil }
		began := time.Now()
		r.accept(eventOne())
		assert.Equal(t, time.Second, time.Since(began))
		require.NoError(t, r.guard.Shutdown(t.Context()))
		assert.Len(t, r.accept(eventOne()), 1)
	})
}

func TestSenderThatHangsUpDoesNotStopThePublishing(t *testing.T) {
	r := newRig(t, newRedisStore(t), carrier)
	ctx, hangUp := context.WithCancel(t.Context())
	r.publish = func(ctx context.Context, _ inbound.Event) error {
		hangUp()
		return ctx.Err()
	}
	r.answer(eventOne().WithContext(ctx))
	assert.Len(t, r.accept(eventOne()), 1)
	assert.Len(t, r.dropped(), 1)
}

func TestStoreDownGives503UnlessTheSourceLetsEventsWithAnIDThrough(t *testing.T) {
	server := testserver.Redis(t)
	records := onRedis(t, server)
	server.Kill()
	var all sync.WaitGroup
	for name, test := range map[string]struct {
		failOpen bool
		request  *http.Request
		status   int
	}{
		"by default":           {false, eventOne(), 503},
		"an id":                {true, eventOne(), 200},
		"no id":                {true, fromCarrier(`{}`), 503},
		"an SMS without an id": {true, carrierSMS("+14155550123", "72345", "10:00", "YES"), 503},
	} {
		r := newRig(t, records, carrier)
		r.source.FailOpen = test.failOpen
		all.Go(func() {
			assert.Equal(t, test.status, r.status(test.request), name)
			if events := r.published(); test.status != http.StatusOK {
				assert.Empty(t, events, name)
			} else if assert.Len(t, events, 1) {
				assert.Equal(t, "evt_1", events[0].ID)
			}
		})
	}
	all.Wait()
}

func TestFailOpenIsOnlyForTheStore(t *testing.T) {
	r := newRig(t, newRedisStore(t), carrier)
	r.source.FailOpen = true
	gone, hangUp := context.WithCancel(t.Context())
	hangUp()
	assert.Equal(t, http.StatusServiceUnavailable, r.status(eventOne().WithContext(gone)))

	require.NoError(t, r.guard.Shutdown(t.Context()))
	assert.Equal(t, http.StatusServiceUnavailable, r.status(eventOne()))
	assert.Empty(t, r.published())
}

func TestBodyLimitIsASettingWhoseDefaultIs5MiB(t *testing.T) {
	for setting, limit := range map[int64]int{0: 5 << 20, 100: 100} {
		r := newRig(t, memstore.New(), carrier, func(c *inbound.Config) { c.MaxBodyBytes = setting })
		largest := `{"id":1}` + strings.Repeat(" ", limit-8)
		chunked := fromCarrier(largest + " ")
		chunked.ContentLength = -1
		for _, request := range []*http.Request{fromCarrier(largest + " "), chunked} {
			w := r.answer(request)
			assert.Equal(t, http.StatusRequestEntityTooLarge, w.Code)
			assert.Contains(t, w.Body.String(), fmt.Sprint(limit))
		}
		assert.Len(t, r.accept(fromCarrier(largest)), 1)
	}
}

func TestDuplicateWithAnotherBodyIsMarked(t *testing.T) {
	r := newRig(t, newRedisStore(t), carrier)
	events := r.accept(fromCarrier(`{"id":1,"sum":5}`), fromCarrier("{ \"id\": 1, \"sum\": 5 }\n"), fromCarrier(`{"id":1,"sum":50}`))
	assert.Len(t, events, 1)
	twins := r.dropped()
	require.Len(t, twins, 2)
	assert.Equal(t, []bool{false, true}, []bool{twins[0].Differs, twins[1].Differs})
}

func TestRecordOfTheFirstReleaseStillStopsItsDuplicate(t *testing.T) {
	r := newRig(t, newRedisStore(t), carrier)
	attempt := made(r.guard.Adapter().Begin(t.Context(), adapter.Request{Source: r.source.Name, Key: "evt_1", Operation: "inbound hmac"}))
	attempt.Settle(adapter.Result{Answer: []byte(`{"id":"evt_1","receivedAt":"2027-01-02T10:00:00.123Z"}`)})
	assert.Empty(t, r.accept(eventOne()))
	twin := r.dropped()[0]
	assert.Equal(t, "2027-01-02T10:00:00.123Z", twin.FirstAt.Format(time.RFC3339Nano))
	assert.False(t, twin.Differs)
}

func TestRefusalsAskForARetryOnlyWhereOneCanHelp(t *testing.T) {
	r := newRig(t, newRedisStore(t), carrier, func(c *inbound.Config) {
		c.Source = func(r *http.Request) (inbound.Source, error) {
			switch r.URL.Path {
			case "/unknown":
				return inbound.Source{}, fmt.Errorf("no row: %w", inbound.ErrUnknownSource)
			case "/database-down":
				return inbound.Source{}, errors.New("no database")
			case "/nameless":
				return inbound.Source{Tenant: "acme", Sender: carrier}, nil
			}
			return inbound.Source{Name: "carrier", Tenant: "acme", Sender: carrier}, nil
		}
	})
	for path, status := range map[string]int{"/unknown": 404, "/database-down": 503, "/nameless": 503} {
		request := eventOne()
		request.URL.Path = path
		assert.Equal(t, status, r.status(request), path)
	}
	broken := eventOne()
	broken.Body = io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))
	assert.Equal(t, http.StatusServiceUnavailable, r.status(broken))

	w := r.answer(fetched("id=1"))
	assert.Equal(t, http.StatusMethodNotAllowed, w.Code)
	assert.Equal(t, "POST", w.Header().Get("Allow"))
	assert.Empty(t, r.published())
}

func TestStuckDuplicateHookDelaysNothingAndIsToldWhatWasLost(t *testing.T) {
	entered, release := make(chan struct{}, 2), make(chan struct{})
	var reported, lost int
	r := newRig(t, newRedisStore(t), carrier, func(c *inbound.Config) {
		c.OnTwins = func(twins []inbound.Twin, missed int) {
			entered <- struct{}{}
			<-release
			reported, lost = reported+len(twins), lost+missed
		}
	})
	r.accept(eventOne(), eventOne())
	<-entered
	for range 10_007 {
		r.accept(eventOne())
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, r.Flush(ended), context.Canceled)

	close(release)
	require.NoError(t, r.Flush(t.Context()))
	assert.Equal(t, 10_001, reported)
	assert.Equal(t, 7, lost)
}

func TestDuplicateHookThatPanicsIsCalledAgain(t *testing.T) {
	calls := 0
	r := newRig(t, newRedisStore(t), carrier, func(c *inbound.Config) {
		c.OnTwins = func([]inbound.Twin, int) { calls++; panic("hook") }
	})
	for range 3 {
		r.accept(eventOne())
		require.NoError(t, r.Flush(t.Context()))
	}
	assert.Equal(t, 2, calls)
	assert.Contains(t, r.logged(), "duplicates were not reported")
}

func TestLogsHoldNoBodiesOrSecrets(t *testing.T) {
	records := newRedisStore(t)
	for name, provider := range providers {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, records, made(provider.sender(liveSecret)))
			r.answer(provider.deliver(otherSecret, "private1", "private"))
			r.answer(posted("private=%private"))
			r.accept(provider.deliver(liveSecret, "private1", "private"), provider.deliver(liveSecret, "private1", "private"))
			r.publish = func(_ context.Context, event inbound.Event) error { panic(string(event.Body)) }
			r.answer(provider.deliver(liveSecret, "private2", "private"))

			assert.Equal(t, 3, strings.Count(r.logged(), "delivery refused"))
			for _, hidden := range []string{"private", "4155550123", liveSecret[6:]} {
				assert.NotContains(t, r.logged()+fmt.Sprintf("%+v", *r.source.Sender), hidden)
			}
		})
	}
}

func TestNewNamesEachWrongSetting(t *testing.T) {
	_, err := inbound.New(inbound.Config{Timeout: -time.Second, MaxBodyBytes: -1})
	for _, setting := range []string{"Guard", "Publisher", "Source", "Timeout", "MaxBodyBytes"} {
		assert.ErrorContains(t, err, setting)
	}
	small := made(guard.New(guard.Config{Store: memstore.New(), Scope: func(context.Context) string { return "" }, MaxAnswerBytes: 10}))
	_, err = inbound.New(inbound.Config{Guard: small})
	assert.ErrorContains(t, err, "MaxAnswerBytes")
}

// severed is a store that its gateway can no longer write to, as after a crash.
type severed struct{ store.Store }

func (severed) Swap(context.Context, string, []byte, []byte, time.Duration) ([]byte, error) {
	return nil, store.ErrNotWritten
}

func TestEventOfADeadGatewayGetsThroughBeforeTwilioGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		records := memstore.New()
		dead, alive := newRig(t, severed{records}, carrier, defaultTimeout), newRig(t, records, carrier, defaultTimeout)
		dead.publish = func(context.Context, inbound.Event) error { return errBroker }
		require.Equal(t, http.StatusServiceUnavailable, dead.status(eventOne()))
		gone, cancel := context.WithCancel(t.Context())
		cancel()
		require.Error(t, dead.guard.Shutdown(gone))

		began := time.Now()
		assert.Equal(t, http.StatusServiceUnavailable, alive.status(eventOne()))
		assert.Len(t, alive.accept(eventOne()), 1)
		assert.Less(t, time.Since(began), 4*time.Second)
	})
}
