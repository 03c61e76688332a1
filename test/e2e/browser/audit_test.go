package browser_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/handler"
	"github.com/99designs/gqlgen/graphql/handler/extension"
	"github.com/99designs/gqlgen/graphql/handler/transport"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/graph"
	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/middleware"
	"github.com/gqlonce/gqlonce/store/memstore"
)

func TestGraphQLOverHTTPAuditsAgreeWithAndWithoutTheMiddleware(t *testing.T) {
	g, err := guard.New(guard.Config{Store: memstore.New(), Scope: func(context.Context) string { return "auditor" }})
	require.NoError(t, err)
	plain := graph.NewSchema(&graph.Resolver{}) // The audits select only meta-fields, so no resolver runs.
	guarded, err := middleware.GraphQL(plain, g)
	require.NoError(t, err)

	serve := func(h http.Handler) string {
		server := httptest.NewServer(h)
		t.Cleanup(server.Close)
		return server.URL
	}
	runTypeScript(t, "audit.test.ts", serve(newServer(plain)), serve(middleware.GraphQLHandler(newServer(guarded))))
}

func newServer(schema graphql.ExecutableSchema) http.Handler {
	server := handler.New(schema)
	server.AddTransport(transport.GET{})
	server.AddTransport(transport.POST{})
	server.Use(extension.Introspection{})
	return server
}
