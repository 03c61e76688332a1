package neighbours_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/99designs/gqlgen/graphql/handler"
	"github.com/99designs/gqlgen/graphql/handler/extension"
	"github.com/ravilushqa/otelgqlgen"
	"github.com/stretchr/testify/require"
	"github.com/vektah/gqlparser/v2/gqlerror"
	"github.com/vikstrous/dataloadgen"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/gqlonce/gqlonce/middleware"
)

func (a *app) trace() *tracetest.InMemoryExporter {
	spans := tracetest.NewInMemoryExporter()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSyncer(spans))
	a.configure = func(srv *handler.Server) { srv.Use(otelgqlgen.Middleware(otelgqlgen.WithTracerProvider(provider))) }
	return spans
}

func TestOtelgqlgenTracesTheWorkInItsFieldsSpanAndAReplayWithoutNestedSpans(t *testing.T) {
	inEachLayout(t, func(t *testing.T, a *app) {
		spans := a.trace()
		take := func() map[string]tracetest.SpanStub {
			defer spans.Reset()
			byName := map[string]tracetest.SpanStub{}
			for _, span := range spans.GetSpans() {
				byName[span.Name] = span
			}
			return byName
		}
		work := make(chan trace.SpanID, 2)
		a.Fulfil = func(ctx context.Context, _ int) error {
			work <- trace.SpanContextFromContext(ctx).SpanID()
			return nil
		}
		api := a.serve()

		first := api.send(orderCreate("k", 1))
		ran := take()
		require.Contains(t, ran, "Order/product")
		require.Equal(t, ran["Mutation/orderCreate"].SpanContext.SpanID(), <-work)
		require.Equal(t, ran["Mutation/orderCreate"].SpanContext.SpanID(), ran["Order/product"].Parent.SpanID())

		requireReplay(t, first, api.send(orderCreate("k", 1)))
		replayed := take()
		require.Contains(t, replayed, "Mutation/orderCreate")
		require.NotContains(t, replayed, "Order/product")
	})
}

// The manual warns of this.
func TestOtelgqlgenRecordsAKeySentAsAnArgumentButNotOneInTheHeader(t *testing.T) {
	a := newApp(t)
	spans := a.trace()
	api := a.serve()
	api.send(orderCreate("in-the-argument", 1))
	api.with("Idempotency-Key", "in-the-header").send(unkeyedOrder)
	a.requireOrders(2)

	var recorded []string
	for _, span := range spans.GetSpans() {
		for _, attribute := range span.Attributes {
			recorded = append(recorded, attribute.Value.AsString())
		}
	}
	require.Contains(t, fmt.Sprint(recorded), "in-the-argument")
	require.NotContains(t, fmt.Sprint(recorded), "in-the-header")
}

type loaderKey struct{}

// loaders gives each request a dataloader that queries with that request's context.
func (a *app) loaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		loader := dataloadgen.NewLoader(func(_ context.Context, ids []string) ([]string, []error) {
			names, errs := make([]string, len(ids)), make([]error, len(ids))
			for i, id := range ids {
				errs[i] = a.DB.QueryRowContext(r.Context(), `SELECT 'product ' || id FROM orders WHERE id = $1`, id).Scan(&names[i])
			}
			return names, errs
		})
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), loaderKey{}, loader)))
	})
}

func loadProduct(ctx context.Context, id string) (string, error) {
	return ctx.Value(loaderKey{}).(*dataloadgen.Loader[string, string]).Load(ctx, id)
}

func TestADataloaderInsideGraphQLHandlerSurvivesAHangUp(t *testing.T) {
	inEachLayout(t, func(t *testing.T, a *app) {
		a.LoadProduct = loadProduct
		a.wrap = func(srv http.Handler) http.Handler { return middleware.GraphQLHandler(a.loaders(srv)) }
		a.hangUp(orderCreate("k", 1))
		requireData(t, firstOrder, a.serve().send(orderCreate("k", 1)))
		a.requireOrders(1)
	})
}

// This is the control for the test above, and the reason for the order that the manual asks for.
func TestADataloaderOutsideGraphQLHandlerLeavesNoAnswerAtAHangUp(t *testing.T) {
	a := newApp(t)
	a.LoadProduct = loadProduct
	a.wrap = func(srv http.Handler) http.Handler { return a.loaders(middleware.GraphQLHandler(srv)) }
	a.hangUp(orderCreate("k", 1))
	require.Equal(t, "IDEMPOTENCY_OUTCOME_UNKNOWN", a.serve().send(orderCreate("k", 1)).problem())
	a.requireOrders(1)
}

func TestADocumentOverTheComplexityLimitLeavesItsKeyFreeAndAKeyCostsNothing(t *testing.T) {
	inEachLayout(t, func(t *testing.T, a *app) {
		a.configure = func(srv *handler.Server) { srv.Use(extension.FixedComplexityLimit(2)) }
		api := a.serve()
		require.Equal(t, "COMPLEXITY_LIMIT_EXCEEDED", api.send(`mutation { billing(idempotencyKey: "k") { charge(quantity: 1) { id } } }`).problem())
		a.requireOrders(0)

		const document = `mutation { checkout(cartId: "c", idempotencyKey: "k") { id } }`
		api.caller = api.with("Cart", "c")
		requireReplay(t, api.send(document), api.send(document))
		requireData(t, `{"orderCreate":{"id":"2"}}`, api.send(`mutation { orderCreate(quantity: 1, idempotencyKey: "k") { id } }`))
	})
}

func TestAMaskingPresenterHidesAFailureInItsReplayButNotOurCodes(t *testing.T) {
	inEachLayout(t, func(t *testing.T, a *app) {
		a.Fulfil = func(context.Context, int) error { return errors.New("password=secret") }
		a.configure = func(srv *handler.Server) {
			srv.SetErrorPresenter(func(context.Context, error) *gqlerror.Error { return &gqlerror.Error{Message: "masked"} })
		}
		api := a.serve()
		first, retry := api.send(orderCreate("k", 1)), api.send(orderCreate("k", 1))
		requireReplay(t, first, retry)
		require.Equal(t, "masked", retry.problem())
		require.NotContains(t, retry.body, "secret")
		require.Equal(t, "IDEMPOTENCY_KEY_REUSE", api.send(orderCreate("k", 2)).problem())
		require.Equal(t, "IDEMPOTENCY_NO_CALLER", api.with("User", "").send(orderCreate("k", 1)).problem())
		a.requireOrders(1)
	})
}
