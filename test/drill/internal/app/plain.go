package app

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/redis/go-redis/v9"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/test/drill/internal/app/graph"
	"github.com/gqlonce/gqlonce/test/drill/internal/ledger"
)

// plainTTL outlasts the slowest scripted work, so that only a fault can defeat the plain guard.
const plainTTL = 2 * Lease

func plainRoutes(client *redis.Client, notes *ledger.Writer) http.Handler {
	w := &worker{ledger: notes, downstreamKey: plainKey, noEffect: func(context.Context) {}}
	config := graph.Config{Resolvers: graph.Resolver(w.resolve)}
	config.Directives.Idempotent = func(ctx context.Context, _ any, next graphql.Resolver, _ bool, _ *string, _ graph.IdempotencyRecovery, _ []string, _ *string) (any, error) {
		return next(ctx)
	}
	mux := http.NewServeMux()
	mux.Handle("POST /query", graphQLServer(graph.NewExecutableSchema(config)))
	mux.Handle("POST /", w)
	return w.receive(plainGuard(client, mux))
}

func plainKey(ctx context.Context, step string) string {
	s := scriptOf(ctx)
	return fmt.Sprintf("%s:%s:%d", step, s.Scope, s.Key)
}

// plainGuard is the usual recipe, which the drill must catch: SET NX with a TTL, run, SET.
// It has every other advantage: scopes, stable downstream keys, and work that survives a hang-up.
func plainGuard(client *redis.Client, next http.Handler) http.Handler {
	const running = "running"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := context.WithoutCancel(r.Context())
		s, key := scriptOf(ctx), plainKey(ctx, "record")
		held, err := client.SetArgs(ctx, key, running, redis.SetArgs{Mode: "NX", Get: true, TTL: plainTTL}).Result()
		switch {
		case errors.Is(err, redis.Nil):
			response := httptest.NewRecorder()
			next.ServeHTTP(response, r.WithContext(ctx))
			held = strconv.Itoa(response.Code) + response.Body.String()
			if s.Ending == NoEffect || s.Ending == Failed && s.Rerun {
				client.Del(ctx, key)
			} else {
				client.Set(ctx, key, held, 24*time.Hour)
			}
		case err != nil:
			held = refusal(http.StatusServiceUnavailable, guard.CodeUnavailable)
		case held == running:
			held = refusal(http.StatusConflict, guard.CodeInProgress)
		}
		status, _ := strconv.Atoi(held[:3])
		w.WriteHeader(status)
		fmt.Fprint(w, held[3:])
	})
}

func refusal(status int, code guard.Code) string {
	return fmt.Sprintf(`%d{"error":{"code":%q}}`, status, code)
}
