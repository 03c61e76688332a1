// Package app is the server that the drill breaks: a HOLD and a RERUN operation, in GraphQL and in plain HTTP.
package app

import (
	"context"
	"errors"
	"net/http"
	"os/signal"
	"syscall"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/handler"
	"github.com/99designs/gqlgen/graphql/handler/lru"
	"github.com/99designs/gqlgen/graphql/handler/transport"
	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/middleware"
	"github.com/gqlonce/gqlonce/store/redisstore"
	"github.com/gqlonce/gqlonce/test/drill/internal/app/graph"
	"github.com/gqlonce/gqlonce/test/drill/internal/ledger"
)

// Lease is short, so that a drill can outlast many.
const Lease = 2 * time.Second

// Config is one server's settings.
type Config struct {
	Server              int
	Addr, Redis, Ledger string
	// Plain replaces gqlonce with "SET NX with a TTL, run, SET".
	Plain              bool
	WithoutReplicaWait bool
	AllowDataLoss      bool
	// AcceptLosses lets keys without a date run again as soon as a loss is reported.
	AcceptLosses bool
	// Database and Carrier are URLs. If they are set the work is a whole order, and Steps says whether it uses package step.
	Database, Carrier string
	Steps             bool
}

// Serve runs until SIGTERM, and then shuts down as the manual says to.
func Serve(config Config) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	notes, err := ledger.Open(config.Ledger, config.Server)
	if err != nil {
		return err
	}
	go WatchPauses(context.Background(), func() {}, func(d time.Duration) { notes.Note(ledger.Paused, 0, d.String()) })
	client := redis.NewClient(&redis.Options{Addr: config.Redis})
	defer client.Close()

	// Shutdown waits for a connection that never sent a request, hence the time-out.
	server := &http.Server{Addr: config.Addr, ReadHeaderTimeout: time.Second, IdleTimeout: time.Minute}
	drain := func(context.Context) error { return nil }
	if config.Plain {
		server.Handler = plainRoutes(client, notes)
	} else {
		g, err := newGuard(ctx, config, client, notes)
		if err != nil {
			return err
		}
		if server.Handler, err = guardedRoutes(ctx, config, g, notes); err != nil {
			return err
		}
		drain = g.Shutdown
	}

	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return errors.Join(server.Shutdown(ctx), drain(ctx))
}

// OpenStore opens the records as a server does when it starts.
func OpenStore(ctx context.Context, config Config, client *redis.Client, options ...redisstore.Option) (*redisstore.Store, error) {
	if config.WithoutReplicaWait {
		options = append(options, redisstore.WithoutReplicaWait())
	}
	if config.AllowDataLoss {
		options = append(options, redisstore.AllowDataLoss())
	}
	return redisstore.New(ctx, client, options...)
}

func newGuard(ctx context.Context, config Config, client *redis.Client, notes *ledger.Writer) (*guard.Guard, error) {
	records, err := OpenStore(ctx, config, client, redisstore.WithLogger(lossLogger(notes)))
	if err != nil {
		return nil, err
	}
	var g *guard.Guard
	observeWrite := observeWrites(notes)
	g, err = guard.New(guard.Config{
		Store:  records,
		Scope:  func(ctx context.Context) string { return scriptOf(ctx).Scope },
		Lease:  Lease,
		Logger: new(zerolog.Nop()),
		Observer: func(call context.Context, e guard.Event) {
			if e.Outcome != guard.OutcomeStoreLost {
				observeWrite(call, e)
			} else if notes.Note(ledger.LossAlerted, 0, ""); config.AcceptLosses {
				go acceptLoss(ctx, g)
			}
		},
	})
	return g, err
}

func guardedRoutes(ctx context.Context, config Config, g *guard.Guard, notes *ledger.Writer) (http.Handler, error) {
	w := &worker{ledger: notes, downstreamKey: guard.DownstreamKey, noEffect: guard.NoEffect}
	if config.Database != "" {
		var err error
		if w.shop, err = openShop(ctx, config); err != nil {
			return nil, err
		}
	}
	schema, err := middleware.GraphQL(graph.NewExecutableSchema(graph.Config{Resolvers: graph.Resolver(w.resolve)}), g)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("POST /query", middleware.GraphQLHandler(graphQLServer(schema)))
	mux.Handle("POST /hold", middleware.HTTP(g)(w))
	mux.Handle("POST /rerun", middleware.HTTP(g, middleware.WithRerun())(w))
	return w.receive(mux), nil
}

func graphQLServer(schema graphql.ExecutableSchema) http.Handler {
	server := handler.New(schema)
	server.AddTransport(transport.POST{})
	server.SetQueryCache(lru.New[*ast.QueryDocument](16))
	return server
}
