package drill

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/test/drill/internal/app"
)

const (
	serverCount   = 3
	serverSetting = "DRILL_SERVER"
)

// ServeIfAsked never returns in a process that [Run] started as a server.
func ServeIfAsked() {
	setting, asked := os.LookupEnv(serverSetting)
	if !asked {
		return
	}
	var config app.Config
	err := json.Unmarshal([]byte(setting), &config)
	if err == nil {
		err = app.Serve(config)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// server is one address and the processes that serve it in turn. It takes one fault at a time.
type server struct {
	t       *testing.T
	config  app.Config
	link    *link
	process *testserver.Process
	busy    atomic.Int64 // calls in flight

	mu     sync.Mutex // guards the fields below
	calls  context.Context
	cancel context.CancelFunc
}

func startServer(t *testing.T, config app.Config, toRedis *link) *server {
	config.Addr, config.Redis = freeAddr(t), toRedis.addr
	s := &server{t: t, link: toRedis, config: config}
	s.calls, s.cancel = context.WithCancel(t.Context())
	s.start()
	return s
}

func (s *server) start() {
	program, err := os.Executable()
	require.NoError(s.t, err)
	setting, err := json.Marshal(s.config)
	require.NoError(s.t, err)
	cmd := exec.Command(program)
	cmd.Env = []string{serverSetting + "=" + string(setting), "GORACE=halt_on_error=1 atexit_sleep_ms=0"}
	s.process = testserver.Start(s.t, cmd, func() bool {
		conn, err := net.Dial("tcp", s.config.Addr)
		return err == nil && conn.Close() == nil
	})
}

func (s *server) kill() {
	s.process.Signal(syscall.SIGKILL)
	assert.Equal(s.t, -1, s.process.Wait(), "the server had exited by itself:\n%s", s.process.Output())
}

func (s *server) terminate() {
	s.process.Signal(syscall.SIGTERM)
	assert.Zero(s.t, s.process.Wait(), "the server did not shut down cleanly:\n%s", s.process.Output())
}

func (s *server) stopDuring(wait func()) {
	s.process.Signal(syscall.SIGSTOP)
	wait()
	s.process.Signal(syscall.SIGCONT)
}

// callContext ends at the next hangUp.
func (s *server) callContext() context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls
}

// hangUp closes the connection of every call in flight.
func (s *server) hangUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancel()
	s.calls, s.cancel = context.WithCancel(s.t.Context())
}
