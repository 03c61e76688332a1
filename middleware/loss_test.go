package middleware_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/client"
	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/middleware"
	"github.com/gqlonce/gqlonce/middleware/internal/testgraph"
)

func TestNoKeyRunsAgainAfterAFlushUnderTwoInstances(t *testing.T) {
	a := newApp(t)
	var log bytes.Buffer
	a.config.Logger = new(zerolog.New(zerolog.SyncWriter(&log)).Level(zerolog.ErrorLevel))
	instances, date := []instance{a.serve(), a.serve()}, time.Now().Unix()
	sendAll := func(shift int) map[string]int {
		codes := make([]string, 1000)
		var senders sync.WaitGroup
		for sender := range 8 {
			senders.Go(func() {
				for n := sender; n < len(codes); n += 8 {
					key := fmt.Sprint("order-", n)
					if n%4 < 2 {
						key = fmt.Sprintf("once_%d_%d", date, n)
					}
					codes[n] = instances[(n+shift)%2].keyed(key).send(keyless).code()
				}
			})
		}
		senders.Wait()
		counts := map[string]int{}
		for _, code := range codes {
			counts[code]++
		}
		return counts
	}
	assert.Equal(t, map[string]int{"": 1000}, sendAll(0))
	time.Sleep(time.Until(time.Unix(date+1, 0))) // Clients date their keys minutes back, which this one could not.
	require.NoError(t, a.redis().Client().FlushAll(t.Context()).Err())

	assert.Equal(t, map[string]int{"OUTCOME_UNKNOWN": 500, "UNAVAILABLE": 500}, sendAll(1))
	a.ran(1000)
	assert.Contains(t, log.String(), `{"level":"error","outcome":"store_lost"`)

	_, err := a.guard().Admin().AcceptLoss(t.Context())
	require.NoError(t, err)
	assert.Empty(t, instances[0].keyed("new").send(keyless).Errors)
}

func TestRetryJustAfterRetentionIsRefusedWithTheServersTimes(t *testing.T) {
	testserver.SkipIfShort(t)
	a := newApp(t)
	a.config.Retention = 2 * time.Second
	graphQL, plain, ietf := a.serve(), a.endpoint(echo), a.endpoint(echo, middleware.WithIETF())
	key := fmt.Sprintf("once_%d_", time.Now().Unix()+1)
	require.Empty(t, graphQL.keyed(key+"a").send(keyless).Errors)
	require.Equal(t, http.StatusCreated, plain.keyed(key+"b").post("").status)
	require.Eventually(t, func() bool { return len(a.records()) == 0 }, time.Minute, 50*time.Millisecond)

	refused := graphQL.keyed(key + "a").send(keyless)
	require.Equal(t, "OUTCOME_UNKNOWN", refused.code())
	var bird struct{ Error map[string]any }
	var problem map[string]any
	require.NoError(t, json.Unmarshal([]byte(plain.keyed(key+"b").post("").body), &bird))
	require.NoError(t, json.Unmarshal([]byte(ietf.keyed(key+"b").post("").body), &problem))
	extensions := refused.Errors[0].Extensions
	for _, times := range [][2]any{
		{extensions["serverTime"], extensions["remembersFrom"]},
		{bird.Error["server_time"], bird.Error["remembers_from"]},
		{problem["server_time"], problem["remembers_from"]},
	} {
		now, err := time.Parse(time.RFC3339, fmt.Sprint(times[0]))
		require.NoError(t, err)
		from, err := time.Parse(time.RFC3339, fmt.Sprint(times[1]))
		require.NoError(t, err)
		assert.WithinDuration(t, time.Now(), now, time.Minute)
		assert.Equal(t, a.config.Retention, now.Sub(from))
	}
	a.ran(2)
}

