// Package harness runs the real storefront for end-to-end tests, and a proxy that loses its replies.
package harness

import (
	"errors"
	"net/http"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/database"
	"github.com/gqlonce/gqlonce/internal/testserver"
)

// build prints the path of the storefront's binary. It is a tool of this module, so Go builds it once and caches it.
// Go's test cache does not notice a change to it, so run these tests with -count=1.
var build = sync.OnceValues(func() ([]byte, error) {
	_, file, _, _ := runtime.Caller(0) // The test may be in another module, with other versions.
	return exec.Command("go", "-C", filepath.Dir(file), "tool", "-n", "gqlonce").Output()
})

// Storefront is a running server that keeps its shop in SQLite. It is killed when the test ends.
type Storefront struct {
	*testserver.Process
	// URL is "http://127.0.0.1:port". GraphQL is at URL + "/query".
	URL string

	t      testing.TB
	binary string
	dir    string
	env    []string
}

// Start serves an empty storefront on a free port. Each of env is "NAME=value"; nothing is inherited.
func Start(t testing.TB, env ...string) *Storefront {
	t.Helper()
	port, dir := strconv.Itoa(testserver.FreePort(t)), t.TempDir()
	s := &Storefront{
		URL: "http://127.0.0.1:" + port, t: t, binary: printed(t, build), dir: dir,
		env: append([]string{"PORT=" + port, "DATA_DIR=" + dir}, env...),
	}
	s.Restart()
	return s
}

// Restart kills the server if it runs, and starts it on the same port and data.
func (s *Storefront) Restart() {
	s.t.Helper()
	if s.Process != nil {
		s.Kill()
	}
	s.Process = testserver.Start(s.t, s.command("serve"), func() bool {
		response, err := http.Get(s.URL + "/healthz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

// Token returns a new token for the workspace, which it creates if need be.
func (s *Storefront) Token(workspace string) string {
	s.t.Helper()
	return printed(s.t, s.command("workspace", "create", workspace).Output)
}

// CustomerToken returns a new token for one customer of a workspace that exists.
func (s *Storefront) CustomerToken(workspace, customer string) string {
	s.t.Helper()
	return printed(s.t, s.command("workspace", "customer", workspace, customer).Output)
}

const ordersOf = `shop.orders JOIN shop.workspaces ON workspaces.id = orders.workspace_id WHERE workspaces.name = $1`

// Orders counts the workspace's rows in the shop's database.
func (s *Storefront) Orders(workspace string) int {
	s.t.Helper()
	return s.count(`SELECT count(*) FROM `+ordersOf, workspace)
}

// Charges counts the times that the sandbox processor took money for the workspace's orders, by its own ledger.
func (s *Storefront) Charges(workspace string) int {
	s.t.Helper()
	return s.count(`SELECT count(*) FROM sandbox_transfers
		WHERE charge_key IS NULL AND NOT declined AND order_id IN (SELECT orders.id FROM `+ordersOf+`)`, workspace)
}

// Ledger counts what a sandbox really did for all workspaces, such as "emails".
func (s *Storefront) Ledger(table string) int {
	s.t.Helper()
	return s.count(`SELECT count(*) FROM sandbox_` + table)
}

func (s *Storefront) count(query string, args ...any) (rows int) {
	s.t.Helper()
	db, err := database.OpenSQLite(s.t.Context(), filepath.Join(s.dir, "sandbox.db"))
	require.NoError(s.t, err)
	defer db.Close()
	_, err = db.ExecContext(s.t.Context(), `ATTACH $1 AS shop`, filepath.Join(s.dir, "shop.db"))
	require.NoError(s.t, err)
	require.NoError(s.t, db.QueryRowContext(s.t.Context(), query, args...).Scan(&rows))
	return rows
}

func (s *Storefront) command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.binary, args...)
	cmd.Env = s.env
	return cmd
}

// printed returns a command's one line of output, or fails the test with its complaint.
func printed(t testing.TB, output func() ([]byte, error)) string {
	t.Helper()
	out, err := output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		t.Fatalf("%v:\n%s", err, exit.Stderr)
	}
	require.NoError(t, err)
	return strings.TrimSpace(string(out))
}
