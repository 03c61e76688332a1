package inbound_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/store/redisstore"
)

// rig is a gateway with one source, and all that comes out of it.
type rig struct {
	*inbound.Gateway
	t      testing.TB
	guard  *guard.Guard
	source inbound.Source
	// publish decides the fate of a call to Publish, if it is set.
	publish func(context.Context, inbound.Event) error

	mu     sync.Mutex // guards the fields below
	events []inbound.Event
	twins  []inbound.Twin
	log    strings.Builder
	// operations counts the guard's events, as metrics do.
	operations map[string]int
}

func onRedis(t testing.TB, server *testserver.RedisServer) store.Store {
	t.Helper()
	records, err := redisstore.New(t.Context(), server.Client(), redisstore.WithLogger(zerolog.Nop()))
	require.NoError(t, err)
	return records
}

func newRedisStore(t testing.TB) store.Store { return onRedis(t, testserver.Redis(t)) }

func newRig(t testing.TB, records store.Store, sender *inbound.Sender, changes ...func(*inbound.Config)) *rig {
	t.Helper()
	r := &rig{t: t, source: inbound.Source{Name: t.Name(), Tenant: "acme", Sender: sender}}
	logger := zerolog.New(r)
	r.operations = map[string]int{}
	r.guard = made(guard.New(guard.Config{
		Store: records, Scope: func(context.Context) string { return "" }, Logger: &logger,
		Observer: func(_ context.Context, event guard.Event) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.operations[event.Operation]++
		},
	}))
	config := inbound.Config{
		Guard: r.guard, Publisher: r, Logger: &logger, Timeout: time.Minute,
		Source: func(*http.Request) (inbound.Source, error) { return r.source, nil },
		OnTwins: func(twins []inbound.Twin, _ int) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.twins = append(r.twins, twins...)
		},
	}
	for _, change := range changes {
		change(&config)
	}
	r.Gateway = made(inbound.New(config))
	t.Cleanup(func() { _ = r.guard.Shutdown(t.Context()) }) // The context has ended, so delayed writes are given up.
	return r
}

func defaultTimeout(c *inbound.Config) { c.Timeout = 0 }

func made[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) Publish(ctx context.Context, event inbound.Event) error {
	if r.publish != nil {
		if err := r.publish(ctx, event); err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, event)
	return nil
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) answer(request *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	r.ServeHTTP(w, request)
	return w
}

func (r *rig) status(request *http.Request) int { return r.answer(request).Code }

// accept requires 200 for each request, and returns every event so far.
func (r *rig) accept(requests ...*http.Request) []inbound.Event {
	r.t.Helper()
	for i, request := range requests {
		w := r.answer(request)
		require.Equal(r.t, http.StatusOK, w.Code, "delivery %d: %s", i+1, w.Body)
	}
	return r.published()
}

func (r *rig) published() []inbound.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.events)
}

func (r *rig) dropped() []inbound.Twin {
	require.NoError(r.t, r.Flush(r.t.Context()))
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.twins)
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

func (r *rig) counted(operation string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.operations[operation]
}

func idsOf(events []inbound.Event) (ids []string) {
	for _, event := range events {
		ids = append(ids, event.ID)
	}
	return ids
}

// byPaths is a sender whose deliveries fromCarrier signs.
func byPaths(config inbound.HMACConfig) *inbound.Sender {
	config.Header = "X-Signature"
	return made(inbound.HMAC(config, liveSecret))
}

// distinctIDs counts what a consumer that is unique on the id would keep.
func distinctIDs(events []inbound.Event) int {
	ids := map[string]bool{}
	for _, event := range events {
		ids[event.ID] = true
	}
	return len(ids)
}
