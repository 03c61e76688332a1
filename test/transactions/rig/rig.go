// Package rig is what the tests of each transaction library share: real servers, and a client for each transport.
package rig

import (
	"context"
	"database/sql"
	"testing"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/handler"
	"github.com/99designs/gqlgen/graphql/handler/transport"
	_ "github.com/jackc/pgx/v5/stdlib" // The "pgx" driver.
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/middleware"
	"github.com/gqlonce/gqlonce/store/redisstore"
)

// Rig is a PostgreSQL for the application's rows, and a Redis for the guard's records.
type Rig struct {
	DB       *sql.DB
	Postgres *testserver.PostgresServer
	Redis    *testserver.RedisServer
}

// New starts both servers, and runs ddl in the database.
func New(t *testing.T, ddl string) *Rig {
	t.Helper()
	postgres := testserver.NewPostgres(t)
	db, err := sql.Open("pgx", postgres.URL())
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	r := &Rig{DB: db, Postgres: postgres, Redis: testserver.Redis(t, "--appendonly", "yes", "--appendfsync", "always")}
	r.Exec(t, ddl)
	return r
}

// Exec runs a statement outside the application's transactions.
func (r *Rig) Exec(t *testing.T, statement string) {
	t.Helper()
	_, err := r.DB.ExecContext(t.Context(), statement)
	require.NoError(t, err)
}

// Ints returns the one column of a query's committed rows.
func (r *Rig) Ints(t *testing.T, query string) (values []int) {
	t.Helper()
	rows, err := r.DB.QueryContext(t.Context(), query)
	require.NoError(t, err)
	defer rows.Close()
	for rows.Next() {
		var value int
		require.NoError(t, rows.Scan(&value))
		values = append(values, value)
	}
	require.NoError(t, rows.Err())
	return values
}

// Server returns a gqlgen server for the schema, with every transport and a guard of its own.
// Two servers share nothing but Redis, so what one replays for the other was really stored.
func (r *Rig) Server(t *testing.T, generated graphql.ExecutableSchema) *handler.Server {
	t.Helper()
	records, err := redisstore.New(t.Context(), r.Redis.Client())
	require.NoError(t, err)
	g, err := guard.New(guard.Config{
		Store:  records,
		Scope:  func(context.Context) string { return t.Name() },
		Logger: new(zerolog.Nop()),
	})
	require.NoError(t, err)
	schema, err := middleware.GraphQL(generated, g)
	require.NoError(t, err)

	server := handler.New(schema)
	server.AddTransport(transport.Websocket{})
	server.AddTransport(transport.SSE{})
	server.AddTransport(transport.MultipartMixed{})
	server.AddTransport(transport.POST{})
	server.AddTransport(transport.GRAPHQL{})
	server.AddTransport(transport.UrlEncodedForm{})
	server.AddTransport(transport.MultipartForm{})
	return server
}
