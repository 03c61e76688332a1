package neighbours_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/handler"
	"github.com/99designs/gqlgen/graphql/handler/extension"
	"github.com/99designs/gqlgen/graphql/handler/transport"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/database"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/middleware"
	"github.com/gqlonce/gqlonce/store/redisstore"
	"github.com/gqlonce/gqlonce/test/neighbours/shop"
	"github.com/gqlonce/gqlonce/test/neighbours/single"
	"github.com/gqlonce/gqlonce/test/neighbours/split"
)

// app is the shop on a real Redis and SQLite. Tests change its fields, then serve instances of it.
type app struct {
	shop.Resolver
	t         *testing.T
	redis     *testserver.RedisServer
	generated func(*shop.Resolver) graphql.ExecutableSchema

	options   []middleware.GraphQLOption
	configure func(*handler.Server)
	wrap      func(http.Handler) http.Handler
}

func inEachLayout(t *testing.T, test func(*testing.T, *app)) {
	t.Parallel()
	t.Run("single", func(t *testing.T) { test(t, newApp(t)) })
	t.Run("split", func(t *testing.T) {
		a := newApp(t)
		a.generated = split.New
		test(t, a)
	})
}

func newApp(t *testing.T, redisArgs ...string) *app {
	t.Parallel()
	db, err := database.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "shop.db"))
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	_, err = db.ExecContext(t.Context(), shop.DDL)
	require.NoError(t, err)
	return &app{
		Resolver: shop.Resolver{
			DB:          db.DB,
			Fulfil:      func(context.Context, int) error { return nil },
			LoadProduct: func(_ context.Context, id string) (string, error) { return "product " + id, nil },
		},
		t: t, redis: testserver.Redis(t, redisArgs...), generated: single.New,
		configure: func(*handler.Server) {}, wrap: middleware.GraphQLHandler,
	}
}

func (a *app) records() (*redisstore.Store, error) {
	return redisstore.New(a.t.Context(), a.redis.Client(), redisstore.WithLogger(zerolog.Nop()))
}

var withEvents = middleware.WithEventContext[graphql.ResponseHandlerWithContext]()

// serve starts an instance that shares only Redis and the database with the others.
func (a *app) serve() instance {
	records, err := a.records()
	require.NoError(a.t, err)
	resolver := a.Resolver
	resolver.Guard, err = guard.New(guard.Config{Store: records, Scope: shop.Scope, Logger: new(zerolog.Nop())})
	require.NoError(a.t, err)
	schema, err := middleware.GraphQL(a.generated(&resolver), resolver.Guard, append(a.options, withEvents)...)
	require.NoError(a.t, err)

	srv := newServer(schema)
	a.configure(srv)
	server := httptest.NewServer(shop.Sessions(a.wrap(srv)))
	a.t.Cleanup(func() { assert.NoError(a.t, shop.Stop(server.Config, resolver.Guard)) })
	return instance{newCaller(a.t, server.URL), server.Config, resolver.Guard}
}

func newServer(schema graphql.ExecutableSchema) *handler.Server {
	srv := handler.New(schema)
	srv.AddTransport(transport.SSE{})
	srv.AddTransport(transport.POST{})
	srv.Use(extension.Introspection{})
	srv.SetRecoverFunc(func(context.Context, any) error { return errors.New("internal error") })
	return srv
}

func (a *app) requireOrders(want int) {
	a.t.Helper()
	var rows int
	require.NoError(a.t, a.DB.QueryRowContext(a.t.Context(), `SELECT count(*) FROM orders`).Scan(&rows))
	require.Equal(a.t, want, rows, "orders")
}

// pause holds the next order after its row is written, until resume is called.
func (a *app) pause() (reached <-chan struct{}, resume func()) {
	entered := make(chan struct{}, 10)
	resumed, resume := context.WithCancel(a.t.Context())
	a.Fulfil = func(context.Context, int) error {
		entered <- struct{}{}
		<-resumed.Done()
		return nil
	}
	return entered, resume
}

// hangUp serves an instance, sends it the document and leaves. The work goes on once the server has seen that.
func (a *app) hangUp(document string) {
	reached, resume := a.pause()
	wrap := a.wrap
	a.wrap = func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			context.AfterFunc(r.Context(), resume)
			wrap(next).ServeHTTP(w, r)
		})
	}
	leaver := a.serve().caller
	ctx, leave := context.WithCancel(a.t.Context())
	leaver.ctx = ctx
	gone := leaver.inBackground(document)
	<-reached
	leave()
	require.Contains(a.t, (<-gone).body, "canceled")
}

type instance struct {
	caller
	server *http.Server
	guard  *guard.Guard
}

type caller struct {
	t       *testing.T
	ctx     context.Context
	url     string
	headers http.Header
}

func newCaller(t *testing.T, url string) caller {
	return caller{t, t.Context(), url, http.Header{"User": {"buyer"}, "Content-Type": {"application/json"}}}
}

func (c caller) with(name, value string) caller {
	c.headers = c.headers.Clone()
	c.headers.Set(name, value)
	return c
}

type reply struct {
	body     string // or why there is none
	replayed bool

	Data   json.RawMessage
	Errors gqlerror.List
}

// problem returns the first error's code, or else its message.
func (r reply) problem() string {
	if len(r.Errors) == 0 {
		return ""
	}
	if code, ok := r.Errors[0].Extensions["code"].(string); ok {
		return code
	}
	return r.Errors[0].Message
}

func (c caller) send(document string) reply {
	body, _ := json.Marshal(map[string]string{"query": document})
	request, err := http.NewRequestWithContext(c.ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return reply{body: err.Error()}
	}
	request.Header, request.Close = c.headers, true // On a new connection, net/http never re-sends by itself.
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	r := reply{body: string(text), replayed: response.Header.Get("Idempotency-Replay") == "true"}
	if start := bytes.IndexByte(text, '{'); start >= 0 { // An event stream puts a frame around the JSON.
		_ = json.NewDecoder(bytes.NewReader(text[start:])).Decode(&r)
	}
	return r
}

func (c caller) inBackground(document string) <-chan reply {
	replies := make(chan reply, 1)
	go func() { replies <- c.send(document) }()
	return replies
}

func (c caller) answers() bool { return c.send(`{ __typename }`).Data != nil }

func orderCreate(key string, quantity int) string {
	return fmt.Sprintf(`mutation { orderCreate(idempotencyKey: %q, quantity: %d) { id product } }`, key, quantity)
}

const (
	unkeyedOrder = `mutation { orderCreate(quantity: 1) { id product } }`
	firstOrder   = `{"orderCreate":{"id":"1","product":"product 1"}}`
)

func requireData(t *testing.T, want string, r reply) {
	t.Helper()
	require.Empty(t, r.Errors, r.body)
	require.Equal(t, want, string(r.Data), r.body)
}

func requireReplay(t *testing.T, first, retry reply) {
	t.Helper()
	require.False(t, first.replayed, first.body)
	require.True(t, retry.replayed, retry.body)
	require.Equal(t, string(first.Data), string(retry.Data))
	require.Equal(t, first.Errors, retry.Errors)
}

// run returns the standard output of a program that must succeed.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	var complaint strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = dir, &complaint
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, out, &complaint)
	return string(out)
}
