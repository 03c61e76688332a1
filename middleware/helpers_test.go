package middleware_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/handler"
	"github.com/99designs/gqlgen/graphql/handler/extension"
	"github.com/99designs/gqlgen/graphql/handler/lru"
	"github.com/99designs/gqlgen/graphql/handler/transport"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/middleware"
	"github.com/gqlonce/gqlonce/middleware/internal/testgraph"
	"github.com/gqlonce/gqlonce/store/memstore"
	"github.com/gqlonce/gqlonce/store/redisstore"
)

type (
	headersKey struct{}
	connKey    struct{}
)

func header(ctx context.Context, name string) string {
	headers, _ := ctx.Value(headersKey{}).(http.Header)
	return headers.Get(name)
}

// logged is the writer of a logging middleware, which offers nothing but Unwrap.
type logged struct{ http.ResponseWriter }

func (l logged) Unwrap() http.ResponseWriter { return l.ResponseWriter }

// authenticate stands for an application's sign-in: the caller and its role are request headers.
func (a *app) authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if a.outer(r); r.Header.Get("Logged") != "" {
			w = logged{w}
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), headersKey{}, r.Header)))
	})
}

// app is an application on a real Redis or, under -short, in memory. Tests change its fields, then serve instances of it.
type app struct {
	t      *testing.T
	redis  func() *testserver.RedisServer // It skips the test under -short.
	memory *memstore.Store
	runs   atomic.Int64
	config guard.Config

	work      func(context.Context, *testgraph.Order) (*testgraph.Order, error)
	nested    func(context.Context) (string, error)
	directive func(context.Context) // runs in @hasRole
	options   []middleware.GraphQLOption
	configure func(*handler.Server)
	inner     func(http.Handler) http.Handler // inside GraphQLHandler
	outer     func(*http.Request)             // sees each request first
}

func newApp(t *testing.T) *app {
	t.Parallel()
	return newSerialApp(t)
}

func newSerialApp(t *testing.T) *app {
	var server *testserver.RedisServer
	if !testing.Short() {
		server = testserver.Redis(t)
	}
	return &app{
		t:      t,
		redis:  func() *testserver.RedisServer { testserver.SkipIfShort(t); return server },
		memory: memstore.New(),
		config: guard.Config{
			Scope:  func(ctx context.Context) string { return header(ctx, "Caller") },
			Logger: new(zerolog.Nop()),
		},
		work:      func(_ context.Context, order *testgraph.Order) (*testgraph.Order, error) { return order, nil },
		nested:    func(ctx context.Context) (string, error) { return header(ctx, "Caller"), ctx.Err() },
		directive: func(context.Context) {},
		configure: func(*handler.Server) {},
		outer:     func(*http.Request) {},
		inner:     func(next http.Handler) http.Handler { return next },
	}
}

func (a *app) guard() *guard.Guard {
	config := a.config
	if config.Store = a.memory; !testing.Short() {
		var err error
		config.Store, err = redisstore.New(a.t.Context(), a.redis().Client(), redisstore.WithLogger(zerolog.Nop()))
		require.NoError(a.t, err)
	}
	g, err := guard.New(config)
	require.NoError(a.t, err)
	a.t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
		defer cancel()
		_ = g.Shutdown(ctx)
	})
	return g
}

func (a *app) generated(schema *ast.Schema) graphql.ExecutableSchema {
	return testgraph.NewExecutableSchema(testgraph.Config{
		Schema: schema,
		Resolvers: &testgraph.Resolver{
			Work: func(ctx context.Context) (*testgraph.Order, error) {
				return a.work(ctx, &testgraph.Order{ID: strconv.FormatInt(a.runs.Add(1), 10)})
			},
			Nested: func(ctx context.Context) (string, error) { return a.nested(ctx) },
		},
		Directives: testgraph.DirectiveRoot{
			HasRole: func(ctx context.Context, _ any, next graphql.Resolver, role string) (any, error) {
				if a.directive(ctx); header(ctx, "Role") != role {
					return nil, errors.New("forbidden")
				}
				return next(ctx)
			},
			Twice: func(ctx context.Context, _ any, next graphql.Resolver) (any, error) {
				_, _ = next(ctx)
				return next(ctx)
			},
			Upper: func(ctx context.Context, _ any, next graphql.Resolver) (any, error) { return next(ctx) },
		},
	})
}

// serve starts an instance that shares only Redis with the others.
func (a *app) serve() instance { return a.serveSchema(nil) }

func (a *app) serveSchema(deployed *ast.Schema) instance { return a.listen(a.handler(deployed)) }

