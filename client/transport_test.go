package client_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/client"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/middleware"
)

const cutShort = `{"error":{"code":"IDEMPOTENCY_BODY_INCOMPLETE","retryable":true}}`

func graphQLError(code string, retryable bool) string {
	return fmt.Sprintf(`{"errors":[{"path":["pay",0],"extensions":{"code":%q,"retryable":%t}}],"data":null}`, code, retryable)
}

func TestAKeyedWriteIsSentAgainUnchanged(t *testing.T) {
	for name, first := range map[string]http.HandlerFunc{
		"no reply":               hangUp,
		"a broken body":          flushed(answer(200, `{"id"`, "Content-Length", "8"), hangUp),
		"a broken chunked body":  flushed(answer(200, `{"id"`), hangUp),
		"500":                    answer(500, `oops`),
		"504":                    answer(504, ``),
		"408":                    answer(408, ``),
		"429":                    answer(429, ``),
		"Bird's in progress":     answer(409, `{"error":{"code":"E01004"}}`),
		"Bird's unavailable":     answer(503, `{"error":{"code":"E01033"}}`),
		"the IETF's in progress": answer(409, `{"code":"IDEMPOTENCY_IN_PROGRESS"}`, "Content-Type", "application/problem+json"),
		"a 409 with Retry-After": answer(409, `{"title":"A request is outstanding"}`, "Retry-After", "0"),
		"an upload cut short":    answer(400, cutShort),
		"GraphQL in progress":    answer(200, graphQLError("IDEMPOTENCY_IN_PROGRESS", true)),
		"GraphQL unavailable":    answer(200, graphQLError("IDEMPOTENCY_UNAVAILABLE", true)),
		"GraphQL retryable":      answer(200, graphQLError("SHUTTING_DOWN", true)),
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, first, first, ok)
			got, err := post(keyed(t), newClient(t, client.Config{}), s.URL, `{"n":1}`)
			require.NoError(t, err)
			require.Equal(t, reply{status: 200, body: `{"id":1}`}, got)
			keys, bodies := s.seen()
			require.Equal(t, []string{"k", "k", "k"}, keys)
			require.Equal(t, slices.Repeat([]string{`{"n":1}`}, 3), bodies)
		})
	}
}

