package bench_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/directives"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/test/bench/graph"
	"github.com/gqlonce/gqlonce/test/bench/stack"
)

// call makes one request in this process, and fails unless it gets data and no errors.
func call(handler http.Handler, key, contentType, body string) error {
	r, w := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)), httptest.NewRecorder()
	r.Header = http.Header{"Content-Type": {contentType}, "Idempotency-Key": {key}}
	if handler.ServeHTTP(w, r); !bytes.HasPrefix(w.Body.Bytes(), []byte(`{"data":{"`)) {
		return fmt.Errorf("the response is %.200s", w.Body)
	}
	return nil
}

// uploads returns a request that sends files of one size to a field.
func uploads(files, size int) func(field string) (contentType, body string) {
	return func(field string) (string, string) {
		var text strings.Builder
		form, places := multipart.NewWriter(&text), map[int][]string{}
		for n := range files {
			places[n] = []string{fmt.Sprint("variables.f.", n)}
		}
		_ = form.WriteField("operations", fmt.Sprintf(`{"query":"mutation($f: [Upload!]!) { %s(files: $f) }","variables":{"f":[null%s]}}`,
			strings.Replace(field, "order", "label", 1), strings.Repeat(",null", files-1)))
		mapped, _ := json.Marshal(places)
		_ = form.WriteField("map", string(mapped))
		for n := range files {
			file, _ := form.CreateFormFile(strconv.Itoa(n), "labels.pdf")
			_, _ = io.CopyN(file, rand.Reader, int64(size))
		}
		_ = form.Close()
		return form.FormDataContentType(), text.String()
	}
}

// manyOrders is a document of n mutations. Only orderCreate takes keys, which are variables.
func manyOrders(field string, n int) string {
	var declared, fields, keys strings.Builder
	for i := range n {
		key := ""
		if field == "orderCreate" {
			key = fmt.Sprintf(",idempotencyKey:$k%d", i)
			fmt.Fprintf(&declared, ",$k%d:String", i)
			fmt.Fprintf(&keys, `"k%d":"%s",`, i, rand.Text())
		}
		fmt.Fprintf(&fields, "o%d:%s(input:$input%s)%s ", i, field, key, graph.Selection)
	}
	return fmt.Sprintf(`{"query":"mutation($input:OrderInput!%s){%s}","variables":{%s%s}`, &declared, &fields, &keys, graph.Variables(3)[1:])
}

func TestLargeRequests(t *testing.T) {
	server, resolver := testserver.Redis(t), &graph.Resolver{}
	records := onRedis(t, server.Client())
	names, handlers := []string{stack.Unguarded, stack.GraphQL, stack.HTTP}, map[string]http.Handler{}
	for _, name := range names {
		var err error
		handlers[name], err = stack.Handler(name, resolver, newGuard(t, records))
		require.NoError(t, err)
	}
	order := func(lines int) func(string) (string, string) {
		return func(field string) (string, string) { return "application/json", graph.Request(field, lines) }
	}
	fifty := func(field string) (string, string) { return "application/json", manyOrders(field, 50) }
	_, db := newDatabase(t)
	commit := stack.Work{Rows: 1}.InSteps(db, nil)

	row := table("Large requests, one at a time: time, and its ratio to no guard",
		"Request", "No guard, ms", "GraphQL, new", "GraphQL, replay", "HTTP, new", "HTTP, replay")
	for _, c := range []struct {
		name    string
		request func(field string) (contentType, body string)
		effect  func()
	}{
		{"An order of 5,000 lines", order(sized(50, 5000)), nil},
		{"A 1 MiB answer", order(sized(200, 19_500)), nil},
		{"A 10 KiB upload", uploads(1, 10<<10), nil},
		{"A 50 MiB upload", uploads(1, sized(1<<16, 50<<20)), nil},
		{"100 uploads of 100 KiB", uploads(sized(2, 100), 100<<10), nil},
		{"50 mutations in a document", fifty, nil},
		{"50 mutations that each commit a row", fifty, func() {
			_, err := commit(t.Context(), "item")
			require.NoError(t, err)
		}},
	} {
		resolver.Pause = c.effect
		r := interleave(names, func(name string) sample {
			contentType, body := c.request(stack.Field(name))
			figures, key := sample{}, rand.Text()
			for _, figure := range []string{"new", "replay"} {
				runs, began := resolver.Runs.Load(), time.Now()
				require.NoError(t, call(handlers[name], key, contentType, body), c.name)
				figures[figure] = milliseconds(time.Since(began))
				require.Equal(t, figure == "new" || name == stack.Unguarded, resolver.Runs.Load() > runs)
			}
			return figures
		})
		cells := []string{c.name, number(r.median(stack.Unguarded, "new"))}
		for _, name := range names[1:] {
			cells = append(cells, r.ratio(name, stack.Unguarded, "new"), r.ratio(name, stack.Unguarded, "replay"))
		}
		row(cells...)
	}
}

