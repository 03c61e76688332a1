package middleware_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/middleware"
)

// guarded counts h's runs, and puts it behind a guard of its own.
func (a *app) guarded(h http.HandlerFunc, opts ...middleware.HTTPOption) http.Handler {
	return middleware.HTTP(a.guard(), opts...)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Run", fmt.Sprint(a.runs.Add(1)))
		h(w, r)
	}))
}

func (a *app) endpoint(h http.HandlerFunc, opts ...middleware.HTTPOption) instance {
	return a.listen(a.guarded(h, opts...)).keyed("k")
}

func (i instance) post(body string) reply { return i.do(http.MethodPost, "/orders", body) }

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.WriteHeader(http.StatusCreated)
	_, _ = w.Write(body)
}

// bird returns a refusal as "status code name retryable".
func (r reply) bird() string {
	var body struct {
		Error struct {
			Type, Code, Name, Message string
			Retryable                 *bool
		}
	}
	_ = json.Unmarshal([]byte(r.body), &body)
	e := body.Error
	if e.Type == "" || e.Message == "" || e.Retryable == nil || r.replayed() || *e.Retryable != (r.header.Get("Retry-After") != "") {
		return fmt.Sprintf("not a refusal: %d %v %s", r.status, r.header, r.body)
	}
	return fmt.Sprint(r.status, " ", e.Code, " ", e.Name, " ", *e.Retryable)
}

func assertHTTPReplay(t *testing.T, first, retry reply) {
	t.Helper()
	assert.False(t, first.replayed())
	assert.True(t, retry.replayed(), retry.body)
	assert.Equal(t, first.status, retry.status)
	assert.Equal(t, first.header.Get("Run"), retry.header.Get("Run"))
	assert.True(t, first.body == retry.body, "%.100s, then %.100s", first.body, retry.body) //nolint:testifylint // A diff could be megabytes.
}

func TestReplayHasTheHandlersOwnHeaders(t *testing.T) {
	a := newApp(t)
	inner := a.guarded(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		for name, value := range map[string]string{
			"Location": "/orders/1", "ETag": `"v1"`, "Cache-Control": "private",
			"Set-Cookie": "session=1", "Connection": "X-Hop", "X-Hop": "1",
		} {
			w.Header().Set(name, value)
		}
		w.Header()["set-cookie"] = []string{"other=1"}
		w.Header().Add("Link", "</inner>")
		w.Header().Del("X-Frame-Options")
		echo(w, r)
		w.Header().Set("Too-Late", "1")
	})
	i := a.listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id := r.Header.Get("Attempt")
		for _, name := range []string{"Request-Id", "Link", "Cache-Control", "X-Frame-Options"} {
			w.Header().Set(name, id)
		}
		inner.ServeHTTP(w, r)
	}))
	first, retry := i.keyed(`"abc"`).with("Attempt", "1").post("<p>order"), i.keyed("abc").with("Attempt", "2").post("<p>order")
	assertHTTPReplay(t, first, retry)
	assert.Len(t, first.header.Values("Set-Cookie"), 2)
	retry.header.Del("Date")
	assert.Equal(t, http.Header{
		"Location": {"/orders/1"}, "Etag": {`"v1"`}, "Cache-Control": {"private"}, "Link": {"2", "</inner>"}, "Request-Id": {"2"},
		"Run": {"1"}, "Content-Type": {"text/html; charset=utf-8"}, "Content-Length": {"8"}, "Idempotency-Replay": {"true"},
	}, retry.header)
}

