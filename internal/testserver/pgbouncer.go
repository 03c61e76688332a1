package testserver

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// PgBouncer starts a pooler in transaction mode in front of server, and returns its URL.
// Its few server connections take turns, so a client's next transaction nearly always gets another.
func PgBouncer(t testing.TB, server *PostgresServer) string {
	t.Helper()
	home, port := newHome(t), FreePort(t)
	settings := filepath.Join(home.dir, "pgbouncer.ini")
	require.NoError(t, os.WriteFile(settings, fmt.Appendf(nil, `[databases]
postgres = host=127.0.0.1 port=%d user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
max_client_conn = 300
ignore_startup_parameters = extra_float_digits
`, server.port, port), 0o644))
	url := PostgresURL(fmt.Sprint("127.0.0.1:", port))
	Start(t, home.command("/usr/sbin", "pgbouncer", settings), func() bool { return accepts(t, url) })
	return url
}
