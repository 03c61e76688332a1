// Command server serves one stack of the benchmark, and its counters and profiles on a second port.
package main

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	_ "net/http/pprof"
	"runtime"
	"strings"
	"syscall"

	"github.com/gofiber/fiber/v3"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/redis/go-redis/v9"

	"github.com/gqlonce/gqlonce/step"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/store/redisstore"
	"github.com/gqlonce/gqlonce/store/sqlstore"
	"github.com/gqlonce/gqlonce/test/bench/graph"
	"github.com/gqlonce/gqlonce/test/bench/stack"
)

var (
	name      = flag.String("stack", stack.Unguarded, "the stack to serve")
	redisAddr = flag.String("redis", "", "the address of Redis")
	database  = flag.String("postgres", "", "the URL of a database for the notes' effects")
	rows      = flag.Int("rows", 1, "how many rows each note commits; with 0 it calls a service")
	addr      = flag.String("addr", "", "where to serve the stack")
	adminAddr = flag.String("admin", "", "where to serve /counters and /debug/pprof")
	field     = flag.String("field", "", "instead of serving, call this field in process, without a key")
	calls     = flag.Int("calls", 0, "how often to call it")
)

// ballast stands for an application's live heap. Without it the collector would run so often that any stack which
// holds memory, as gqlonce's answer cache does, would look faster for that alone.
var ballast = make([]byte, 128<<20)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
	runtime.KeepAlive(ballast)
}

func run() error {
	client, resolver := redis.NewClient(&redis.Options{Addr: *redisAddr}), &graph.Resolver{}
	records, err := openStore(client, resolver)
	if err != nil {
		return err
	}
	g, err := stack.Guard(records)
	if err != nil {
		return err
	}
	handler, err := stack.Handler(*name, resolver, g)
	if err != nil {
		return err
	}
	if *field != "" {
		return callInProcess(handler, resolver)
	}

	http.HandleFunc("/counters", func(w http.ResponseWriter, _ *http.Request) {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		fmt.Fprintln(w, resolver.Runs.Load(), usage.Utime.Nano()+usage.Stime.Nano())
	})
	go func() { log.Fatal(http.ListenAndServe(*adminAddr, nil)) }()

	switch *name {
	case stack.Fiber, stack.FiberPipelined:
		storage, err := stack.FiberStorage(*name, *redisAddr)
		if err != nil {
			return err
		}
		return stack.FiberApp(storage, handler).Listen(*addr, fiber.ListenConfig{DisableStartupMessage: true})
	case stack.Textbook:
		handler = stack.TextbookGuard(client, handler)
	}
	return http.ListenAndServe(*addr, handler)
}

// openStore also gives the resolver its effects, if there is a database.
func openStore(client *redis.Client, resolver *graph.Resolver) (store.Store, error) {
	ctx := context.Background()
	if *database == "" {
		return redisstore.New(ctx, client)
	}
	db, err := sql.Open("pgx", *database)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(stack.PoolSize)
	db.SetMaxIdleConns(stack.PoolSize)
	var journal *step.Journal
	if *name == stack.GraphQL || *name == stack.OnPostgreSQL {
		journal, err = step.New(ctx, db, step.PostgreSQL)
	}
	work := stack.Work{Rows: *rows}
	if resolver.Save = work.InSteps(db, journal); *name == stack.DBOS {
		resolver.Save, err = work.InDBOS(*database)
	}
	switch {
	case err != nil:
		return nil, err
	case *name == stack.OnPostgreSQL:
		return sqlstore.New(ctx, db, sqlstore.PostgreSQL)
	}
	return redisstore.New(ctx, client)
}

func callInProcess(handler http.Handler, resolver *graph.Resolver) error {
	body, template := graph.Request(*field, 3), httptest.NewRequest(http.MethodPost, "/", nil)
	template.Header.Set("Content-Type", "application/json")
	for range *calls {
		r := *template
		r.Body = io.NopCloser(strings.NewReader(body))
		handler.ServeHTTP(httptest.NewRecorder(), &r)
	}
	if runs := resolver.Runs.Load(); runs != int64(*calls) {
		return fmt.Errorf("%d of %d calls ran", runs, *calls)
	}
	return nil
}
