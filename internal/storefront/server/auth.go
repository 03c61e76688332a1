package server

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/handler/transport"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

const zonosTokenHeader = "credentialToken"

// authenticate lets through requests with a valid token.
func authenticate(s *shop.Shop, fail errorWriter, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, err := s.Authenticate(r.Context(), tokenIn(r.Header))
		if _, refused := errors.AsType[*shop.Error](err); refused {
			w.Header().Set("WWW-Authenticate", "Bearer")
			fail(w, r, http.StatusUnauthorized, err)
			return
		}
		if err != nil {
			fail(w, r, http.StatusServiceUnavailable, err)
			return
		}
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// authenticateGraphQL also lets through WebSocket handshakes with no token: a browser cannot set their headers, so
// they may send it in their first message.
func authenticateGraphQL(s *shop.Shop, next http.Handler) http.Handler {
	authenticated := authenticate(s, writeGraphQLError, next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// gqlgen takes any upgrade for a WebSocket, even the h2c that some HTTP clients offer with every request.
		if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
			r.Header.Del("Upgrade")
		}
		if tokenIn(r.Header) == "" && (transport.Websocket{}).Supports(r) {
			next.ServeHTTP(w, r)
			return
		}
		authenticated.ServeHTTP(w, r)
	})
}

// authenticateSocket reads the headers' names from the connection_init payload, unless the handshake had a token.
func authenticateSocket(s *shop.Shop) transport.WebsocketInitFunc {
	return func(ctx context.Context, payload transport.InitPayload) (context.Context, *transport.InitPayload, error) {
		ctx = context.WithValue(ctx, onSocket{}, true)
		header := http.Header{}
		for name := range payload {
			header.Set(name, payload.GetString(name))
		}
		token := tokenIn(header)
		if token == "" && shop.WorkspaceID(ctx) != "" {
			return ctx, nil, nil
		}
		authenticated, err := s.Authenticate(ctx, token)
		if err != nil {
			return ctx, nil, errors.New(present(ctx, err).Message)
		}
		return authenticated, nil, nil
	}
}

type onSocket struct{}

// reauthenticateSocket checks a WebSocket's token before each operation, since the socket can outlive it.
func reauthenticateSocket(s *shop.Shop) graphql.OperationMiddleware {
	return func(ctx context.Context, next graphql.OperationHandler) graphql.ResponseHandler {
		if ctx.Value(onSocket{}) != nil {
			if err := s.CheckToken(ctx); err != nil {
				return graphql.OneShot(&graphql.Response{Errors: gqlerror.List{present(ctx, err)}})
			}
		}
		return next(ctx)
	}
}

func tokenIn(header http.Header) string {
	if words := strings.Fields(header.Get("Authorization")); len(words) == 2 && strings.EqualFold(words[0], "Bearer") {
		return words[1]
	}
	return strings.TrimSpace(header.Get(zonosTokenHeader))
}
