package testserver

import (
	"bufio"
	"cmp"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"
)

// Tests stop servers on purpose, and go-redis would log every failed dial.
func init() { logging.Disable() }

// RedisServer is one Redis process.
type RedisServer struct {
	*Process
	Addr string

	t    testing.TB
	args []string
}

// durable has each write synced to an append-only file. The file is never rewritten by itself,
// because the child process that does so would outlive a killed server.
var durable = []string{"--save", "", "--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-percentage", "0"}

// Redis starts a server that the store accepts; args, such as "--appendonly", "no", override its settings.
// REDIS_SERVER names another program to run, such as valkey-server.
func Redis(t testing.TB, args ...string) *RedisServer {
	t.Helper()
	return StockRedis(t, slices.Concat(durable, args)...)
}

// StockRedis starts a server with Redis's own defaults, which the store refuses, and with args.
// It has an empty configuration file, so that CONFIG REWRITE works.
func StockRedis(t testing.TB, args ...string) *RedisServer {
	t.Helper()
	config := filepath.Join(t.TempDir(), "redis.conf")
	require.NoError(t, os.WriteFile(config, nil, 0o600))
	return startRedis(t, []string{config}, args)
}

func startRedis(t testing.TB, first, args []string) *RedisServer {
	SkipIfShort(t)
	t.Helper()
	port := strconv.Itoa(FreePort(t))
	s := &RedisServer{
		Addr: "127.0.0.1:" + port,
		t:    t,
		args: slices.Concat(first, []string{"--bind", "127.0.0.1", "--port", port, "--dir", t.TempDir()}, args),
	}
	s.Restart()
	return s
}

// Restart kills the server if it runs, and starts it on the same port and folder.
func (s *RedisServer) Restart() {
	s.t.Helper()
	if s.Process != nil {
		s.Kill()
	}
	s.Process = Start(s.t, exec.Command(cmp.Or(os.Getenv("REDIS_SERVER"), "redis-server"), s.args...), s.answers)
}

// URL returns the server's redis:// address.
func (s *RedisServer) URL() string { return "redis://" + s.Addr }

// Client returns a client with go-redis's defaults, closed when the test ends.
func (s *RedisServer) Client() *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: s.Addr})
	s.t.Cleanup(func() { client.Close() })
	return client
}

func (s *RedisServer) answers() bool {
	conn, err := net.Dial("tcp", s.Addr)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = conn.Write([]byte("PING\r\n"))
	reply, err := bufio.NewReader(conn).ReadString('\n')
	return err == nil && !strings.HasPrefix(reply, "-LOADING")
}
