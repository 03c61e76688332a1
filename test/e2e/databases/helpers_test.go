package databases_test

import (
	"context"
	"database/sql"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/client/outbox"
	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/inbound/sqlqueue"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/store/sqlstore"
)

const allTables = "gqlonce_records, gqlonce_events, gqlonce_queues, gqlonce_outbox"

// patience is how long a test waits for what should take moments.
const patience = 30 * time.Second

// onEachDriver runs test with each driver's defaults, on empty tables.
func onEachDriver(t *testing.T, server *testserver.PostgresServer, test func(t *testing.T, driver string)) {
	for name, driver := range map[string]string{"pgx": "pgx", "pq": "postgres"} {
		t.Run(name, func(t *testing.T) {
			exec(t, open(t, "pgx", server.URL()), "DROP TABLE IF EXISTS "+allTables+";"+
				sqlstore.DDL(sqlstore.PostgreSQL)+sqlqueue.DDL(sqlqueue.PostgreSQL)+outbox.DDL(outbox.PostgreSQL))
			test(t, driver)
		})
	}
}

func open(t *testing.T, driver, url string) *sql.DB {
	db, err := sql.Open(driver, url)
	require.NoError(t, err)
	db.SetMaxOpenConns(16)
	t.Cleanup(func() { db.Close() })
	return db
}

func exec(t *testing.T, db *sql.DB, statement string) {
	t.Helper()
	_, err := db.ExecContext(t.Context(), statement)
	require.NoError(t, err)
}

func ask[T any](t *testing.T, db *sql.DB, query string) (answer T) {
	t.Helper()
	require.NoError(t, db.QueryRowContext(t.Context(), query).Scan(&answer))
	return answer
}

func newStore(t *testing.T, db *sql.DB) *sqlstore.Store {
	s, err := sqlstore.New(t.Context(), db, sqlstore.PostgreSQL, sqlstore.WithoutSweep())
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

func newQueue(t *testing.T, db *sql.DB) *sqlqueue.Queue {
	q, err := sqlqueue.New(t.Context(), db, sqlqueue.PostgreSQL, inbound.QueueConfig{Logger: new(zerolog.Nop())})
	require.NoError(t, err)
	t.Cleanup(q.Close)
	return q
}

func newOutbox(t *testing.T, db *sql.DB) *outbox.Outbox {
	shop := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(shop.Close)
	box, err := outbox.New(outbox.Config{
		DB: db, Dialect: outbox.PostgreSQL, Name: "shop", URL: shop.URL, Transport: shop.Client().Transport,
		Reconcile: func(context.Context, outbox.Entry) (outbox.Response, error) {
			return outbox.Response{}, errors.New("nothing should be in doubt")
		},
	})
	require.NoError(t, err)
	return box
}

// writers return a way for each part to write a row under a name, by the table that the row is in.
func writers(t *testing.T, db *sql.DB) map[string]func(ctx context.Context, name string) error {
	s, q, box := newStore(t, db), newQueue(t, db), newOutbox(t, db)
	return map[string]func(context.Context, string) error{
		"gqlonce_records": func(ctx context.Context, name string) error {
			_, err := s.Create(ctx, name, []byte("claim"), time.Hour)
			return err
		},
		"gqlonce_events": func(ctx context.Context, name string) error { return q.Publish(ctx, inbound.Event{ID: name}) },
		"gqlonce_outbox": func(ctx context.Context, name string) error {
			err := box.Enqueue(ctx, db, name, outbox.Request{Path: "/"})
			if err == nil {
				_, err = box.Send(ctx, name)
			}
			if errors.Is(err, outbox.ErrNotDue) { // A concurrent call has it.
				return nil
			}
			return err
		},
	}
}

// together runs n calls at once, and requires that none fails.
func together(t *testing.T, n int, call func(ctx context.Context, i int) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	errs := make(chan error, n)
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() {
			if err := call(ctx, i); err != nil {
				errs <- err
			}
		})
	}
	all.Wait()
	if failed := len(errs); failed > 0 {
		t.Fatalf("%d of %d calls failed, the first with: %v", failed, n, <-errs)
	}
}

// returns fails the test if f is still running after patience.
func returns(t *testing.T, f func()) {
	t.Helper()
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	select {
	case <-done:
	case <-time.After(patience):
		t.Fatal("the call did not return")
	}
}