func TestAnyChangeToTheRequestIsKeyReuse(t *testing.T) {
	a := newApp(t)
	inner, mux := a.guarded(echo), http.NewServeMux()
	mux.Handle("/a/", http.StripPrefix("/a", inner))
	mux.Handle("/b/", http.StripPrefix("/b", inner))
	i := a.listen(mux).keyed("k")
	first := i.do("POST", "/a/orders?x=1&y=2", `{"a":1}`)
	for _, changed := range [][3]string{
		{"PUT", "/a/orders?x=1&y=2", `{"a":1}`}, {"POST", "/b/orders?x=1&y=2", `{"a":1}`}, {"POST", "/a/orders?y=2&x=1", `{"a":1}`},
		{"POST", "/a/orders?x=1&y=2", `{"a": 1}`}, {"POST", "/a/orders?x=1&y=", `2{"a":1}`},
	} {
		assert.Equal(t, "409 E01005 IdempotencyKeyReuse false", i.do(changed[0], changed[1], changed[2]).bird())
	}
	assertHTTPReplay(t, first, i.do("POST", "/a/orders?x=1&y=2", `{"a":1}`))
	assert.Equal(t, "2", i.with("Caller", "bob").do("POST", "/a/orders?x=1&y=2", `{"a":1}`).header.Get("Run"))
}

func TestDuplicateInFlightIsRefusedAtOnceOrWaits(t *testing.T) {
	a, g := newApp(t), newGate()
	slow := func(w http.ResponseWriter, r *http.Request) { g.pass(); echo(w, r) }
	owner, other, patient := a.endpoint(slow), a.endpoint(slow), a.endpoint(slow, middleware.WithWait(time.Minute))
	first := inBackground(func() reply { return owner.post("a") })
	<-g.entered
	waited := inBackground(func() reply { return patient.post("a") })
	for _, i := range []instance{owner, other} {
		assert.Equal(t, "409 E01004 RequestInProgress true", i.post("a").bird())
		assert.Equal(t, "409 E01005 IdempotencyKeyReuse false", i.post("b").bird())
	}
	close(g.open)
	assertHTTPReplay(t, <-first, <-waited)
	a.ran(1)
}

func TestRefusalsRunNothing(t *testing.T) {
	a := newApp(t)
	i := a.endpoint(echo, middleware.WithRequiredKey(), middleware.WithMaxBodyBytes(4))
	for _, keys := range [][]string{nil, {""}, {strings.Repeat("k", 256)}, {"a", "b"}} {
		assert.Equal(t, "400 E01002 InvalidRequest false", i.keyed(keys...).post("").bird())
	}
	assert.Equal(t, "401 IDEMPOTENCY_NO_CALLER NoCaller false", i.with("Caller").post("").bird())
	for _, sender := range []instance{i, i.with("Transfer-Encoding", "chunked")} {
		assert.Equal(t, "413 IDEMPOTENCY_REQUEST_TOO_LARGE RequestTooLarge false", sender.post("12345").bird())
	}
	assert.Empty(t, a.records())
	a.redis().Kill()
	assert.Equal(t, "503 E01033 IdempotencyUnavailable true", i.post("1234").bird())
	a.ran(0)

	assert.Equal(t, http.StatusCreated, i.keyed().do("GET", "/", "").status)
	assert.Equal(t, http.StatusCreated, i.keyed("").do("OPTIONS", "/", "").status)
	assert.Equal(t, http.StatusCreated, a.endpoint(echo).keyed().post("no key").status)
}

func TestBodyThatBreaksOffMayBeRetried(t *testing.T) {
	a := newApp(t)
	broken := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))
	assert.Regexp(t, `"IDEMPOTENCY_BODY_INCOMPLETE".*"retryable":true`, a.serveKeyed(a.guarded(echo), "k", "", broken, 8))
	a.ran(0)
}

func TestBodyMayBeTenMiBByDefault(t *testing.T) {
	a := newApp(t)
	i := a.endpoint(func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, n)
	})
	assert.Equal(t, "10485760", i.post(strings.Repeat("x", 10<<20)).body)
	assert.Equal(t, http.StatusRequestEntityTooLarge, i.with("Expect", "100-continue").post(strings.Repeat("x", 10<<20+1)).status)
}