// distant relays to addr, holding each reply back for a millisecond.
func distant(t *testing.T, addr string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", addr)
		if err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(server, client)
			server.Close()
		}()
		for reply := make([]byte, 1<<20); err == nil; {
			var n int
			n, err = server.Read(reply)
			time.Sleep(time.Millisecond)
			_, _ = client.Write(reply[:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return listener.Addr().String()
}

func TestDistantStore(t *testing.T) {
	program, store := buildServer(t), testserver.Redis(t)
	far := distant(t, store.Addr)
	names, servers := []string{stack.Unguarded, stack.Fiber, stack.FiberPipelined, stack.GraphQL}, map[string]server{}
	for _, name := range names {
		servers[name] = startServer(t, program, name, far, store.Client())
	}
	for _, connections := range []int{8, 256} {
		printServers(fmt.Sprintf("New keys with Redis 1 ms away, %d at a time", connections), names, interleave(names, func(name string) sample {
			return servers[name].measure(load{connections: connections, duration: *roundTime, keys: newKeys()}, 3, false)
		}))
	}
}

func TestCallsWithoutAKey(t *testing.T) {
	program, store := buildServer(t), testserver.Redis(t)
	admin := store.Client()
	// instructions returns what one call costs: the difference between a long run and a short one.
	instructions := func(name, field string) float64 {
		var counts []float64
		for _, calls := range []int{10, sized(20, 1010)} {
			cmd := exec.Command(program, "-stack", name, "-redis", store.Addr, "-field", field, "-calls", strconv.Itoa(calls))
			if *full {
				cmd = exec.Command("valgrind", append([]string{"--tool=callgrind", "--callgrind-out-file=" + os.DevNull}, cmd.Args...)...)
			}
			cmd.Env = append(os.Environ(), "GOMAXPROCS=1", "GOGC=off", "GODEBUG=asyncpreemptoff=1")
			out, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", out)
			if found := regexp.MustCompile(`Collected : (\d+)`).FindSubmatch(out); found != nil {
				count, _ := strconv.ParseFloat(string(found[1]), 64)
				counts = append(counts, count)
			}
		}
		if !*full {
			return 0
		}
		return (counts[1] - counts[0]) / 1000
	}

	row := table("Instructions for a call without a key, by valgrind", "Call", "No guard", "gqlonce", "Added")
	for _, c := range [][4]string{
		{"Query", "orderQuoted", stack.GraphQL, "orderQuoted"},
		{"Exempt mutation", "orderSubmit", stack.GraphQL, "orderUpsert"},
		{"Keyless mutation", "orderSubmit", stack.GraphQL, "orderCreate"},
		{"Keyless HTTP request", "orderSubmit", stack.HTTP, "orderSubmit"},
	} {
		if without, with := instructions(stack.Unguarded, c[1]), instructions(c[2], c[3]); *full {
			row(c[0], number(without), number(with), fmt.Sprintf("%.1f%%", 100*(with/without-1)))
		}
	}
	require.ElementsMatch(t, admin.Keys(t.Context(), "gqlonce:memory:*").Val(), admin.Keys(t.Context(), "*").Val(), "no call left a record")
}

const startUpProgram = `package main

import (
	"fmt"
	"time"

	"github.com/gqlonce/gqlonce/test/bench/stack"
	"github.com/gqlonce/gqlonce/middleware"
	"github.com/gqlonce/gqlonce/store/memstore"
	"github.com/vektah/gqlparser/v2"
)

func main() {
	g, _ := stack.Guard(memstore.New())
	began := time.Now()
	gqlparser.MustLoadSchema(sources...)
	loaded := time.Now()
	if _, err := middleware.GraphQL(NewExecutableSchema(Config{}), g); err != nil {
		panic(err)
	}
	fmt.Println(loaded.Sub(began).Seconds()*1e3, time.Since(loaded).Seconds()*1e3)
}
`

func TestStartUp(t *testing.T) {
	dir, err := os.MkdirTemp(".", "startup") // Generated code must lie inside this module.
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	mutations := sized(3, 500)
	var schema strings.Builder
	schema.WriteString(directives.SDL + "type Query { ping: ID } type Order { id: ID! } type Mutation")
	for i := range mutations {
		fmt.Fprintf(&schema, "\ninput In%d { id: ID!, token: String }\nextend type Mutation { m%[1]d(input: In%[1]d!): Order! @idempotent(ignore: \"input.token\") }", i)
	}
	write := func(name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	run := func(args ...string) string {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	write("schema.graphqls", schema.String())
	write("doc.go", "package main\n")
	write("gqlgen.yml", "{schema: [schema.graphqls], exec: {filename: generated.go, package: main}, "+
		"model: {filename: models.go, package: main}, skip_mod_tidy: true, skip_validation: true}")
	run("go", "tool", "gqlgen", "generate")
	write("main.go", startUpProgram)
	run("go", "build", "-o", "program")

	r := interleave([]string{""}, func(string) sample {
		var load, guard float64
		_, err := fmt.Sscan(run("./program"), &load, &guard)
		require.NoError(t, err)
		return sample{"load": load, "guard": guard}
	})
	table("Start-up", "Keyed mutations", "gqlgen loads the schema, ms", "middleware.GraphQL checks it, ms")(
		strconv.Itoa(mutations), number(r.median("", "load")), number(r.median("", "guard")))
}