func TestGoClientTakesANewKeyOnlyWhereTheOldOneProvablyNeverRan(t *testing.T) {
	testserver.SkipIfShort(t)
	a := newApp(t)
	a.config.Scope = func(context.Context) string { return "ada" }
	graphQL, restarted := a.handler(nil), a.handler(nil)
	i := a.listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if a.runs.Load() == 2 { // The first instance would still have the answer in its own memory.
			restarted.ServeHTTP(w, r)
		} else if graphQL.ServeHTTP(w, r); a.runs.Load() == 2 { // The order is placed, forgotten and never reported.
			time.Sleep(time.Second)
			assert.NoError(t, a.redis().Client().FlushAll(t.Context()).Err())
			panic(http.ErrAbortHandler)
		}
	}))
	transport, err := client.NewTransport(client.Config{AutoKey: true, Base: &http.Transport{}})
	require.NoError(t, err)
	defer transport.CloseIdleConnections()
	order := func() error {
		body := `{"query": "mutation { orderMaybe(input: {}) { id } }"}`
		response, err := (&http.Client{Transport: transport}).Post(i.url, "application/json", strings.NewReader(body))
		if err == nil {
			response.Body.Close()
		}
		return err
	}

	time.Sleep(time.Second)
	// The store is new, so a key that is dated minutes back is refused at first.
	require.NoError(t, order())
	a.ran(1)

	var unknown *client.UnknownOutcomeError
	require.ErrorAs(t, order(), &unknown)
	assert.Contains(t, string(unknown.Body), guard.CodeOutcomeUnknown)
	a.ran(2)
}

func TestAnOwnerStoresItsAnswerAlthoughARetryWasRefusedAfterAFlush(t *testing.T) {
	a := newApp(t)
	redis := a.redis().Client()
	entered, resume, first := make(chan struct{}), make(chan struct{}), make(chan string)
	a.work = func(_ context.Context, o *testgraph.Order) (*testgraph.Order, error) {
		close(entered)
		<-resume
		return o, nil
	}
	one, two := a.serve(), a.serve()
	go func() { first <- one.keyed("k").send(keyless).code() }()
	<-entered
	require.NoError(t, redis.FlushAll(t.Context()).Err())
	assert.Equal(t, "UNAVAILABLE", two.keyed("k").send(keyless).code())
	close(resume)
	assert.Empty(t, <-first)
	assert.Empty(t, two.keyed("k").send(keyless).code())
	a.ran(1)
}

func TestTheClientReplacesOnlyTheKeyThatWasRefused(t *testing.T) {
	a := newApp(t)
	a.config.Scope = func(context.Context) string { return "ada" }
	i := a.serve()
	transport, err := client.NewTransport(client.Config{AutoKey: true})
	require.NoError(t, err)
	defer transport.CloseIdleConnections()
	post := func(ctx context.Context, body string) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, i.url, strings.NewReader(body))
		require.NoError(t, err)
		request.Header.Set("Content-Type", "application/json")
		response, err := transport.RoundTrip(request)
		if err == nil {
			response.Body.Close()
		}
		return err
	}
	// The client sees only a hash, so it cannot know that the second field has a key of its own.
	const query = `mutation($k: String) { a: orderMaybe(input: {}) { id } b: orderMaybe(input: {}, idempotencyKey: $k) { id } }`
	persisted := fmt.Sprintf(`"extensions":{"persistedQuery":{"version":1,"sha256Hash":"%x"}}`, sha256.Sum256([]byte(query)))
	i.do(http.MethodPost, "/", fmt.Sprintf(`{"query":%q,%s}`, query, persisted))
	a.runs.Store(0)
	time.Sleep(time.Second) // The store's memory must be longer than a request takes.
	require.Error(t, post(t.Context(), fmt.Sprintf(`{"variables":{"k":%q},%s}`, client.NewKey(), persisted)))
	a.ran(1)

	order, sent := `{"query":"mutation { orderMaybe(input: {}) { id } }"}`, time.Now()
	var refused *client.UnknownOutcomeError
	require.ErrorAs(t, post(client.WithKey(t.Context(), client.NewKey()), order), &refused)
	assert.Empty(t, refused.Replacement(sent.Add(-time.Hour)))
	require.NoError(t, post(client.WithKey(t.Context(), refused.Replacement(sent)), order))
	a.ran(2)
}