func TestIETFForm(t *testing.T) {
	a := newApp(t)
	i := a.endpoint(echo, middleware.WithIETF(), middleware.WithRequiredKey())
	i.post("a")
	for status, c := range map[int]struct {
		got  reply
		code string
	}{422: {i.post("b"), "IDEMPOTENCY_KEY_REUSE"}, 400: {i.keyed().post("b"), "IDEMPOTENCY_KEY_REQUIRED"}} {
		assert.Equal(t, status, c.got.status)
		assert.Equal(t, "application/problem+json", c.got.header.Get("Content-Type"))
		assert.Contains(t, c.got.body, fmt.Sprintf(`{"type":"about:blank","code":%q,"title":%q,"status":%d,"detail":"This`, c.code, http.StatusText(status), status))
	}
}

func TestWhatARetryGetsAfterEachEnding(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(code)
			fmt.Fprint(w, "after the charge")
		}
	}
	const replays, runs, unknown = "replays", "runs", "409 IDEMPOTENCY_OUTCOME_UNKNOWN OutcomeUnknown false"
	const withheld = "409 IDEMPOTENCY_RESULT_UNAVAILABLE ResultUnavailable false"
	for name, c := range map[string]struct {
		ends        http.HandlerFunc
		hold, rerun string
	}{
		"Silent":          {func(http.ResponseWriter, *http.Request) {}, replays, replays},
		"NoContent":       {status(204), replays, replays},
		"Invalid":         {status(422), replays, replays},
		"RequestTimeout":  {status(408), replays, runs},
		"TooEarly":        {status(425), replays, runs},
		"TooManyRequests": {status(429), replays, runs},
		"ShorterThanDeclared": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, "half")
		}, unknown, runs},
		"SourceBreaks": {func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.Copy(w, struct{ io.Reader }{io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))})
		}, unknown, runs},
		"SourceBreaksAtOnce": {func(w http.ResponseWriter, _ *http.Request) { _, _ = io.Copy(w, iotest.ErrReader(io.ErrUnexpectedEOF)) }, unknown, runs},
		"SourceBreaksAndHandlerSaysSo": {func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(w, iotest.ErrReader(io.ErrUnexpectedEOF))
			status(404)(w, r)
		}, replays, replays},
		"DeclaredAndEmpty":  {func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "100") }, unknown, runs},
		"TimeoutPartWay":    {func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "half"); <-r.Context().Done() }, unknown, runs},
		"TimeoutThenAnswer": {func(w http.ResponseWriter, r *http.Request) { <-r.Context().Done(); fmt.Fprint(w, "late") }, replays, replays},
		"ServerError":       {status(500), replays, runs},
		"NoEffect":          {func(w http.ResponseWriter, r *http.Request) { guard.NoEffect(r.Context()); status(422)(w, r) }, runs, runs},
		"Panic":             {func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "half"); panic(http.ErrAbortHandler) }, unknown, runs},
		"Timeout":           {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, unknown, runs},
		"Hijack": {func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			conn.Close()
		}, unknown, runs},
		"Copied": {func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.Copy(w, io.LimitReader(strings.NewReader(strings.Repeat("x", 1<<20)), 1<<20))
			_, _ = io.WriteString(w, "end")
		}, replays, replays},
		"Oversized": {func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 5<<20)) }, withheld, withheld},
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t)
			if strings.HasPrefix(name, "Timeout") {
				a.config.Timeout = 200 * time.Millisecond
			}
			wait := middleware.WithWait(time.Minute) // A hijacked connection can close before its handler returns.
			for policy, i := range []instance{a.endpoint(c.ends, wait), a.endpoint(c.ends, wait, middleware.WithRerun()).keyed("j").with("Logged", "yes")} {
				before := a.runs.Load()
				first, retry := i.post("a"), i.post("a")
				switch want := []string{c.hold, c.rerun}[policy]; want {
				case replays:
					assertHTTPReplay(t, first, retry)
				case runs:
					assert.False(t, retry.replayed())
					before++
				default:
					assert.Equal(t, want, retry.bird())
				}
				a.ran(int(before) + 1)
				if name == "Oversized" {
					assert.Len(t, first.body, 5<<20)
				}
			}
		})
	}
}

