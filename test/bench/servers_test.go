package bench_test

import (
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/test/bench/graph"
	"github.com/gqlonce/gqlonce/test/bench/stack"
)

func buildServer(t *testing.T) string {
	program := filepath.Join(t.TempDir(), "server")
	out, err := exec.Command("go", "build", "-o", program, "./server").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return program
}

// server is one stack in a process of its own.
type server struct {
	t                  *testing.T
	stack, addr, admin string
	redis              *redis.Client
}

func startServer(t *testing.T, program, name, redisAddr string, admin *redis.Client, args ...string) server {
	s := server{t: t, stack: name, redis: admin}
	s.addr, s.admin = fmt.Sprint("127.0.0.1:", testserver.FreePort(t)), fmt.Sprint("127.0.0.1:", testserver.FreePort(t))
	listens := func(addr string) bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	}
	testserver.Start(t, exec.Command(program, append(args, "-stack", name, "-redis", redisAddr, "-addr", s.addr, "-admin", s.admin)...),
		func() bool { return listens(s.addr) && listens(s.admin) })
	t.Logf("%s: go tool pprof http://%s/debug/pprof/profile", name, s.admin)
	return s
}

func info(t *testing.T, client *redis.Client, section, name string) float64 {
	value, err := strconv.ParseFloat(client.InfoMap(t.Context(), section).Item(section, name), 64)
	require.NoError(t, err)
	return value
}

func (s server) counters() (runs int, serverCPU, redisCPU float64) {
	response, err := http.Get("http://" + s.admin + "/counters")
	require.NoError(s.t, err)
	defer response.Body.Close()
	_, err = fmt.Fscan(response.Body, &runs, &serverCPU)
	require.NoError(s.t, err)
	return runs, serverCPU / 1e3, 1e6 * (info(s.t, s.redis, "CPU", "used_cpu_sys") + info(s.t, s.redis, "CPU", "used_cpu_user"))
}

// measure runs l against the server, and checks that every request ran the resolver, or that none did.
func (s server) measure(l load, lines int, replays bool) sample {
	l.addr, l.body = s.addr, graph.Request(stack.Field(s.stack), lines)
	runsBefore, serverBefore, redisBefore := s.counters()
	latencies, elapsed, err := l.run()
	require.NoError(s.t, err, s.stack)
	runs, serverCPU, redisCPU := s.counters()
	if n := len(latencies); replays && s.stack != stack.Unguarded || s.stack == stack.Constant {
		require.Equal(s.t, runsBefore, runs, s.stack)
	} else {
		require.Equal(s.t, runsBefore+n, runs, s.stack)
	}
	figures, n := timings(latencies, elapsed), float64(len(latencies))
	figures["server"], figures["redis"] = (serverCPU-serverBefore)/n, (redisCPU-redisBefore)/n
	figures["cpu"], figures["calls"] = figures["server"]+figures["redis"], n
	return figures
}

// answer sends count new keys, and returns a key space that repeats them.
func (s server) answer(count, lines int) func(int64, []byte) bool {
	keys := keySpace(int64(count))
	once := func(n int64, key []byte) bool { return keys(n, key) && n < int64(count) }
	s.measure(load{connections: 16, duration: time.Minute, keys: once}, lines, false)
	return keys
}

// clearRecords spares the keys of the store's memory, since the guard would take a flush for a loss.
func clearRecords(t *testing.T, client *redis.Client) {
	require.NoError(t, client.Eval(t.Context(), `for _, key in ipairs(redis.call('KEYS', '*')) do
		if not string.find(key, ':memory:', 1, true) then redis.call('DEL', key) end
	end return 0`, nil).Err())
}

const elsewhere = ", answered by another instance"

func TestServers(t *testing.T) {
	program, store := buildServer(t), testserver.Redis(t)
	servers := map[string]server{}
	var stacks, replayers []string
	for _, name := range []string{stack.Unguarded, stack.Fiber, stack.FiberPipelined, stack.Textbook, stack.GraphQL, stack.HTTP} {
		servers[name], stacks, replayers = startServer(t, program, name, store.Addr, store.Client()), append(stacks, name), append(replayers, name)
		if name == stack.GraphQL || name == stack.HTTP {
			servers[name+elsewhere], replayers = startServer(t, program, name, store.Addr, store.Client()), append(replayers, name+elsewhere)
		}
	}
	servers[stack.Constant], replayers = startServer(t, program, stack.Constant, store.Addr, store.Client()), append(replayers, stack.Constant)
	flush := func() { clearRecords(t, servers[stack.Unguarded].redis) }

	for _, connections := range []int{256, 1} {
		for workload, lines := range map[string]int{"order": 3, "light": graph.Light} {
			t.Run(fmt.Sprint("NewKeys", connections, workload), func(*testing.T) {
				r := interleave(stacks, func(name string) sample {
					return servers[name].measure(load{connections: connections, duration: *roundTime, keys: newKeys()}, lines, false)
				})
				printServers(fmt.Sprintf("New keys, %s mutation, %d at a time", workload, connections), stacks, r)
				if flush(); connections > 1 && lines == graph.Light && *chartPath != "" {
					require.NoError(t, drawChart(*chartPath, stacks, r))
				}
			})
		}
		t.Run(fmt.Sprint("Replays", connections), func(*testing.T) {
			keys := map[string]func(int64, []byte) bool{stack.Constant: newKeys()}
			for _, name := range stacks {
				keys[name] = servers[name].answer(sized(300, 5000), 3)
			}
			printServers(fmt.Sprintf("Replays, %d at a time", connections), replayers, interleave(replayers, func(name string) sample {
				s := servers[name]
				return s.measure(load{connections: connections, duration: *roundTime, keys: keys[s.stack]}, 3, true)
			}))
		})
	}

	t.Run("RecordSize", func(*testing.T) {
		row := table("Redis bytes for each record", "Response", stack.Fiber, stack.GraphQL, stack.HTTP)
		for _, size := range []struct {
			name           string
			lines, records int
		}{{"500 bytes", 3, sized(200, 20_000)}, {"20 KB", 365, sized(20, 2000)}} {
			cells, fiber := []string{size.name}, 0.0
			for _, name := range []string{stack.Fiber, stack.GraphQL, stack.HTTP} {
				flush()
				s := servers[name]
				used := func() float64 { // Clients' buffers come and go.
					return info(t, s.redis, "Memory", "used_memory") - info(t, s.redis, "Memory", "mem_clients_normal")
				}
				before := used()
				s.answer(size.records, size.lines)
				bytes := (used() - before) / float64(size.records)
				if name == stack.Fiber {
					fiber = bytes
				}
				cells = append(cells, fmt.Sprintf("%.0f (%.2f×)", bytes, bytes/fiber))
			}
			row(cells...)
		}
	})
}

func printServers(title string, names []string, r results) {
	row := table(title, "Stack", "Requests/s", "÷ Fiber", "÷ no guard", "p50 ms", "p99 ms", "Server CPU µs", "Redis CPU µs", "CPU added µs")
	for _, name := range names {
		row(name, number(r.median(name, "rate")), r.ratio(name, stack.Fiber, "rate"), r.ratio(name, stack.Unguarded, "rate"),
			number(r.median(name, "p50")), number(r.median(name, "p99")), fmt.Sprintf("%.1f", r.median(name, "server")), fmt.Sprintf("%.1f", r.median(name, "redis")),
			fmt.Sprintf("%.1f", r.median(name, "cpu")-r.median(stack.Unguarded, "cpu")))
	}
}
