package outbox_test

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/client/outbox"
	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/middleware"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/store/memstore"
)

var order = outbox.Request{Path: "/orders", Body: []byte(`{"total":20}`)}

// world is an empty table, and a shop behind the real middleware.
type world struct {
	*testing.T
	config  outbox.Config
	open    func() *sql.DB
	records records

	mu sync.Mutex // guards the rest
	// front sees each request first, and may pass it on to the shop.
	front      func(w http.ResponseWriter, r *http.Request, shop http.Handler)
	keys       []string // of the requests that arrived
	placed     []string // the bodies of those that ran
	reconciled int
}

// records is the shop's store, which has always been there unless a test says otherwise.
type records struct {
	*memstore.Store
	since atomic.Int64
}

func (r *records) Memory(context.Context, string) (store.Memory, error) {
	return store.Memory{Now: time.Now(), Since: time.UnixMilli(r.since.Load())}, nil
}

func newWorld(t *testing.T, dialect outbox.Dialect, driver, source string) *world {
	w := &world{T: t, open: func() *sql.DB {
		db, err := sql.Open(driver, source)
		require.NoError(t, err)
		t.Cleanup(func() { db.Close() })
		return db
	}}
	w.records.Store = memstore.New()
	g, err := guard.New(guard.Config{Store: &w.records, Scope: func(context.Context) string { return "buyer" }, Logger: new(zerolog.Nop())})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, g.Shutdown(context.Background())) })
	shop := middleware.HTTP(g)(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.placed = append(w.placed, string(body))
		reply.Header().Set("Location", fmt.Sprint("/orders/", len(w.placed)))
		reply.WriteHeader(http.StatusCreated)
		fmt.Fprint(reply, "placed")
	}))
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		w.keys = append(w.keys, r.Header.Get("Idempotency-Key"))
		front := w.front
		w.front = nil
		w.mu.Unlock()
		if front == nil {
			shop.ServeHTTP(reply, r)
		} else {
			front(reply, r, shop)
		}
	}))
	t.Cleanup(server.Close)

	w.config = outbox.Config{
		DB: w.open(), Dialect: dialect, Name: "shop", URL: server.URL, Transport: server.Client().Transport, Retention: time.Hour,
		Reconcile: func(_ context.Context, entry outbox.Entry) (outbox.Response, error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.reconciled++
			if !slices.Contains(w.placed, string(entry.Request.Body)) {
				return outbox.Response{}, outbox.ErrNeverRan
			}
			return outbox.Response{Body: []byte("found")}, nil
		},
	}
	w.exec("DROP TABLE IF EXISTS gqlonce_outbox;" + outbox.DDL(dialect) + outbox.DDL(dialect))
	return w
}

func (w *world) exec(statement string) {
	w.Helper()
	_, err := w.config.DB.ExecContext(w.Context(), statement)
	require.NoError(w, err)
}

// box returns an outbox with the present config, as a new process would make it.
func (w *world) box() *outbox.Outbox {
	w.Helper()
	box, err := outbox.New(w.config)
	require.NoError(w, err)
	return box
}

func (w *world) enqueue(key string, request outbox.Request) {
	w.Helper()
	require.NoError(w, w.box().Enqueue(w.Context(), w.config.DB, key, request))
}

// pass ages every row, since the clock is the database's.
func (w *world) pass(d time.Duration) {
	w.exec(fmt.Sprintf(`UPDATE gqlonce_outbox SET due_at = due_at - %[1]d,
		sent_at = CASE WHEN sent_at = 0 THEN 0 ELSE sent_at - %[1]d END`, d.Milliseconds()))
}

// next puts front before the shop for one request.
func (w *world) next(front func(http.ResponseWriter, *http.Request, http.Handler)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.front = front
}

func (w *world) nextReply(status int, body string, headers ...string) {
	w.next(func(reply http.ResponseWriter, _ *http.Request, _ http.Handler) {
		for pair := range slices.Chunk(headers, 2) {
			reply.Header().Set(pair[0], pair[1])
		}
		reply.WriteHeader(status)
		_, _ = io.WriteString(reply, body)
	})
}

// leaveInDoubt enqueues "a", and abandons its first turn without a reply.
func (w *world) leaveInDoubt(request outbox.Request, ran bool) {
	w.Helper()
	w.enqueue("a", request)
	ctx, cancel := context.WithCancel(w.Context())
	defer cancel()
	wouldRetry := w.config.Retention > 0
	w.next(func(_ http.ResponseWriter, r *http.Request, shop http.Handler) {
		if ran {
			shop.ServeHTTP(httptest.NewRecorder(), r)
		}
		if wouldRetry {
			cancel()
		}
		panic(http.ErrAbortHandler)
	})
	entry, err := w.box().Send(ctx, "a")
	require.ErrorContains(w, err, "may or may not have run")
	require.Equal(w, outbox.Pending, entry.State)
}

func (w *world) commit(key string) outbox.Entry {
	w.Helper()
	entry, err := w.box().Send(w.Context(), key)
	require.NoError(w, err)
	require.Equal(w, outbox.Committed, entry.State)
	return entry
}

func (w *world) send(key string) error {
	_, err := w.box().Send(w.Context(), key)
	return err
}

type tally struct{ sent, placed, reconciled int }

func (w *world) expect(want tally) (keys []string) {
	w.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	require.Equal(w, want, tally{len(w.keys), len(w.placed), w.reconciled})
	return slices.Clone(w.keys)
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
