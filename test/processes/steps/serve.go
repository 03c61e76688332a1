package steps

import (
	"context"
	"database/sql"
	"log"
	"net/http"
	"strings"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/handler"
	"github.com/99designs/gqlgen/graphql/handler/transport"
	_ "github.com/jackc/pgx/v5/stdlib" // The "pgx" driver.
	"github.com/redis/go-redis/v9"
	"github.com/vektah/gqlparser/v2/gqlerror"
	_ "modernc.org/sqlite" // The "sqlite" driver.

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/middleware"
	"github.com/gqlonce/gqlonce/step"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/store/redisstore"
	"github.com/gqlonce/gqlonce/store/sqlstore"
)

const masked = "internal error"

// Settings are those of one instance.
type Settings struct {
	Addr string
	// Database is the URL of PostgreSQL, and Services that of everything outside the shop.
	Database, Services string
	// Records is where the guard's records are: a redis:// URL, the same URL as Database, or a SQLite file.
	Records string
}

// Serve runs until the process is killed.
func Serve(ctx context.Context, settings Settings) error {
	db, err := sql.Open("pgx", settings.Database)
	if err != nil {
		return err
	}
	if _, err := db.ExecContext(ctx, step.DDL(step.PostgreSQL)); err != nil { // Or put it in a migration.
		return err
	}
	journal, err := step.New(ctx, db, step.PostgreSQL)
	if err != nil {
		return err
	}
	defer journal.Close()

	records, err := openRecords(ctx, settings, db)
	if err != nil {
		return err
	}
	g, err := guard.New(guard.Config{Store: records, Lease: time.Second, Scope: func(context.Context) string { return "buyer" }})
	if err != nil {
		return err
	}
	s := &shop{db: db, journal: journal, services: services(settings.Services)}
	schema, err := middleware.GraphQL(NewExecutableSchema(Config{Resolvers: s}), g)
	if err != nil {
		return err
	}
	srv := handler.New(schema)
	srv.AddTransport(transport.POST{})
	srv.SetErrorPresenter(mask)

	mux := http.NewServeMux()
	mux.Handle("POST /query", middleware.GraphQLHandler(srv))
	rerun := middleware.HTTP(g, middleware.WithRerun())
	mux.Handle("POST /orders", rerun(http.HandlerFunc(s.postOrder)))
	mux.Handle("POST /sms", rerun(http.HandlerFunc(s.postSMS)))
	return http.ListenAndServe(settings.Addr, mux)
}

// mask hides every error's message and code, as many servers in production do.
func mask(ctx context.Context, err error) *gqlerror.Error {
	log.Print(err)
	return &gqlerror.Error{Message: masked, Path: graphql.GetPath(ctx)}
}

func openRecords(ctx context.Context, settings Settings, db *sql.DB) (_ store.Store, err error) {
	if addr, ok := strings.CutPrefix(settings.Records, "redis://"); ok {
		return redisstore.New(ctx, redis.NewClient(&redis.Options{Addr: addr}))
	}
	dialect := sqlstore.PostgreSQL
	if settings.Records != settings.Database {
		dialect = sqlstore.SQLite
		if db, err = sql.Open("sqlite", settings.Records); err != nil {
			return nil, err
		}
	}
	if _, err := db.ExecContext(ctx, sqlstore.DDL(dialect)); err != nil {
		return nil, err
	}
	return sqlstore.New(ctx, db, dialect)
}
