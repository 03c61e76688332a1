package server

import (
	"fmt"
	"net/http"

	"github.com/rs/cors"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/storefront/shop"
	"github.com/gqlonce/gqlonce/middleware"
)

const (
	maxBodyBytes   = 1 << 20
	maxHeaderBytes = 64 << 10
)

func routes(config Config, s *shop.Shop, g *guard.Guard, m *monitor, graphQL, gateway http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/query", authenticateGraphQL(s, limitBody(writeGraphQLError, decodeBody(middleware.GraphQLHandler(graphQL)))))
	mux.Handle("/v1/sms/messages", authenticate(s, writeRESTError, barCustomers(limitBody(writeRESTError, smsMessages(s, g)))))
	mux.HandleFunc("/v1/", func(w http.ResponseWriter, r *http.Request) {
		writeRESTError(w, r, http.StatusNotFound, coded(string(shop.NotFound), "there is no such route: messages are at /v1/sms/messages"))
	})
	mux.Handle("/inbound/{name}", gateway) // Twilio and Vonage can also deliver by GET.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", m.ready)
	mux.HandleFunc("GET /metrics", m.metrics)
	mux.HandleFunc("GET /{$}", servePlayground)

	if len(config.CORSOrigins) == 0 { // To cors, no origins means all.
		return mux
	}
	return cors.New(cors.Options{
		AllowedOrigins: config.CORSOrigins,
		AllowedHeaders: []string{"Authorization", zonosTokenHeader, "Content-Type", "Idempotency-Key", "X-Idempotency-Key", "Apollo-Require-Preflight"},
		ExposedHeaders: []string{"Idempotency-Replay", "Retry-After"},
		MaxAge:         600,
	}).Handler(mux)
}
