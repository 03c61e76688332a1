// Package stack puts the benchmark's gqlgen server behind each of the guards that are compared.
package stack

import (
	"context"
	"net/http"
	"strings"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/handler"
	"github.com/99designs/gqlgen/graphql/handler/lru"
	"github.com/99designs/gqlgen/graphql/handler/transport"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/middleware"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/test/bench/graph"
)

// The stacks' names.
const (
	Unguarded      = "No guard"
	Fiber          = "Fiber"
	FiberPipelined = "Fiber on AutoPipeline"
	Textbook       = "SET NX guard"
	GraphQL        = "gqlonce GraphQL"
	HTTP           = "gqlonce HTTP"
	// These commit a row in each call. The others do too, if they are given a database.
	DBOS         = "DBOS Transact"
	OnPostgreSQL = "gqlonce GraphQL, records in PostgreSQL"
	// Constant is the most that any replay through net/http can reach.
	Constant = "Fixed bytes from net/http"
)

// Field returns the mutation that a stack is sent. Only one stack pays for the directive.
func Field(stack string) string {
	if stack == GraphQL || stack == OnPostgreSQL {
		return "orderCreate"
	}
	return "orderSubmit"
}

// Guard returns a guard with the default settings.
func Guard(records store.Store) (*guard.Guard, error) {
	return guard.New(guard.Config{Store: records, Scope: func(context.Context) string { return "workspace-4f1c9a7e" }})
}

// Handler returns a stack of ours, or else the plain gqlgen server.
func Handler(stack string, resolver *graph.Resolver, g *guard.Guard) (http.Handler, error) {
	schema := graph.NewExecutableSchema(graph.Config{Resolvers: resolver})
	switch stack {
	case GraphQL, OnPostgreSQL:
		guarded, err := middleware.GraphQL(schema, g)
		if err != nil {
			return nil, err
		}
		return middleware.GraphQLHandler(serve(guarded)), nil
	case HTTP:
		return middleware.HTTP(g, middleware.WithMaxBodyBytes(64<<20))(serve(schema)), nil
	case Constant:
		response := []byte(`{"data":{"order":"` + strings.Repeat("x", 480) + `"}}`)
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(response)
		}), nil
	default:
		return serve(schema), nil
	}
}

func serve(schema graphql.ExecutableSchema) http.Handler {
	server := handler.New(schema)
	server.AddTransport(transport.POST{})
	server.AddTransport(transport.MultipartForm{MaxUploadSize: 64 << 20})
	server.SetQueryCache(lru.New[*ast.QueryDocument](100))
	return server
}