func TestAnAnswerIsHandedOverAtOnce(t *testing.T) {
	for name, want := range map[string]reply{
		"a refusal":               {status: 400, body: `{"error":{"code":"E01002"}}`},
		"a reused key":            {status: 409, body: `{"error":{"code":"E01005"}}`},
		"a result not kept":       {status: 409, body: `{"error":{"code":"IDEMPOTENCY_RESULT_UNAVAILABLE"}}`},
		"no credentials":          {status: 401},
		"a replayed 500":          {status: 500, body: `{}`, replayed: true},
		"a GraphQL error":         {status: 200, body: graphQLError("IDEMPOTENCY_KEY_REUSE", false)},
		"data that spells a code": {status: 201, body: `{"code":"E01004","retryable":true}`},
		"malformed JSON":          {status: 200, body: `{"id"`},
		"a replayed field": {status: 200, body: `{"errors":[{"path":["pay",1],"extensions":{"retryable":true}}],
			"extensions":{"idempotency":{"pay":{"replayed":true}}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, answer(want.status, want.body, "Idempotency-Replay", fmt.Sprint(want.replayed)), ok)
			got, err := post(keyed(t), newClient(t, client.Config{}), s.URL, `{}`)
			require.NoError(t, err)
			require.Equal(t, want, got)
			require.Len(t, s.sentKeys(), 1)
		})
	}
}

func TestAWriteWithoutAKeyIsSentOnce(t *testing.T) {
	for name, first := range map[string]http.HandlerFunc{"no reply": hangUp, "502": answer(502, ``)} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, first, ok)
			_, err := post(t.Context(), newClient(t, client.Config{}), s.URL, `{}`)
			require.Empty(t, requireUnknown(t, err).Key)
			require.Equal(t, []string{""}, s.sentKeys())
		})
	}
}

func TestAReadIsRetriedAndGetsNoKey(t *testing.T) {
	s := serve(t, hangUp, answer(503, `down`))
	request, err := http.NewRequestWithContext(keyed(t), http.MethodGet, s.URL, nil)
	require.NoError(t, err)
	got, err := do(newClient(t, client.Config{AutoKey: true, Attempts: 3}), request)
	require.NoError(t, err)
	require.Equal(t, reply{status: 503, body: "down"}, got)
	require.Equal(t, []string{"", "", ""}, s.sentKeys())
}

func TestTheOutcomeIsUnknownUnlessAReplyAnswersTheWrite(t *testing.T) {
	const lost = `{"error":{"code":"IDEMPOTENCY_OUTCOME_UNKNOWN"}}`
	unavailable := answer(503, `{"error":{"code":"E01033"}}`)
	for name, test := range map[string]struct {
		replies          []http.HandlerFunc
		attempts, status int
		final            bool
	}{
		"no reply ever":                  {[]http.HandlerFunc{hangUp}, 3, 0, false},
		"always in progress":             {[]http.HandlerFunc{answer(409, `{"error":{"code":"E01004"}}`)}, 3, 409, false},
		"a lost reply, then an outage":   {[]http.HandlerFunc{hangUp, unavailable}, 3, 503, false},
		"a lost reply, then a 401":       {[]http.HandlerFunc{hangUp, answer(401, ``)}, 2, 401, false},
		"a lost reply, then a redirect":  {[]http.HandlerFunc{hangUp, answer(307, ``, "Location", "/other")}, 2, 307, false},
		"a lost reply, then cut uploads": {[]http.HandlerFunc{hangUp, answer(400, cutShort)}, 3, 400, false},
		"a lost reply, then a refusal":   {[]http.HandlerFunc{hangUp, answer(400, `{"error":{"code":"E01002"}}`)}, 2, 400, false},
		"a lost reply, then a 413":       {[]http.HandlerFunc{hangUp, answer(413, ``)}, 2, 413, false},
		"a lost reply, then no support":  {[]http.HandlerFunc{hangUp, answer(200, graphQLError("IDEMPOTENCY_NOT_SUPPORTED", false))}, 2, 200, false},
		"a 429, then an outage":          {[]http.HandlerFunc{answer(429, ``), unavailable}, 3, 503, false},
		"the server does not know":       {[]http.HandlerFunc{answer(409, lost)}, 1, 409, true},
		"nor does it in GraphQL":         {[]http.HandlerFunc{answer(200, graphQLError("IDEMPOTENCY_OUTCOME_UNKNOWN", false))}, 1, 200, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, test.replies...)
			_, err := post(client.WithKey(t.Context(), "secret"), newClient(t, client.Config{Attempts: 3}), s.URL, `{}`)
			unknown := requireUnknown(t, err)
			require.Equal(t, "secret", unknown.Key)
			require.NotContains(t, err.Error(), "secret")
			require.Equal(t, test.status, unknown.Status)
			require.Equal(t, test.final, unknown.Final)
			require.Equal(t, test.attempts, unknown.Attempts)
			require.Len(t, s.sentKeys(), test.attempts)
		})
	}

	t.Run("being turned away every time is handed over", func(t *testing.T) {
		for status, body := range map[int]string{503: `{"error":{"code":"E01033"}}`, 400: cutShort, 429: ``} {
			got, err := post(keyed(t), newClient(t, client.Config{Attempts: 3}), serve(t, answer(status, body)).URL, `{}`)
			require.NoError(t, err)
			require.Equal(t, reply{status: status, body: body}, got)
		}
	})
}

func TestASilentResendByNetHTTPCountsAsDoubt(t *testing.T) {
	s := serve(t, ok, hangUp, answer(401, ``))
	c := newClient(t, client.Config{Attempts: 1})
	_, err := post(keyed(t), c, s.URL, `{}`) // Leaves a connection to reuse.
	require.NoError(t, err)

	_, err = do(c, newPost(keyed(t), s.URL, nil)) // Nothing can stop the resending of a request without a body.
	require.Equal(t, 401, requireUnknown(t, err).Status)
}

func TestAWriteThatNeverLeftIsNotInDoubt(t *testing.T) {
	untrusted := httptest.NewUnstartedServer(ok)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()

	for url, wantAttempts := range map[string]int{
		fmt.Sprintf("http://127.0.0.1:%d", testserver.FreePort(t)): 3,
		untrusted.URL: 1,
	} {
		attempts, base := 0, &http.Transport{}
		_, err := post(keyed(t), newClient(t, client.Config{Attempts: 3, Base: transportFunc(func(r *http.Request) (*http.Response, error) {
			attempts++
			return base.RoundTrip(r)
		})}), url, `{}`)
		requireNotRun(t, err)
		require.Equal(t, wantAttempts, attempts, url)
	}
	_, err := post(keyed(t), newClient(t, client.Config{Delay: time.Minute}), "ftp://127.0.0.1", `{}`)
	requireNotRun(t, err)
}

func TestAContextThatEndsAfterSendingGivesTheKeyAndItsOwnError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		cancel()
		stall(w, r)
	})
	c := newClient(t, client.Config{AutoKey: true})
	_, err := post(ctx, c, s.URL, `{}`)
	require.ErrorIs(t, err, context.Canceled)
	key := requireUnknown(t, err).Key
	require.Equal(t, []string{key}, s.sentKeys())

	_, err = post(ctx, c, s.URL, `{}`)
	requireNotRun(t, err)
	require.Len(t, s.sentKeys(), 1)
}

// timed answers in a synctest bubble, and returns when each attempt began.
func timed(ctx context.Context, t *testing.T, config client.Config, handlers ...http.HandlerFunc) (starts []time.Duration, err error) {
	begin := time.Now()
	config.Base = transportFunc(func(r *http.Request) (*http.Response, error) {
		w := httptest.NewRecorder()
		starts = append(starts, time.Since(begin))
		handlers[min(len(starts), len(handlers))-1](w, r)
		if err := context.Cause(r.Context()); err != nil {
			return nil, err
		}
		return w.Result(), nil
	})
	_, err = post(ctx, newClient(t, config), "http://shop.test", `{}`)
	return starts, err
}

func TestRetryAfterIsHonouredOrEndsTheCall(t *testing.T) {
	const never, ignored = -1, 0
	for value, want := range map[string]time.Duration{
		"7":                             7 * time.Second,
		"Tue, 01 Jan 2030 00:00:09 GMT": 9 * time.Second, // by the server's clock
		"Mon, 01 Jan 1990 00:00:00 GMT": ignored,
		"-5":                            ignored,
		"soon":                          ignored,
		"3600":                          never,
		"99999999999999999999999":       never,
		"Fri, 31 Dec 9999 23:59:59 GMT": never,
	} {
		synctest.Test(t, func(t *testing.T) {
			begin := time.Now()
			starts, err := timed(keyed(t), t, client.Config{},
				answer(503, ``, "Retry-After", value, "Date", "Tue, 01 Jan 2030 00:00:00 GMT"), ok)
			if want == never {
				require.Equal(t, value, requireUnknown(t, err).Header.Get("Retry-After"))
				require.Zero(t, time.Since(begin), value)
				return
			}
			require.NoError(t, err)
			require.Equal(t, want, starts[1].Truncate(time.Second), value)
		})
	}
}

func TestPausesGrowAndNoAttemptStartsAfterPatience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		starts, err := timed(keyed(t), t, client.Config{Delay: time.Second, Patience: time.Minute}, answer(500, ``))
		_ = requireUnknown(t, err)
		require.Greater(t, len(starts), 4)
		require.Less(t, starts[len(starts)-1], time.Minute)
		for i := range len(starts) - 1 {
			require.InEpsilon(t, time.Second<<i, starts[i+1]-starts[i], 0.51)
		}
	})
}

func TestCancellingEndsAPause(t *testing.T) {
	for _, status := range []int{500, 408, 429} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(keyed(t))
			time.AfterFunc(time.Second, cancel)
			starts, err := timed(ctx, t, client.Config{}, answer(status, ``, "Retry-After", "60"))
			require.ErrorIs(t, err, context.Canceled)
			require.Equal(t, "k", requireUnknown(t, err).Key)
			require.Len(t, starts, 1)
		})
	}
}

func TestOnlyAnAttemptThatCanBeRepeatedIsTimedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		starts, err := timed(keyed(t), t, client.Config{}, stall, ok)
		require.NoError(t, err)
		require.Equal(t, 30*time.Second, starts[1].Truncate(time.Second))

		_, err = timed(t.Context(), t, client.Config{}, func(http.ResponseWriter, *http.Request) { <-time.After(time.Hour) })
		require.NoError(t, err)
	})
}

func TestTheRealMiddlewareRunsARetriedWriteOnce(t *testing.T) {
	for _, status := range []int{201, 429, 500} {
		var runs atomic.Int32
		handler := guarded(t, func(w http.ResponseWriter, r *http.Request) {
			answer(status, fmt.Sprint(runs.Add(1)))(w, r)
		})
		s := serve(t, unheard(handler), handler)
		got, err := post(keyed(t), newClient(t, client.Config{}), s.URL, `{}`)
		require.NoError(t, err)
		require.Equal(t, reply{status, "1", true}, got)
		require.Len(t, s.sentKeys(), 2)
	}
}

func TestADuplicateIsRetriedAndAChangedBodyIsNot(t *testing.T) {
	for reuse, options := range map[int][]middleware.HTTPOption{409: nil, 422: {middleware.WithIETF()}} {
		t.Run(fmt.Sprint(reuse), func(t *testing.T) {
			t.Parallel()
			started, finish := make(chan struct{}), make(chan struct{})
			handler := guarded(t, func(w http.ResponseWriter, r *http.Request) {
				close(started)
				<-finish
				ok(w, r)
			}, options...)
			s := serve(t, func(w http.ResponseWriter, r *http.Request) {
				go handler(httptest.NewRecorder(), r.Clone(t.Context()))
				<-started
				hangUp(w, r)
			}, func(w http.ResponseWriter, r *http.Request) {
				handler(w, r)
				close(finish)
			}, handler)
			c := newClient(t, client.Config{})

			got, err := post(keyed(t), c, s.URL, `{}`)
			require.NoError(t, err)
			require.Equal(t, reply{200, `{"id":1}`, true}, got)
			sent := len(s.sentKeys())

			got, err = post(keyed(t), c, s.URL, `{"changed":true}`)
			require.NoError(t, err)
			require.Equal(t, reuse, got.status)
			require.Len(t, s.sentKeys(), sent+1)
		})
	}
}

func TestABadSettingIsNamed(t *testing.T) {
	for name, config := range map[string]client.Config{
		"Attempts": {Attempts: -1}, "Patience": {Patience: -1}, "AttemptTimeout": {AttemptTimeout: -1}, "Delay": {Delay: -1},
	} {
		_, err := client.NewTransport(config)
		require.ErrorContains(t, err, name)
	}
}
