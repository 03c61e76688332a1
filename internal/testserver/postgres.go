package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// Postgres starts an empty PostgreSQL server and returns its URL.
func Postgres(t testing.TB) string {
	t.Helper()
	return NewPostgres(t).URL()
}

// PostgresServer is a PostgreSQL server that keeps its data and its port across restarts.
type PostgresServer struct {
	t        testing.TB
	home     home
	port     int
	settings []string
	process  *Process
}

// NewPostgres starts an empty server with settings such as "synchronous_commit=off".
func NewPostgres(t testing.TB, settings ...string) *PostgresServer {
	SkipIfShort(t)
	t.Helper()
	s := &PostgresServer{t: t, home: newHome(t), port: FreePort(t), settings: settings}
	out, err := s.command("initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C").CombinedOutput()
	require.NoError(t, err, "initdb: %s", out)
	s.Start()
	return s
}

// Addr returns the server's host and port.
func (s *PostgresServer) Addr() string { return fmt.Sprint("127.0.0.1:", s.port) }

// URL returns the address of the server's database.
func (s *PostgresServer) URL() string { return PostgresURL(s.Addr()) }

// PostgresURL returns the URL of a test server's database, as reached through the proxy or pooler at addr.
func PostgresURL(addr string) string {
	return "postgres://postgres@" + addr + "/postgres?sslmode=disable"
}

// Start runs the server again after Kill, and returns once it has recovered.
func (s *PostgresServer) Start() {
	s.t.Helper()
	args := []string{"-h", "127.0.0.1", "-p", strconv.Itoa(s.port), "-k", "", "-N", "300"}
	for _, setting := range s.settings {
		args = append(args, "-c", setting)
	}
	process := Start(s.t, s.command("postgres", args...), func() bool { return accepts(s.t, s.URL()) })
	s.t.Cleanup(func() {
		process.Signal(syscall.SIGQUIT) // Unlike a kill, this also ends its children.
		process.Wait()
	})
	s.process = process
}

// Kill ends every process of the server as kill -9 does, so that what it has not written is lost.
func (s *PostgresServer) Kill() {
	s.t.Helper()
	// Each child leads a process group of its own, so they are found by their parent, which must start no more.
	s.process.Signal(syscall.SIGSTOP)
	for alive := true; alive; {
		table, err := exec.Command("ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "stat=").Output()
		require.NoError(s.t, err)
		alive = false
		for line := range strings.Lines(string(table)) {
			var pid, parent int
			var state string
			if _, err := fmt.Sscan(line, &pid, &parent, &state); err == nil && parent == s.process.cmd.Process.Pid && state[0] != 'Z' {
				alive = true
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
	}
	s.process.Kill()
}

// RestartAsStandby kills the server and brings it back read-only.
func (s *PostgresServer) RestartAsStandby() {
	s.t.Helper()
	s.Kill()
	require.NoError(s.t, os.WriteFile(filepath.Join(s.home.dir, "standby.signal"), nil, 0o644))
	s.Start()
}

func (s *PostgresServer) command(name string, args ...string) *exec.Cmd {
	return s.home.command("/usr/lib/postgresql/*/bin", name, append([]string{"-D", s.home.dir}, args...)...)
}

func accepts(t testing.TB, url string) bool {
	conn, err := pgx.Connect(t.Context(), url)
	return err == nil && conn.Close(t.Context()) == nil
}

// home is the folder and the user of a server that refuses to run as root.
type home struct {
	dir  string
	attr syscall.SysProcAttr
}

func newHome(t testing.TB) home {
	t.Helper()
	// Not t.TempDir: the server's own user must be able to reach the folder.
	dir, err := os.MkdirTemp("", "gqlonce-postgres")
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	h := home{dir: dir}
	if os.Geteuid() == 0 {
		nobody, err := user.Lookup("nobody")
		require.NoError(t, err)
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		require.NoError(t, os.Chown(dir, uid, gid))
		h.attr.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	return h
}

// command looks in folders first, since Debian keeps servers' programs off the PATH.
func (h home) command(folders, name string, args ...string) *exec.Cmd {
	if found, _ := filepath.Glob(filepath.Join(folders, name)); len(found) > 0 {
		name = found[len(found)-1]
	}
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.SysProcAttr = h.dir, &h.attr
	return cmd
}