func (a *app) handler(deployed *ast.Schema) http.Handler {
	schema, err := middleware.GraphQL(a.generated(deployed), a.guard(), a.options...)
	require.NoError(a.t, err)
	server := handler.New(schema)
	for _, carrier := range []graphql.Transport{
		transport.Websocket{}, transport.SSE{}, transport.MultipartMixed{}, transport.POST{}, transport.GRAPHQL{},
		transport.UrlEncodedForm{}, transport.MultipartForm{MaxMemory: 1 << 10, MaxUploadSize: 64 << 20},
	} {
		server.AddTransport(carrier)
	}
	server.SetQueryCache(lru.New[*ast.QueryDocument](100))
	server.Use(extension.Introspection{})
	server.Use(extension.AutomaticPersistedQuery{Cache: lru.New[string](100)})
	server.SetRecoverFunc(func(context.Context, any) error { return errors.New("internal error") })
	a.configure(server)
	return middleware.GraphQLHandler(a.inner(server))
}

func (a *app) listen(h http.Handler) instance {
	server := httptest.NewUnstartedServer(a.authenticate(h))
	server.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, conn)
	}
	server.Start()
	a.t.Cleanup(server.Close)
	return instance{t: a.t, url: server.URL, ctx: a.t.Context(), headers: http.Header{
		"Caller": {"ada"}, "Role": {"buyer"}, "Content-Type": {"application/json"},
	}}
}

// records returns the names of the records in Redis.
func (a *app) records() []string {
	return a.redis().Client().Keys(a.t.Context(), "gqlonce:[0-9a-f]*").Val()
}

func (a *app) ran(times int) {
	a.t.Helper()
	assert.EqualValues(a.t, times, a.runs.Load(), "runs")
}

// instance is a client of one instance.
type instance struct {
	t       *testing.T
	url     string
	ctx     context.Context
	headers http.Header
}

func (i instance) with(name string, values ...string) instance {
	i.headers = i.headers.Clone()
	i.headers[name] = values
	return i
}

func (i instance) keyed(keys ...string) instance { return i.with("Idempotency-Key", keys...) }

type reply struct {
	status int
	header http.Header
	body   string

	Data       json.RawMessage
	Errors     gqlerror.List
	Extensions struct {
		Idempotency map[string]struct{ Replayed bool }
	}
}

// code returns the first error's code without its prefix, or else its message.
func (r reply) code() string {
	if len(r.Errors) == 0 {
		return ""
	}
	if code, ok := r.Errors[0].Extensions["code"].(string); ok {
		return strings.TrimPrefix(code, "IDEMPOTENCY_")
	}
	return r.Errors[0].Message
}

// codes returns each error's path and code.
func (r reply) codes() (all []string) {
	for i, e := range r.Errors {
		all = append(all, e.Path.String()+" "+reply{Errors: r.Errors[i:]}.code())
	}
	return all
}

func (r reply) replayed() bool { return r.header.Get("Idempotency-Replay") == "true" }

func (i instance) do(method, path, body string) reply {
	// The connection is new, so net/http never re-sends by itself.
	request, err := http.NewRequestWithContext(i.ctx, method, i.url+path, io.NopCloser(strings.NewReader(body)))
	if !assert.NoError(i.t, err) {
		return reply{}
	}
	request.Header, request.ContentLength = i.headers.Clone(), int64(len(body))
	if request.Header.Get("Transfer-Encoding") != "" {
		request.ContentLength = -1
	} else if body == "" {
		request.Body = nil
	}
	response, err := (&http.Transport{DisableKeepAlives: true, DisableCompression: true, ExpectContinueTimeout: time.Minute}).RoundTrip(request)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	r := reply{status: response.StatusCode, header: response.Header, body: string(text)}
	if start := bytes.IndexByte(text, '{'); start >= 0 { // Streams put a frame around the JSON.
		_ = json.NewDecoder(bytes.NewReader(text[start:])).Decode(&r)
	}
	return r
}

// send posts a document, with variables as JSON if there are any.
func (i instance) send(query string, variables ...string) reply {
	text, _ := json.Marshal(query)
	return i.do(http.MethodPost, "", `{"query":`+string(text)+`,"variables":`+append(variables, "null")[0]+`}`)
}

func mutation(field string) string {
	return `mutation { ` + field + `(input: {amount: 5}, idempotencyKey: "k") { id customer } }`
}

var create = mutation("orderCreate")

func assertReplay(t *testing.T, first, retry reply) {
	t.Helper()
	assert.False(t, first.replayed())
	assert.Empty(t, first.Extensions.Idempotency)
	assert.True(t, retry.replayed(), retry.body)
	assert.Len(t, retry.Extensions.Idempotency, 1)
	unmarked, _, _ := strings.Cut(retry.body, `,"extensions":{"idempotency"`)
	assert.Equal(t, first.body, unmarked+"}")
}

// gate holds work until the test opens it.
type gate struct{ entered, open chan struct{} }

func newGate() gate { return gate{make(chan struct{}, 100), make(chan struct{})} }

func (g gate) pass() {
	g.entered <- struct{}{}
	<-g.open
}

func (g gate) work(_ context.Context, order *testgraph.Order) (*testgraph.Order, error) {
	g.pass()
	return order, nil
}

func inBackground(f func() reply) <-chan reply {
	result := make(chan reply, 1)
	go func() { result <- f() }()
	return result
}
