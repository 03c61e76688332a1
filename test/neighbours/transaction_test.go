package neighbours_test

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/99designs/gqlgen/graphql/handler"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/test/neighbours/shop"
)

func inTransactions(t *testing.T, test func(*testing.T, *app)) {
	inEachLayout(t, func(t *testing.T, a *app) {
		a.configure = func(srv *handler.Server) { srv.AroundResponses(shop.InTransaction(a.DB)) }
		test(t, a)
	})
}

func TestACommittedOrderIsReplayed(t *testing.T) {
	inTransactions(t, func(t *testing.T, a *app) {
		api := a.serve()
		first := api.send(orderCreate("k", 1))
		requireData(t, firstOrder, first)
		requireReplay(t, first, api.send(orderCreate("k", 1)))
		requireData(t, firstOrder, api.with("Accept", "text/event-stream").send(orderCreate("k", 1)))
		require.Equal(t, "GRAPHQL_PARSE_FAILED", api.send("mutation {").problem())
		a.requireOrders(1)
	})
}

func TestAnOrderThatALaterFieldRolledBackRunsAgain(t *testing.T) {
	inTransactions(t, func(t *testing.T, a *app) {
		api := a.serve()
		failed := api.send(`mutation { orderCreate(idempotencyKey: "k", quantity: 1) { id product } invalid: orderCreate(quantity: 0) { id } }`)
		require.Equal(t, "the quantity must be at least 1", failed.problem())
		a.requireOrders(0)

		requireData(t, firstOrder, api.send(orderCreate("k", 1)))
		a.requireOrders(1)
	})
}

func TestAnOrderThatANestedErrorRolledBackRunsAgain(t *testing.T) {
	inTransactions(t, func(t *testing.T, a *app) {
		var loads atomic.Int64
		a.LoadProduct = func(context.Context, string) (string, error) {
			if loads.Add(1) == 1 {
				return "", errors.New("the catalogue is down")
			}
			return "product 1", nil
		}
		api := a.serve()
		require.Equal(t, "the catalogue is down", api.send(orderCreate("k", 1)).problem())
		a.requireOrders(0)
		requireData(t, firstOrder, api.send(orderCreate("k", 1)))
		a.requireOrders(1)
	})
}

func TestAFieldThatFailedInATransactionKeepsItsFailure(t *testing.T) {
	inTransactions(t, func(t *testing.T, a *app) {
		a.Fulfil = func(context.Context, int) error { return errors.New("declined") }
		api := a.serve()
		requireReplay(t, api.send(orderCreate("k", 1)), api.send(orderCreate("k", 1)))
		a.requireOrders(0)
	})
}

func TestAFailedCommitIsNeverReplayedAsASuccess(t *testing.T) {
	inTransactions(t, func(t *testing.T, a *app) {
		api := a.serve()
		require.Equal(t, "the changes may not have been saved", api.send(orderCreate("k", 101)).problem())
		require.Equal(t, "IDEMPOTENCY_OUTCOME_UNKNOWN", api.send(orderCreate("k", 101)).problem())
		a.requireOrders(0)
	})
}

func TestATransactionCommitsAfterAHangUpEvenWithoutGraphQLHandler(t *testing.T) {
	inTransactions(t, func(t *testing.T, a *app) {
		a.wrap = func(srv http.Handler) http.Handler { return srv }
		a.hangUp(orderCreate("k", 1))
		retry := a.serve().send(orderCreate("k", 1))
		requireData(t, firstOrder, retry)
		require.Contains(t, retry.body, `"replayed":true`)
		a.requireOrders(1)
	})
}
