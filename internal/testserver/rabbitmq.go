package testserver

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"
)

// RabbitMQServer is one RabbitMQ node. Its Process is the Erlang machine itself, so signals reach the broker.
type RabbitMQServer struct {
	*Process
	Addr string

	t   testing.TB
	dir string
	env []string
}

// RabbitMQ starts an empty broker that shares nothing with any other. That takes seconds.
// RABBITMQ_BIN names the folder of another release's rabbitmq-server and rabbitmqctl; its erl must be on the PATH.
func RabbitMQ(t testing.TB) *RabbitMQServer {
	SkipIfShort(t)
	t.Helper()
	// Left to itself, Erlang would start a port mapper that outlives the test.
	mapperPort := strconv.Itoa(FreePort(t))
	Start(t, exec.Command("epmd", "-address", "127.0.0.1", "-port", mapperPort), func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:"+mapperPort)
		return err == nil && conn.Close() == nil
	})

	s := &RabbitMQServer{Addr: fmt.Sprintf("127.0.0.1:%d", FreePort(t)), t: t, dir: t.TempDir()}
	file := func(name, text string) string {
		path := filepath.Join(s.dir, name)
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	const erlang = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} +S 2:2 +sbwt none +sbwtdcpu none +sbwtdio none"
	s.env = append(os.Environ(),
		"HOME="+s.dir, // for the Erlang cookie
		"ERL_EPMD_PORT="+mapperPort,
		"RABBITMQ_NODENAME=gqlonce"+mapperPort+"@localhost",
		"RABBITMQ_DIST_PORT="+strconv.Itoa(FreePort(t)),
		"RABBITMQ_CONF_ENV_FILE="+file("rabbitmq-env.conf", ""),
		"RABBITMQ_CONFIG_FILE="+file("rabbitmq.conf", "listeners.tcp.1 = "+s.Addr+"\n"),
		"RABBITMQ_ADVANCED_CONFIG_FILE="+file("advanced.config", "[]."),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+file("enabled_plugins", "[]."),
		"RABBITMQ_MNESIA_BASE="+filepath.Join(s.dir, "data"),
		"RABBITMQ_LOG_BASE="+filepath.Join(s.dir, "log"),
		"RABBITMQ_LOGS=-",
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-noinput "+erlang,
		"RABBITMQ_CTL_ERL_ARGS="+erlang,
		"RABBITMQ_ALLOW_INPUT=true", // Makes the script exec the machine rather than fork it.
	)
	s.Restart()
	return s
}

// Restart kills the broker as kill -9 does, if it runs, and starts it on the same port and data.
func (s *RabbitMQServer) Restart() {
	s.t.Helper()
	if s.Process != nil {
		s.Kill()
	}
	s.Process = Start(s.t, s.command("rabbitmq-server"), func() bool {
		conn, err := amqp.Dial(s.URL())
		return err == nil && conn.Close() == nil
	})
}

// URL returns the broker's amqp:// address, with its login.
func (s *RabbitMQServer) URL() string { return "amqp://guest:guest@" + s.Addr + "/" }

// Control runs rabbitmqctl on this broker, and returns what it printed.
func (s *RabbitMQServer) Control(args ...string) string {
	s.t.Helper()
	out, err := s.command("rabbitmqctl", args...).CombinedOutput()
	require.NoError(s.t, err, "rabbitmqctl: %s", out)
	return string(out)
}

func (s *RabbitMQServer) command(name string, args ...string) *exec.Cmd {
	// What Debian puts on the PATH are wrappers that switch to the system service's user and folders.
	path := filepath.Join(cmp.Or(os.Getenv("RABBITMQ_BIN"), "/usr/lib/rabbitmq/bin"), name)
	if _, err := os.Stat(path); err == nil || os.Getenv("RABBITMQ_BIN") != "" {
		name = path
	}
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}