func TestFirstResponseStreamsAndIsRecordedWholeAfterAHangUp(t *testing.T) {
	for _, logged := range []string{"", "yes"} {
		t.Run("Logged="+logged, func(t *testing.T) { streamAndHangUp(t, logged) })
	}
}

func streamAndHangUp(t *testing.T, logged string) {
	a := newApp(t)
	requests := make(chan context.Context, 2)
	a.outer = func(r *http.Request) { requests <- r.Context() }
	i := a.endpoint(func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		assert.NoError(t, control.SetWriteDeadline(time.Now().Add(time.Minute)))
		fmt.Fprint(w, "start")
		w.(http.Flusher).Flush()
		<-(<-requests).Done()
		for range 100 {
			_, err := w.Write(make([]byte, 10_000))
			assert.NoError(t, err)
			assert.NoError(t, control.Flush())
		}
		assert.NoError(t, r.Context().Err())
	}, middleware.WithWait(time.Minute)).with("Logged", logged)

	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, i.url+"/orders", nil)
	require.NoError(t, err)
	request.Header = i.headers
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	_, err = io.ReadFull(response.Body, make([]byte, 5))
	require.NoError(t, err)
	response.Body.Close()

	retry := i.post("")
	assert.True(t, retry.replayed())
	assert.Len(t, retry.body, 1_000_005)
}

func TestBodyThatOuterMiddlewareReadIsNeverMistakenForEmpty(t *testing.T) {
	a := newApp(t)
	inner := a.guarded(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.PostFormValue("amount")) })
	i := a.listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		_, _ = io.Copy(io.Discard, r.Body)
		inner.ServeHTTP(w, r)
	})).keyed("k")
	assert.Equal(t, "500 IDEMPOTENCY_BODY_CONSUMED BodyConsumed false", i.post(`{"amount":1}`).bird())

	form := i.with("Content-Type", "application/x-www-form-urlencoded")
	assertHTTPReplay(t, form.post("amount=1"), form.post("amount=1"))
	assert.Equal(t, http.StatusConflict, form.post("amount=2").status)
	a.ran(1)
}

func TestRoutersKeepTheirParametersAndNameTheOperation(t *testing.T) {
	a := newApp(t)
	operations := make(chan string, 10)
	a.config.Observer = func(_ context.Context, e guard.Event) { operations <- e.Operation }
	show := func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.PathValue("id"), chi.URLParam(r, "id")) }

	mux := http.NewServeMux()
	mux.Handle("POST /orders/{id}", a.guarded(show, middleware.WithRetention(3*time.Hour)))
	routed, around := chi.NewRouter(), chi.NewRouter()
	routed.With(middleware.HTTP(a.guard(), middleware.WithOperation("orders"))).Post("/orders/{id}", show)
	around.Use(middleware.HTTP(a.guard()))
	around.Post("/orders/{id}", show)

	for _, c := range []struct {
		router          http.Handler
		body, operation string
	}{{mux, "7", "POST /orders/{id}"}, {routed, "77", "orders"}, {around, "77", "POST"}} {
		i := a.listen(c.router).keyed(c.operation)
		first := i.do("POST", "/orders/7", "")
		assert.Equal(t, c.body, first.body)
		assertHTTPReplay(t, first, i.do("POST", "/orders/7", ""))
		assert.Equal(t, []string{c.operation, c.operation}, []string{<-operations, <-operations})
		if rdb := a.redis().Client(); c.router == mux {
			assert.InDelta(t, 3, rdb.TTL(t.Context(), a.records()[0]).Val().Hours(), 0.1)
		}
	}
}

func TestWrongHTTPSettingStopsStartUp(t *testing.T) {
	g := newApp(t).guard()
	assert.PanicsWithError(t, "middleware.HTTP: Retention is 3ns: it must be from 1ms to 10 years", func() { middleware.HTTP(g, middleware.WithRetention(3)) })
	assert.Panics(t, func() { middleware.HTTP(g, middleware.WithMaxBodyBytes(-1)) })
	assert.Panics(t, func() { middleware.HTTP(nil) })
}
