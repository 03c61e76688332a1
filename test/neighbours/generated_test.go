package neighbours_test

import (
	"context"
	"testing"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/handler"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/middleware"
	"github.com/gqlonce/gqlonce/store/memstore"
	"github.com/gqlonce/gqlonce/test/neighbours/shop"
)

func TestAnotherInstanceReplaysAnAnswerFromEitherLayout(t *testing.T) {
	inEachLayout(t, func(t *testing.T, a *app) {
		first := a.serve().send(orderCreate("k", 1))
		requireData(t, firstOrder, first)
		other := a.serve()
		requireReplay(t, first, other.send(orderCreate("k", 1)))
		requireReplay(t, first, other.with("Idempotency-Key", "k").send(unkeyedOrder))
		require.Equal(t, "IDEMPOTENCY_KEY_REUSE", other.send(orderCreate("k", 2)).problem())
		a.requireOrders(1)
	})
}

func TestAPanicLeavesTheOutcomeUnknownWithOrWithoutThePanicHandler(t *testing.T) {
	inEachLayout(t, func(t *testing.T, a *app) {
		a.Fulfil = func(context.Context, int) error { panic("the warehouse is on fire") }
		api := a.serve()
		require.Equal(t, "internal error", api.send(orderCreate("k", 1)).problem())
		require.Equal(t, "IDEMPOTENCY_OUTCOME_UNKNOWN", api.send(orderCreate("k", 1)).problem())
		a.requireOrders(1)
	})
}

func TestMutationsUnderANamespaceAreGuardedAsOneWithADownstreamKeyEach(t *testing.T) {
	inEachLayout(t, func(t *testing.T, a *app) {
		a.configure = func(srv *handler.Server) { srv.AroundFields(shop.FreeKeyIfInvalid) }
		api := a.serve()
		const document = `mutation { billing(idempotencyKey: "k") {
			a: charge(quantity: 1) { id } b: charge(quantity: 1) { id } invalid: charge(quantity: 0) { id } } }`
		first := api.send(document)
		require.Equal(t, "the quantity must be at least 1", first.problem())
		requireReplay(t, first, api.send(document))
		a.requireOrders(2)

		var keys int
		require.NoError(t, a.DB.QueryRowContext(t.Context(), `SELECT count(DISTINCT request_key) FROM orders`).Scan(&keys))
		require.Equal(t, 2, keys)
	})
}

func TestASubscriptionsEventsKeepTheirOwnContexts(t *testing.T) {
	type originKey struct{}
	inEachLayout(t, func(t *testing.T, a *app) {
		a.Placed = func(ctx context.Context) <-chan graphql.Event[*shop.Order] {
			events := make(chan graphql.Event[*shop.Order], 1)
			events <- graphql.Event[*shop.Order]{Context: context.WithValue(ctx, originKey{}, "warehouse"), Value: &shop.Order{ID: "7"}}
			close(events)
			return events
		}
		a.configure = func(srv *handler.Server) {
			srv.AroundResponses(func(ctx context.Context, next graphql.ResponseHandler) *graphql.Response {
				response := next(ctx)
				if response != nil {
					response.Extensions = map[string]any{"origin": ctx.Value(originKey{})}
				}
				return response
			})
		}
		event := a.serve().with("Accept", "text/event-stream").send(`subscription { orderPlaced { id } }`)
		requireData(t, `{"orderPlaced":{"id":"7"}}`, event)
		require.Contains(t, event.body, `"origin":"warehouse"`)

		g, err := guard.New(guard.Config{Store: memstore.New(), Scope: shop.Scope})
		require.NoError(t, err)
		_, err = middleware.GraphQL(a.generated(&a.Resolver), g)
		require.ErrorContains(t, err, "pass middleware.WithEventContext[graphql.ResponseHandlerWithContext]()")
	})
}
