package middleware_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gqlonce/gqlonce/internal/testmem"
)

// zeros is an endless body that takes no memory.
type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// serveKeyed makes one request without a network, whose buffers would count against a memory cap.
func (a *app) serveKeyed(h http.Handler, key, contentType string, body io.Reader, length int64) string {
	r, w := httptest.NewRequest(http.MethodPost, "/", body), httptest.NewRecorder()
	r.Header = http.Header{"Caller": {"ada"}, "Role": {"buyer"}, "Content-Type": {contentType}, "Idempotency-Key": {key}}
	r.ContentLength = length
	a.authenticate(h).ServeHTTP(w, r)
	return w.Body.String()
}

func (a *app) serveJSON(h http.Handler, key, body string) string {
	return a.serveKeyed(h, key, "application/json", strings.NewReader(body), int64(len(body)))
}

func TestInputPastALimitIsRefusedWithinAMemoryCap(t *testing.T) {
	a := newSerialApp(t)
	graphQL, plain := a.handler(nil), a.guarded(echo)
	longKey := strings.Repeat("k", 1<<20)
	deep := `{"query":"mutation($v: Any) { echo(value: $v) }","variables":{"v":` + strings.Repeat("[", 5000) + strings.Repeat("]", 5000) + `}}`
	multiplied := `{"query":"mutation($v: Any) { echo(value: [` + strings.Repeat("$v ", 10_000) + `]) }","variables":{"v":"` + longKey + `"}}`

	testmem.Cap(t, 1, func() { assert.Contains(t, a.serveJSON(plain, longKey, ""), "the limit is 255") })
	testmem.Cap(t, 4, func() { assert.Contains(t, a.serveJSON(graphQL, "k", deep), "more than 100 levels") })
	testmem.Cap(t, 16, func() { assert.Contains(t, a.serveJSON(graphQL, "k", multiplied), "more than 64 MiB") })
	testmem.Cap(t, 1, func() { assert.Contains(t, a.serveKeyed(plain, "k", "", zeros{}, 1<<40), "larger than 10485760") })
	testmem.Cap(t, 80, func() { assert.Contains(t, a.serveKeyed(plain, "k", "", zeros{}, -1), "larger than 10485760") })
	contentType, endless := uploadForm(t, zeros{})
	testmem.Cap(t, 1, func() { assert.Contains(t, a.serveKeyed(graphQL, "k", contentType, endless, 1<<40), "too large") })
	a.ran(0)
}

// discard is a client that reads and forgets.
type discard struct{ http.ResponseWriter }

func (discard) Write(p []byte) (int, error) { return len(p), nil }

func TestLargeUploadsAndAnswersStreamWithinAMemoryCap(t *testing.T) {
	a := newSerialApp(t)
	graphQL := a.handler(nil)
	contentType, form := uploadForm(t, io.LimitReader(zeros{}, 50<<20))
	testmem.Cap(t, 4, func() { assert.Contains(t, a.serveKeyed(graphQL, "up", contentType, form, 51<<20), `"52428800"`) })

	export := a.guarded(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.CopyN(w, zeros{}, 500<<20) })
	testmem.Cap(t, 32, func() {
		a.serveJSON(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { export.ServeHTTP(discard{w}, r) }), "down", "")
	})
	assert.Contains(t, a.serveJSON(export, "down", ""), "RESULT_UNAVAILABLE")
}

func TestMemoryGrowsLinearlyBelowTheLimits(t *testing.T) {
	a := newSerialApp(t)
	graphQL := a.handler(nil)
	repeat := func(n int, format string) string {
		var text strings.Builder
		for i := range n {
			fmt.Fprintf(&text, format, i, i+1)
		}
		return text.String()
	}
	for name, request := range map[string]func(n int) string{
		"Lines": func(n int) string {
			return `{"query":"mutation($in: OrderInput!) { orderCreate(input: $in) { id } }","variables":{"in":{"items":[` +
				repeat(50*n, `{"sku":"%d","quantity":%d},`) + `{"sku":"last"}]}}}`
		},
		"Fields": func(n int) string {
			return `{"query":"mutation { ` + repeat(n, `f%d: orderCreate(input: {}, idempotencyKey: \"`+rand.Text()+`%d\") { id } `) + `}"}`
		},
		"DoublingFragments": func(n int) string {
			return fmt.Sprintf(`{"query":"mutation { orderCreate(input: {}) { ...F0 } } %s fragment F%d on Order { id }"}`,
				repeat(n, "fragment F%d on Order { ...F%d ...F%[2]d } "), n)
		},
	} {
		cost := func(n int) uint64 {
			body := request(n)
			a.serveJSON(graphQL, rand.Text(), body) // gqlgen parses and validates a document once.
			return testmem.Allocated(func() { assert.NotContains(t, a.serveJSON(graphQL, rand.Text(), body), "errors") })
		}
		assert.Less(t, cost(100), 20*cost(10), name)
	}
}
