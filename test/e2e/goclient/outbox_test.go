package goclient_test

import (
	"database/sql"
	"encoding/json"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/client"
	"github.com/gqlonce/gqlonce/client/outbox"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/test/e2e/goclient/api"
	"github.com/gqlonce/gqlonce/test/e2e/harness"
)

func TestOutboxProcessesKilledAtRandomPlaceEachOrderOnce(t *testing.T) {
	shop := harness.Start(t)
	file := "file:" + filepath.Join(t.TempDir(), "outbox.db") + "?_pragma=busy_timeout(60000)&_pragma=journal_mode(WAL)"
	for _, s := range []sender{
		{Dialect: outbox.SQLite, Driver: "sqlite", Source: file},
		{Dialect: outbox.PostgreSQL, Driver: "pgx", Source: testserver.Postgres(t)},
	} {
		for name, retention := range map[string]time.Duration{"with keys": 24 * time.Hour, "without keys": 0} {
			workspace := string(s.Dialect) + " " + name
			s.Token, s.Retention, s.Orders = shop.Token(workspace), retention, 50
			t.Run(workspace, func(t *testing.T) {
				db, err := sql.Open(s.Driver, s.Source)
				require.NoError(t, err)
				defer db.Close()
				_, err = db.Exec("DROP TABLE IF EXISTS gqlonce_outbox;" + outbox.DDL(s.Dialect))
				require.NoError(t, err)

				kills, reconciled := killUntilDone(t, s, db, shop.URL)
				t.Logf("%d kills, %d calls of Reconcile", kills, reconciled)
				require.GreaterOrEqual(t, kills, 5)
				require.Equal(t, retention == 0, reconciled > 0)
				require.Equal(t, s.Orders, shop.Orders(workspace))
				require.Equal(t, s.Orders, shop.Charges(workspace))
				requireEachOrderHasItsEntry(t, s, db, shop.URL)
			})
		}
	}
}

// killUntilDone runs pairs of senders on one table until a pair ends by itself.
func killUntilDone(t *testing.T, s sender, db *sql.DB, shop string) (kills, reconciled int) {
	dice := rand.New(rand.NewPCG(1, uint64(len(t.Name()))))
	for range 200 {
		gateway := httptest.NewServer(relay(t, shop))
		var pair [2]*testserver.Process
		for i := range pair {
			s.URL, s.Steps, s.Fuse = gateway.URL, 1+dice.IntN(8), max(0, time.Duration(dice.IntN(4000)-1000)*time.Microsecond)
			settings, err := json.Marshal(s)
			require.NoError(t, err)
			cmd := exec.Command(os.Args[0])
			cmd.Env = []string{senderVariable + "=" + string(settings), "GORACE=halt_on_error=1 atexit_sleep_ms=0"}
			pair[i] = testserver.Start(t, cmd, func() bool { return true })
		}
		before := kills
		for _, process := range pair {
			if code := process.Wait(); code == -1 {
				kills++
			} else {
				require.Zero(t, code, process.Output())
			}
			reconciled += strings.Count(process.Output(), "reconciling")
		}
		// These two steps stand for the passing of a lease: requests in flight finish, and then entries fall due.
		gateway.Close()
		_, err := db.Exec(`UPDATE gqlonce_outbox SET due_at = 0`)
		require.NoError(t, err)
		if kills == before {
			return kills, reconciled
		}
	}
	t.Fatal("the senders make no progress")
	return kills, reconciled
}

func requireEachOrderHasItsEntry(t *testing.T, s sender, db *sql.DB, shop string) {
	s.URL = shop
	box, err := s.outbox(db)
	require.NoError(t, err)
	listed, err := api.Orders(t.Context(), generated(t, shop, s.Token, client.Config{}))
	require.NoError(t, err)
	require.Len(t, listed.Orders.Nodes, s.Orders)
	for _, order := range listed.Orders.Nodes {
		entry, err := box.Get(t.Context(), order.GrandTotal)
		require.NoError(t, err)
		require.Equal(t, outbox.Committed, entry.State)
		require.Contains(t, string(entry.Response.Body), order.Id)
	}
}
