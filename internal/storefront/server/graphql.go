package server

import (
	"net/http"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/handler"
	"github.com/99designs/gqlgen/graphql/handler/extension"
	"github.com/99designs/gqlgen/graphql/handler/lru"
	"github.com/99designs/gqlgen/graphql/handler/transport"
	"github.com/coder/websocket"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/validator/rules"

	"github.com/gqlonce/gqlonce/graph/scalar"
	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

const (
	// maxComplexity admits a full page of orders with every field.
	maxComplexity = 5000
	// maxTokens bounds validation, parts of which are quadratic in the document.
	maxTokens       = 2000
	cachedDocuments = 500
)

func newGraphQL(schema graphql.ExecutableSchema, config Config, s *shop.Shop, running *operations) http.Handler {
	server := handler.New(schema)
	// The first transport that fits is used. The WebSocket must lead, since authenticateGraphQL lets its handshake through.
	server.AddTransport(transport.Websocket{
		Implementation: transport.CoderWebsocketImplementation{
			AcceptOptions: websocket.AcceptOptions{OriginPatterns: config.CORSOrigins},
		},
		InitFunc:              authenticateSocket(s),
		InitTimeout:           headerTimeout,
		KeepAlivePingInterval: 30 * time.Second,
		PingPongInterval:      30 * time.Second,
		PayloadReadLimit:      new(int64(maxBodyBytes)),
	})
	server.AddTransport(lastResortSSE{})
	server.AddTransport(transport.Options{})
	server.AddTransport(transport.GET{})
	server.AddTransport(transport.POST{})
	server.AddTransport(transport.MultipartForm{MaxUploadSize: maxBodyBytes})

	server.SetQueryCache(lru.New[*ast.QueryDocument](cachedDocuments))
	server.SetParserTokenLimit(maxTokens)
	server.SetValidationRulesFn(func() *rules.Rules {
		all := rules.NewDefaultRules()
		all.AddRule("DecimalsInRange", scalar.DecimalsInRange)
		return all
	})
	server.SetErrorPresenter(present)
	server.SetRecoverFunc(recovered)
	server.Use(extension.Introspection{})
	server.Use(extension.AutomaticPersistedQuery{Cache: lru.New[string](cachedDocuments)})
	server.Use(expansionLimit(maxComplexity))
	server.Use(extension.FixedComplexityLimit(maxComplexity))
	server.AroundOperations(running.admit)
	server.AroundOperations(reauthenticateSocket(s))
	server.AroundRootFields(confineCustomers)
	return server
}
