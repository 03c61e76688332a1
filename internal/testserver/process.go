// Package testserver starts real servers for tests, on free loopback ports.
// A server that is not installed fails the test. Under -short, a test that needs one is skipped.
package testserver

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// SkipIfShort skips a test that needs more than Go, or that is slow.
func SkipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("./scripts/test runs this; -short leaves out what needs a server or is slow")
	}
}

// Process is a child process that ends with its test.
type Process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Start runs cmd until ready reports true, and kills it when the test ends.
// It fails the test, showing the output, if cmd exits or is not ready in time.
func Start(t testing.TB, cmd *exec.Cmd, ready func() bool) *Process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "output"))
	require.NoError(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(t, cmd.Start(), "./scripts/test installs or names the servers that tests need")

	p := &Process{cmd: cmd, log: log.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Wait reports the exit code.
		close(p.exited)
	}()
	t.Cleanup(p.Kill)

	limit := time.After(2 * time.Minute)
	for !ready() {
		select {
		case <-p.exited:
			t.Fatalf("%s exited:\n%s", cmd.Path, p.Output())
		case <-limit:
			t.Fatalf("%s did not become ready:\n%s", cmd.Path, p.Output())
		case <-time.After(10 * time.Millisecond):
		}
	}
	return p
}

// Signal sends sig, unless the process has ended.
func (p *Process) Signal(sig syscall.Signal) {
	_ = p.cmd.Process.Signal(sig)
}

// Wait returns the exit code once the process has ended.
func (p *Process) Wait() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Kill ends the process as kill -9 does, and waits for it.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

// Output returns what the process has printed so far.
func (p *Process) Output() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(text)
}
