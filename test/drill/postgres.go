package drill

import (
	"database/sql"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/step"
	"github.com/gqlonce/gqlonce/test/drill/internal/app"
)

// database is the application's PostgreSQL, with a proxy for each server.
type database struct {
	t       *testing.T
	server  *testserver.PostgresServer
	proxies [serverCount]*testserver.Proxy
}

func startDatabase(t *testing.T) *database {
	// With this setting a kill loses the last commits, unless the steps make them durable as they promise to.
	d := &database{t: t, server: testserver.NewPostgres(t, "synchronous_commit=off")}
	for i := range d.proxies {
		d.proxies[i] = testserver.NewProxy(t, d.server.Addr())
	}
	conn := d.connect()
	defer conn.Close(t.Context())
	_, err := conn.Exec(t.Context(), "SET LOCAL synchronous_commit = on;"+step.DDL(step.PostgreSQL)+app.OrdersDDL)
	require.NoError(t, err)
	return d
}

// url leads through a server's proxy, and names its sessions by its number.
func (d *database) url(server int) string {
	return testserver.PostgresURL(d.proxies[server].Addr) + "&application_name=" + strconv.Itoa(server)
}

func (d *database) connect() *pgx.Conn {
	conn, err := pgx.Connect(d.t.Context(), d.server.URL())
	require.NoError(d.t, err)
	return conn
}

func (d *database) restart(down time.Duration) {
	d.server.Kill()
	time.Sleep(down)
	d.server.Start()
}

// awaitBlockedBy returns once a session waits for a lock that the server holds.
// Another fault may have ended the server's transactions, so it gives up after a few leases.
func (d *database) awaitBlockedBy(s *server) {
	const query = `SELECT EXISTS (SELECT FROM pg_stat_activity waiter JOIN pg_stat_activity holder
ON holder.pid = ANY (pg_blocking_pids(waiter.pid)) WHERE waiter.wait_event = 'transactionid' AND holder.application_name = $1)`
	db, err := sql.Open("pgx", d.server.URL())
	require.NoError(d.t, err)
	defer db.Close()
	for blocked, end := false, time.Now().Add(5*app.Lease); !blocked && time.Now().Before(end); time.Sleep(app.Lease / 10) {
		_ = db.QueryRow(query, strconv.Itoa(s.config.Server)).Scan(&blocked) // PostgreSQL may be down.
	}
}

// loseReplies lets PostgreSQL carry out a server's requests that hold text, and closes their connections in place of
// the replies. It goes on for the given time and, however slow the machine, for several replies.
func (d *database) loseReplies(s *server, text string, length time.Duration) {
	const least = 8
	proxy := d.proxies[s.config.Server]
	for lost, end := 0, time.Now().Add(length); lost < least || time.Now().Before(end); lost++ {
		proxy.LoseReplyTo(text)
		await(d.t, "a reply to lose", func() bool { return !proxy.Armed() })
	}
}

// readRows gives each committed row to the attempt that inserted it.
func (d *database) readRows(attempts []*attempt) {
	conn := d.connect()
	defer conn.Close(d.t.Context())
	rows, _ := conn.Query(d.t.Context(), "SELECT id, attempt FROM orders") // ForEachRow reports the error.
	var id, by int64
	_, err := pgx.ForEachRow(rows, []any{&id, &by}, func() error {
		attempts[by].rows = append(attempts[by].rows, id)
		return nil
	})
	require.NoError(d.t, err)
}
