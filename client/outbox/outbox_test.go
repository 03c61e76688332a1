package outbox_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/gqlonce/gqlonce/client/outbox"
	"github.com/gqlonce/gqlonce/internal/testserver"
)

func TestOnSQLite(t *testing.T) {
	file := filepath.Join(t.TempDir(), "outbox.db")
	runAll(t, outbox.SQLite, "sqlite", "file:"+file+"?_pragma=busy_timeout(60000)&_pragma=journal_mode(WAL)")
}

func TestOnPostgreSQL(t *testing.T) { runAll(t, outbox.PostgreSQL, "pgx", testserver.Postgres(t)) }

func runAll(t *testing.T, dialect outbox.Dialect, driver, source string) {
	for name, behaviour := range behaviours {
		t.Run(name, func(t *testing.T) { behaviour(newWorld(t, dialect, driver, source)) })
	}
}

var behaviours = map[string]func(*world){
	"a committed entry keeps its response and is never sent again": func(w *world) {
		w.enqueue("a", order)
		first := w.commit("a")
		require.Equal(w, outbox.Response{Status: 201, Location: "/orders/1", Body: []byte("placed")}, first.Response)
		w.pass(48 * time.Hour)
		w.enqueue("a", order)
		require.NoError(w, w.box().Retry(w.Context(), "a"))
		require.Equal(w, first, w.commit("a"))
		require.Equal(w, []string{first.IdempotencyKey}, w.expect(tally{sent: 1, placed: 1}))
	},

	"an entry commits or rolls back with the caller's transaction, which a conflict does not spoil": func(w *world) {
		for key, end := range map[string]func(*sql.Tx) error{"kept": (*sql.Tx).Commit, "undone": (*sql.Tx).Rollback} {
			tx, err := w.config.DB.BeginTx(w.Context(), nil)
			require.NoError(w, err)
			require.NoError(w, w.box().Enqueue(w.Context(), tx, key, order))
			for _, other := range []outbox.Request{
				{Path: order.Path, Body: []byte(`{"total":21}`)},
				{Path: "/refunds", Body: order.Body},
				{Path: order.Path, Body: order.Body, Method: http.MethodPut},
				{Path: order.Path, Body: order.Body, ContentType: "text/plain"},
			} {
				require.ErrorIs(w, w.box().Enqueue(w.Context(), tx, key, other), outbox.ErrConflict)
			}
			require.NoError(w, end(tx))
		}
		require.Equal(w, order.Body, w.commit("kept").Request.Body)
		require.ErrorIs(w, w.send("undone"), outbox.ErrNotFound)
	},

	"what could never be sent is refused": func(w *world) {
		for complaint, request := range map[string]outbox.Request{
			"Method":      {Method: http.MethodGet, Path: "/"},
			"Path":        {Path: "@elsewhere.test/"},
			"escaped":     {Path: "/100%"},
			"ContentType": {Path: "/", ContentType: "a\nb"},
			"10 MiB":      {Path: "/", Body: make([]byte, 10<<20+1)},
			"several":     {Path: "/", Body: []byte(`{"query":"mutation { a b }"}`)},
		} {
			require.ErrorContains(w, w.box().Enqueue(w.Context(), w.config.DB, "a", request), complaint)
		}
		for _, key := range []string{"", " ", "a\x00", "\xff", strings.Repeat("a", 256)} {
			require.ErrorContains(w, w.box().Enqueue(w.Context(), w.config.DB, key, order), "business key")
		}
		w.enqueue("no body", outbox.Request{Method: http.MethodDelete, Path: "/orders/1?why=late"})
		w.commit("no body")
	},

	"within retention a doubt is settled by sending the same key": func(w *world) {
		w.leaveInDoubt(order, true)
		require.ErrorIs(w, w.send("a"), outbox.ErrNotDue)
		w.pass(58 * time.Minute)
		require.Equal(w, "placed", string(w.commit("a").Response.Body))
		keys := w.expect(tally{sent: 2, placed: 1})
		require.Equal(w, keys[0], keys[1])
	},

	"a key that is older than the server's memory is replaced if it was first sent later": func(w *world) {
		w.records.since.Store(time.Now().Add(-time.Minute).UnixMilli())
		w.enqueue("a", order)
		entry := w.commit("a")
		keys := w.expect(tally{sent: 2, placed: 1})
		require.Regexp(w, `^once_\d+_`, keys[0])
		require.NotEqual(w, keys[0], keys[1])
		require.Equal(w, keys[1], entry.IdempotencyKey)
	},

	"a key that the server may have forgotten is reconciled": func(w *world) {
		w.leaveInDoubt(order, false)
		w.placed = append(w.placed, string(order.Body))
		w.pass(2 * time.Minute)
		w.records.since.Store(time.Now().Add(-time.Minute).UnixMilli())
		require.Equal(w, "found", string(w.commit("a").Response.Body))
		w.expect(tally{sent: 2, placed: 1, reconciled: 1})
	},

	"an entry keeps a key that has no date": func(w *world) {
		w.records.since.Store(time.Now().UnixMilli())
		w.enqueue("a", order)
		w.exec(`UPDATE gqlonce_outbox SET idempotency_key = 'undated'`)
		w.commit("a")
		require.Equal(w, []string{"undated"}, w.expect(tally{sent: 1, placed: 1}))
	},

	"a conflict that asks for a wait is not a failure": func(w *world) {
		w.leaveInDoubt(order, true)
		w.pass(time.Minute)
		w.nextReply(409, `{"title":"A request is outstanding"}`, "Retry-After", "0")
		require.Equal(w, "placed", string(w.commit("a").Response.Body))
		w.expect(tally{sent: 3, placed: 1})
	},

	"near the end of retention what ran is found and not sent": func(w *world) {
		w.leaveInDoubt(order, true)
		w.pass(59*time.Minute + 30*time.Second)
		require.Equal(w, "found", string(w.commit("a").Response.Body))
		w.expect(tally{sent: 1, placed: 1, reconciled: 1})
	},

	"retention runs from the first send, not the latest": func(w *world) {
		w.leaveInDoubt(order, true)
		w.pass(40 * time.Minute)
		w.nextReply(401, ``)
		require.ErrorContains(w, w.send("a"), "401")
		w.pass(40 * time.Minute)
		w.commit("a")
		w.expect(tally{sent: 2, placed: 1, reconciled: 1})
	},

	"past retention what never ran is sent, under the same key": func(w *world) {
		w.leaveInDoubt(order, false)
		w.pass(2 * time.Hour)
		w.commit("a")
		keys := w.expect(tally{sent: 2, placed: 1, reconciled: 1})
		require.Equal(w, keys[0], keys[1])
	},

	"nothing is sent while Reconcile cannot tell": func(w *world) {
		w.leaveInDoubt(order, true)
		w.pass(2 * time.Hour)
		unsure := errors.New("the listing is down")
		w.config.Reconcile = func(context.Context, outbox.Entry) (outbox.Response, error) { return outbox.Response{}, unsure }
		pending, err := w.box().Drain(w.Context())
		require.ErrorIs(w, err, unsure)
		require.Equal(w, 1, pending)
		w.expect(tally{sent: 1, placed: 1})
	},

	"a server that takes no keys is never sent a request twice unasked": func(w *world) {
		w.config.Retention = 0
		w.leaveInDoubt(outbox.Request{Path: "/", Body: []byte(`{"query":"mutation { a(idempotencyKey: \"1\") }"}`)}, true)
		require.ErrorIs(w, w.send("a"), outbox.ErrNotDue)
		w.pass(time.Minute)
		w.config.Retention = time.Hour // Too late for what has been sent.
		w.commit("a")
		require.Equal(w, []string{""}, w.expect(tally{sent: 1, placed: 1, reconciled: 1}))
	},

	"an old request that never left needs no reconciling": func(w *world) {
		w.config.Retention = 0
		w.enqueue("a", order)
		url := w.config.URL
		w.config.URL = fmt.Sprint("http://127.0.0.1:", testserver.FreePort(w))
		require.ErrorContains(w, w.send("a"), "refused")
		w.pass(48 * time.Hour)
		w.config.URL = url
		w.commit("a")
		w.expect(tally{sent: 1, placed: 1})
	},

	"an outcome that the server lost is found by Reconcile": func(w *world) {
		w.leaveInDoubt(order, true)
		w.pass(time.Minute)
		w.nextReply(409, `{"error":{"code":"IDEMPOTENCY_OUTCOME_UNKNOWN"}}`)
		require.Equal(w, "found", string(w.commit("a").Response.Body))
		w.expect(tally{sent: 2, placed: 1, reconciled: 1})
	},

	"a key that the server will never run is replaced, once Reconcile has found no effect": func(w *world) {
		w.enqueue("a", order)
		w.nextReply(409, `{"error":{"code":"IDEMPOTENCY_OUTCOME_UNKNOWN"}}`)
		require.Error(w, w.send("a"))
		w.pass(time.Minute)
		w.commit("a")
		keys := w.expect(tally{sent: 2, placed: 1, reconciled: 1})
		require.NotEqual(w, keys[0], keys[1])
	},

	"a key in the body that the server will never run fails the entry": func(w *world) {
		const lost = `{"errors":[{"extensions":{"code":"IDEMPOTENCY_OUTCOME_UNKNOWN"}}]}`
		w.enqueue("a", outbox.Request{Path: "/", Body: []byte(`{"query":"mutation { a(idempotencyKey: \"1\") }"}`)})
		w.nextReply(200, lost)
		entry, err := w.box().Send(w.Context(), "a")
		require.ErrorIs(w, err, outbox.ErrFailed)
		require.ErrorContains(w, err, "idempotencyKey argument")
		require.Equal(w, outbox.Response{Status: 200, Body: []byte(lost)}, entry.Response)
		w.pass(20 * time.Minute)
		require.ErrorIs(w, w.send("a"), outbox.ErrFailed)
		w.expect(tally{sent: 1, reconciled: 1})
	},

	"a refusal does not hide an earlier send that ran": func(w *world) {
		w.leaveInDoubt(order, true)
		w.pass(time.Minute)
		w.nextReply(413, ``)
		require.Equal(w, "found", string(w.commit("a").Response.Body))

		w.enqueue("b", order)
		w.nextReply(413, ``)
		require.ErrorIs(w, w.send("b"), outbox.ErrFailed)
		w.expect(tally{sent: 3, placed: 1, reconciled: 1})
	},

	"a 429 may have run, however the turn ends": func(w *world) {
		w.enqueue("a", order)
		ctx, cancel := context.WithCancel(w.Context())
		defer cancel()
		base := w.config.Transport
		w.config.Transport = transportFunc(func(r *http.Request) (*http.Response, error) {
			defer cancel()
			response, err := base.RoundTrip(r)
			require.NoError(w, err)
			response.Body.Close()
			return &http.Response{StatusCode: http.StatusTooManyRequests, Body: http.NoBody}, nil
		})
		_, err := w.box().Send(ctx, "a")
		require.ErrorContains(w, err, "may or may not have run")
		w.pass(2 * time.Hour)
		require.Equal(w, "found", string(w.commit("a").Response.Body))
		w.expect(tally{sent: 1, placed: 1, reconciled: 1})
	},

	"an error in answer is kept until the application asks for a retry": func(w *world) {
		for i, status := range []int{422, 200} {
			key, body := fmt.Sprint(status), `{"errors":[{"message":"no"}]}`
			w.enqueue(key, order)
			w.nextReply(status, body)
			require.ErrorIs(w, w.send(key), outbox.ErrFailed)
			w.pass(10 * time.Minute)
			entry, err := w.box().Send(w.Context(), key)
			require.ErrorIs(w, err, outbox.ErrFailed)
			require.Equal(w, outbox.Response{Status: status, Body: []byte(body)}, entry.Response)

			require.NoError(w, w.box().Retry(w.Context(), key))
			require.Equal(w, entry.IdempotencyKey, w.commit(key).IdempotencyKey)
			w.expect(tally{sent: 2 * (i + 1), placed: i + 1})
		}
		require.ErrorIs(w, w.box().Retry(w.Context(), "absent"), outbox.ErrNotFound)
	},

	"a write whose result the server did not keep is committed": func(w *world) {
		w.enqueue("a", order)
		w.nextReply(409, `{"error":{"code":"IDEMPOTENCY_RESULT_UNAVAILABLE"}}`)
		require.Equal(w, 409, w.commit("a").Response.Status)
	},

	"a long response is cut, and says so": func(w *world) {
		w.enqueue("a", order)
		w.nextReply(200, strings.Repeat("x", 4<<20+1))
		response := w.commit("a").Response
		require.True(w, response.Truncated)
		require.Len(w, response.Body, 4<<20)
	},

	"an entry that is turned away waits as long as it was told, and holds up no other": func(w *world) {
		w.enqueue("a", order)
		w.enqueue("b", order)
		w.nextReply(429, ``, "Retry-After", "600")
		pending, err := w.box().Drain(w.Context())
		require.ErrorContains(w, err, `"a": `)
		require.Equal(w, 1, pending)
		for _, want := range []int{1, 0} {
			w.pass(6 * time.Minute)
			pending, err = w.box().Drain(w.Context())
			require.NoError(w, err)
			require.Equal(w, want, pending)
		}
		w.expect(tally{sent: 3, placed: 2})
	},

	"a redirect is not followed": func(w *world) {
		w.enqueue("a", order)
		w.nextReply(307, ``, "Location", "/elsewhere")
		require.ErrorContains(w, w.send("a"), "307")
		w.expect(tally{sent: 1})
	},

	"senders that share a table send each entry once": func(w *world) {
		w.config.Retention = 0 // So that the server would not hide a second send.
		for i := range 60 {
			w.enqueue(fmt.Sprint(i), order)
		}
		var senders errgroup.Group
		for range 4 {
			w.config.DB = w.open()
			box := w.box()
			senders.Go(func() error {
				_, err := box.Drain(w.Context())
				return err
			})
		}
		require.NoError(w, senders.Wait())
		w.expect(tally{sent: 60, placed: 60})
	},

	"a sender that has lost its lease sends nothing": func(w *world) {
		w.config.Retention = 0
		w.leaveInDoubt(order, false)
		w.pass(time.Minute)
		successor := w.box()
		w.config.Reconcile = func(ctx context.Context, _ outbox.Entry) (outbox.Response, error) {
			w.pass(2 * time.Minute)
			_, err := successor.Send(ctx, "a")
			require.NoError(w, err)
			return outbox.Response{}, outbox.ErrNeverRan // True when it looked.
		}
		require.ErrorIs(w, w.send("a"), outbox.ErrNotDue)
		w.expect(tally{sent: 2, placed: 1, reconciled: 1})
	},

	"outboxes in one table do not see each other's entries": func(w *world) {
		w.enqueue("a", order)
		w.config.Name = "carrier"
		w.enqueue("a", outbox.Request{Path: "/parcels"})
		pending, err := w.box().Drain(w.Context())
		require.NoError(w, err)
		require.Zero(w, pending)
		w.expect(tally{sent: 1, placed: 1})
	},

	"credentials reach the server and no row": func(w *world) {
		base := w.config.Transport
		w.config.Transport = transportFunc(func(r *http.Request) (*http.Response, error) {
			r = r.Clone(r.Context())
			r.Header.Set("Authorization", "Bearer secret")
			return base.RoundTrip(r)
		})
		w.next(func(reply http.ResponseWriter, r *http.Request, _ http.Handler) {
			reply.Header().Set("Set-Cookie", "session=secret")
			fmt.Fprint(reply, r.Header.Get("Authorization") == "Bearer secret")
		})
		w.enqueue("a", order)
		require.Equal(w, "true", string(w.commit("a").Response.Body))

		cells := make([]any, 18)
		for i := range cells {
			cells[i] = new(sql.NullString)
		}
		require.NoError(w, w.config.DB.QueryRow(`SELECT * FROM gqlonce_outbox`).Scan(cells...))
		for _, cell := range cells {
			require.NotContains(w, cell.(*sql.NullString).String, "secret")
		}
	},

	"a row of format 1 is sent, and a later one is left alone": func(w *world) {
		w.exec(`INSERT INTO gqlonce_outbox (outbox, business_key, format, state, idempotency_key, method, path, content_type,
			body, created_at, due_at, claims, sent_at, retention, status, location, response, truncated) VALUES
			('shop', 'a', 1, 'pending', 'key-1', 'POST', '/orders', 'application/json', '{}', 1700000000000, 0, 0, 0, 0, 0, NULL, NULL, FALSE),
			('shop', 'b', 2, 'pending', 'key-2', 'POST', '/orders', 'application/json', '{}', 1700000000000, 0, 0, 0, 0, 0, NULL, NULL, FALSE)`)
		pending, err := w.box().Drain(w.Context())
		require.NoError(w, err)
		require.Equal(w, 1, pending)
		require.Equal(w, time.UnixMilli(1700000000000), w.commit("a").CreatedAt)
		require.ErrorContains(w, w.send("b"), "later release")
		require.Equal(w, []string{"key-1"}, w.expect(tally{sent: 1, placed: 1}))
	},

	"a bad setting is named": func(w *world) {
		for name, spoil := range map[string]func(*outbox.Config){
			"DB":        func(c *outbox.Config) { c.DB = nil },
			"Dialect":   func(c *outbox.Config) { c.Dialect = "oracle" },
			"Name":      func(c *outbox.Config) { c.Name = "" },
			"URL":       func(c *outbox.Config) { c.URL = "https://user:secret@shop.test" },
			"Reconcile": func(c *outbox.Config) { c.Reconcile = nil },
			"Timeout":   func(c *outbox.Config) { c.Timeout = -1 },
			"Retention": func(c *outbox.Config) { c.Retention = time.Minute },
		} {
			config := w.config
			spoil(&config)
			_, err := outbox.New(config)
			require.ErrorContains(w, err, name)
		}
	},
}
