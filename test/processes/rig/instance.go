package rig

import (
	"net"
	"os/exec"
	"strconv"
	"testing"

	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/test/processes/app"
)

// Instance is a running server, which is killed when its test ends.
type Instance struct {
	*testserver.Process
	URL string
	PID int
}

// Redis starts a Redis that loses no write.
func Redis(t *testing.T) *testserver.RedisServer {
	t.Helper()
	return testserver.Redis(t, "--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-percentage", "0")
}

// StartApp runs a binary from [BuildApp] on a free port.
func StartApp(t *testing.T, binary string, config app.Config) *Instance {
	t.Helper()
	return Start(t, func(port string) *exec.Cmd {
		return exec.Command(binary, "-addr", "127.0.0.1:"+port, "-store", config.Store, "-processor", config.Processor,
			"-lease", config.Lease.String(), "-delay", config.Delay.String())
	})
}

// Start runs the command for a free port, until it listens there.
func Start(t *testing.T, command func(port string) *exec.Cmd) *Instance {
	t.Helper()
	port := strconv.Itoa(testserver.FreePort(t))
	cmd, addr := command(port), "127.0.0.1:"+port
	process := testserver.Start(t, cmd, func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
	return &Instance{Process: process, URL: "http://" + addr, PID: cmd.Process.Pid}
}
