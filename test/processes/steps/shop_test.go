package steps_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/test/processes/rig"
	"github.com/gqlonce/gqlonce/test/processes/steps"
)

// TestMain makes the test binary the shop's server too, which saves building one.
func TestMain(m *testing.M) {
	if args := os.Args; len(args) == 6 && args[1] == "serve" {
		log.Fatal(steps.Serve(context.Background(), steps.Settings{Addr: args[2], Database: args[3], Services: args[4], Records: args[5]}))
	}
	m.Run()
}

// Each new row passes a gate, which is a lock that a test can hold, just after it is written and again inside the commit.
const tables = `
DROP SCHEMA public CASCADE;
CREATE SCHEMA public;
CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY, item text NOT NULL, quantity int NOT NULL);
CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(TG_ARGV[0]::int); RETURN NULL; END';
CREATE TRIGGER written AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION gate(1);
CREATE CONSTRAINT TRIGGER committing AFTER INSERT ON orders INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION gate(2)`

type gate int

const written, committing gate = 1, 2

var stores = []string{"Redis", "PostgreSQL", "SQLite"}

// shop is a running application with no orders.
type shop struct {
	*rig.Instance
	*world
	t        *testing.T
	postgres *testserver.PostgresServer
	redis    *testserver.RedisServer // nil if the records are elsewhere
	records  string
}

// newShop empties the database, so tests that share one must take turns.
func newShop(t *testing.T, postgres *testserver.PostgresServer, store string) *shop {
	s := &shop{t: t, world: newWorld(t), postgres: postgres}
	switch store {
	case "Redis":
		s.redis = rig.Redis(t)
		s.records = s.redis.URL()
	case "PostgreSQL":
		s.records = postgres.URL()
	case "SQLite":
		s.records = filepath.Join(t.TempDir(), "records.db")
	}
	s.query(tables)
	s.start()
	return s
}

// shops lets a test run beside others, and returns a way to run its cases, each on a new shop with records in Redis.
func shops(t *testing.T) func(name string, test func(*testing.T, *shop)) {
	t.Parallel()
	postgres := testserver.NewPostgres(t)
	return func(name string, test func(*testing.T, *shop)) {
		t.Run(name, func(t *testing.T) { test(t, newShop(t, postgres, "Redis")) })
	}
}

func (s *shop) start() {
	s.Instance = rig.Start(s.t, func(port string) *exec.Cmd {
		return exec.Command(os.Args[0], "serve", "127.0.0.1:"+port, s.postgres.URL(), s.url, s.records)
	})
}

// query returns the first column of the rows. It connects each time, since tests restart the database.
func (s *shop) query(statements string) (values []string) {
	conn := s.connect()
	defer conn.Close(s.t.Context())
	results, err := conn.PgConn().Exec(s.t.Context(), statements).ReadAll()
	require.NoError(s.t, err)
	for _, row := range results[0].Rows {
		values = append(values, string(row[0]))
	}
	return values
}

func (s *shop) connect() *pgx.Conn {
	conn, err := pgx.Connect(s.t.Context(), s.postgres.URL())
	require.NoError(s.t, err)
	return conn
}

func (s *shop) send(r rig.Request) rig.Reply {
	s.t.Helper()
	reply := s.Retry(s.t.Context(), r)
	require.NoError(s.t, reply.Err, s.Output())
	return reply
}

// interrupt sends a request, and has the event happen while its order waits at the gate.
func (s *shop) interrupt(r rig.Request, at gate, event func()) rig.Reply {
	keeper := s.connect()
	_, err := keeper.Exec(s.t.Context(), `SELECT pg_advisory_lock($1)`, int(at))
	require.NoError(s.t, err)
	reply := make(chan rig.Reply, 1)
	go func() { reply <- s.Retry(s.t.Context(), r) }()
	require.Eventually(s.t, func() (waits bool) {
		return keeper.QueryRow(s.t.Context(), `SELECT true FROM pg_locks WHERE NOT granted`).Scan(&waits) == nil
	}, time.Minute, 10*time.Millisecond)
	event()
	keeper.Close(s.t.Context())
	return <-reply
}

// flush empties Redis. It restarts the server too, since that would replay a recent answer from its own memory.
func (s *shop) flush() {
	s.Kill()
	require.NoError(s.t, s.redis.Client().FlushAll(s.t.Context()).Err())
	s.start()
}

func (s *shop) restartPostgres() {
	s.postgres.Kill()
	s.postgres.Start()
}

// requireOrders checks that there are n orders, each charged once and booked once, and returns their ids.
func (s *shop) requireOrders(n int) []string {
	s.t.Helper()
	ids := s.query(`SELECT id FROM orders`)
	require.Len(s.t, ids, n)
	require.ElementsMatch(s.t, ids, s.effects("charge"))
	require.ElementsMatch(s.t, ids, s.effects("parcel"))
	return ids
}

// requireOrder checks that there is one order and that the reply shows it, with no error. It returns the id.
func (s *shop) requireOrder(reply rig.Reply) string {
	s.t.Helper()
	require.Equal(s.t, http.StatusOK, reply.Status, reply.Body)
	require.NotContains(s.t, reply.Body, `"errors"`, s.Output())
	id := s.requireOrders(1)[0]
	require.Contains(s.t, reply.Body, fmt.Sprintf(`"id":%q,"charge":"charge-1","label":"parcel-1"`, id))
	return id
}

func requireFailure(t *testing.T, reply rig.Reply) {
	t.Helper()
	require.Contains(t, reply.Body, "internal error")
	require.Empty(t, reply.Code, reply.Body)
}

// requireReplay checks that a reply has the very data and errors of the first.
func requireReplay(t *testing.T, first, reply rig.Reply) {
	t.Helper()
	var want, got struct{ Data, Errors json.RawMessage }
	require.NoError(t, json.Unmarshal([]byte(first.Body), &want))
	require.NoError(t, json.Unmarshal([]byte(reply.Body), &got))
	require.Equal(t, string(want.Data), string(got.Data))
	require.Equal(t, string(want.Errors), string(got.Errors))
	require.True(t, reply.Replayed, reply.Body)
}

const whole = "id charge label total"

// Every request has the key "k".
func order(field string, quantity int, selection string) rig.Request {
	return rig.Document(fmt.Sprintf(`mutation { %s(item: "tea", quantity: %d, idempotencyKey: "k") { %s } }`, field, quantity, selection))
}

func post(path string) rig.Request {
	return rig.Request{Path: path, Header: http.Header{"Idempotency-Key": {"k"}}}
}

// adapters has the same requests for each way in.
var adapters = map[string]struct {
	order func(quantity int) rig.Request
	sms   rig.Request
}{
	"GraphQL": {
		func(quantity int) rig.Request { return order("orderCreate", quantity, whole) },
		rig.Document(`mutation { smsSend(to: "ada", idempotencyKey: "k") }`),
	},
	"HTTP": {
		func(quantity int) rig.Request { return post(fmt.Sprint("/orders?item=tea&quantity=", quantity)) },
		post("/sms?to=ada"),
	},
}
