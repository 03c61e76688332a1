// Package app is a small application whose only work is to call a payment processor and relay its reply.
// It follows the released docs and uses only released names, so it builds against that library and today's.
package app

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/99designs/gqlgen/graphql/handler"
	"github.com/99designs/gqlgen/graphql/handler/transport"
	_ "github.com/jackc/pgx/v5/stdlib" // The "pgx" driver.
	"github.com/redis/go-redis/v9"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/middleware"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/store/redisstore"
	"github.com/gqlonce/gqlonce/store/sqlstore"
	"github.com/gqlonce/gqlonce/test/processes/app/graph"
)

// Config is one instance's settings.
type Config struct {
	Addr string
	// Store is a redis:// or postgres:// URL, and Processor an http:// one.
	Store, Processor string
	Lease            time.Duration
	// Delay is how long a mutation works before it calls the processor.
	Delay time.Duration
}

// Serve runs until the process is killed.
func Serve(ctx context.Context, config Config) error {
	records, err := open(ctx, config.Store)
	if err != nil {
		return err
	}
	g, err := guard.New(guard.Config{Store: records, Lease: config.Lease, Scope: func(context.Context) string { return "demo" }})
	if err != nil {
		return err
	}
	work := processor{config.Processor, &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1000}}}
	resolver := graph.Resolver(func(ctx context.Context, job string) ([]byte, error) {
		time.Sleep(config.Delay)
		return work.charge(ctx, job)
	})
	schema, err := middleware.GraphQL(graph.NewExecutableSchema(graph.Config{Resolvers: resolver}), g)
	if err != nil {
		return err
	}
	srv := handler.New(schema)
	srv.AddTransport(transport.POST{})

	mux := http.NewServeMux()
	mux.Handle("POST /query", middleware.GraphQLHandler(srv))
	mux.Handle("POST /hold/{job}", middleware.HTTP(g)(work))
	mux.Handle("POST /rerun/{job}", middleware.HTTP(g, middleware.WithRerun())(work))
	// The process lives on after its guard has drained, so that its peak memory can still be read.
	mux.HandleFunc("POST /drain", func(w http.ResponseWriter, r *http.Request) {
		if err := g.Shutdown(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
	return http.ListenAndServe(config.Addr, mux)
}

func open(ctx context.Context, address string) (store.Store, error) {
	if addr, ok := strings.CutPrefix(address, "redis://"); ok {
		return redisstore.New(ctx, redis.NewClient(&redis.Options{Addr: addr}))
	}
	db, err := sql.Open("pgx", address)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(16)
	db.SetMaxIdleConns(16)
	if _, err := db.ExecContext(ctx, sqlstore.DDL(sqlstore.PostgreSQL)); err != nil {
		return nil, err
	}
	return sqlstore.New(ctx, db, sqlstore.PostgreSQL)
}

type processor struct {
	url    string
	client *http.Client
}

func (p processor) charge(ctx context.Context, job string) ([]byte, error) {
	query := url.Values{"job": {job}, "key": {guard.DownstreamKey(ctx, "charge")}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url+"?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	response, err := p.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return nil, errors.New(string(reply))
	}
	return reply, err
}

func (p processor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply, err := p.charge(r.Context(), r.PathValue("job"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.WriteHeader(http.StatusCreated)
	_, _ = w.Write(reply)
}
