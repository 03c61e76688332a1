package neighbours_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/99designs/gqlgen/graphql/handler"
	"github.com/goccy/go-yaml"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/middleware"
	"github.com/gqlonce/gqlonce/store/memstore"
	"github.com/gqlonce/gqlonce/test/e2e/harness"
	"github.com/gqlonce/gqlonce/test/neighbours/shop"
)

func TestAGuestsCheckoutIsReplayedAfterSigningInAndToNobodyElse(t *testing.T) {
	inEachLayout(t, func(t *testing.T, a *app) {
		const document = `mutation { checkout(cartId: %q, idempotencyKey: "k") { id } }`
		mine, theirs := fmt.Sprintf(document, "mine"), fmt.Sprintf(document, "theirs")
		guest := a.serve().with("User", "").with("Cart", "mine")

		first := guest.send(mine)
		requireData(t, `{"checkout":{"id":"1"}}`, first)
		requireReplay(t, first, guest.with("User", "buyer").send(mine))

		// gqlgen.yml implements @ownsCart, so it has no place in DirectiveRoot.
		stranger := guest.with("Cart", "theirs")
		refused := stranger.send(mine)
		require.Equal(t, "this is not your cart", refused.problem())
		require.JSONEq(t, "null", string(refused.Data))
		requireData(t, `{"checkout":{"id":"2"}}`, stranger.send(theirs))
		a.requireOrders(2)
	})
}

func TestDuringARollOutTheHeaderGuardsMarkedMutationsAndLetsOthersRun(t *testing.T) {
	a := newApp(t)
	const unmarked = `mutation { orderImport { id } }`
	require.Equal(t, "IDEMPOTENCY_NOT_SUPPORTED", a.serve().with("Idempotency-Key", "k").send(unmarked).problem())

	a.options = append(a.options, middleware.WithUnmarkedMutations())
	api := a.serve()
	keyed := api.with("Idempotency-Key", "k")
	requireReplay(t, keyed.send(unkeyedOrder), keyed.send(unkeyedOrder))
	requireData(t, `{"orderImport":{"id":"2"}}`, keyed.send(unmarked))
	requireData(t, `{"orderImport":{"id":"3"}}`, keyed.send(unmarked))

	require.Equal(t, "GRAPHQL_VALIDATION_FAILED", api.send(`mutation { orderImport(idempotencyKey: "k") { id } }`).problem())
	require.Equal(t, "IDEMPOTENCY_KEY_REQUIRED", api.with("Cart", "c").send(`mutation { checkout(cartId: "c") { id } }`).problem())
	a.requireOrders(3)
}

func TestTheRollOutsCheckPassesWithItsList(t *testing.T) {
	t.Parallel()
	const command = `gqlonce check --strict --except orderImport`
	require.Contains(t, run(t, "single", harness.Binary(t), strings.Fields(command)[1:]...), "3 keyed, 0 exempt, 1 unprotected")
}

func TestAValidationErrorFreesItsKeyAndAnyOtherErrorKeepsIt(t *testing.T) {
	inEachLayout(t, func(t *testing.T, a *app) {
		without := a.serve()
		without.send(orderCreate("control", 0))
		require.Equal(t, "IDEMPOTENCY_KEY_REUSE", without.send(orderCreate("control", 1)).problem())

		a.configure = func(srv *handler.Server) { srv.AroundFields(shop.FreeKeyIfInvalid) }
		api := a.serve()
		require.Equal(t, "the quantity must be at least 1", api.send(orderCreate("k", 0)).problem())
		requireData(t, firstOrder, api.send(orderCreate("k", 1)))

		a.Fulfil = func(context.Context, int) error { return errors.New("declined") }
		api = a.serve()
		requireReplay(t, api.send(orderCreate("declined", 1)), api.send(orderCreate("declined", 1)))
		a.requireOrders(2)
	})
}

func TestTheStatusQueryFollowsTheCallersOwnKey(t *testing.T) {
	a := newApp(t)
	requireState := func(c caller, key, want string) {
		t.Helper()
		requireData(t, `{"idempotencyState":"`+want+`"}`, c.send(`{ idempotencyState(key: "`+key+`") }`))
	}
	reached, resume := a.pause()
	api := a.serve().caller
	requireState(api, "k", "unseen")
	answered := api.inBackground(orderCreate("k", 1))
	<-reached
	requireState(api, "k", "running")
	resume()
	<-answered
	requireState(api, "k", "completed")
	requireState(api.with("User", "other"), "k", "unseen")

	api.send(orderCreate("invalid", 0))
	requireState(api, "invalid", "failed")
	a.Fulfil = func(context.Context, int) error { panic("the warehouse is on fire") }
	a.serve().send(orderCreate("lost", 1))
	requireState(api, "lost", "unknown")

	a.redis.Kill()
	require.NotEmpty(t, api.send(`{ idempotencyState(key: "new") }`).Errors, "an outage is not unseen")
}

func TestAStoppingInstanceFinishesItsMutationAndAnotherReplaysIt(t *testing.T) {
	a := newApp(t)
	reached, resume := a.pause()
	old := a.serve()
	answered := old.inBackground(orderCreate("k", 1))
	<-reached
	old.server.RegisterOnShutdown(resume)
	require.NoError(t, shop.Stop(old.server, old.guard))

	require.False(t, old.answers())
	first := <-answered
	requireData(t, firstOrder, first)
	requireReplay(t, first, a.serve().send(orderCreate("k", 1)))
}

func TestThePodsGracePeriodCoversItsHookTheDrainAndTheSettling(t *testing.T) {
	text, err := os.ReadFile("shop/pod.yaml")
	require.NoError(t, err)
	var pod struct {
		Grace      int `yaml:"terminationGracePeriodSeconds"`
		Containers []struct {
			Lifecycle struct {
				PreStop struct{ Exec struct{ Command []string } } `yaml:"preStop"`
			}
		}
	}
	require.NoError(t, yaml.Unmarshal(text, &pod))
	hook, err := time.ParseDuration(pod.Containers[0].Lifecycle.PreStop.Exec.Command[1] + "s")
	require.NoError(t, err)
	require.Greater(t, time.Duration(pod.Grace)*time.Second, hook+shop.DrainTime+shop.SettleTime)
}

func TestStoredQueriesWithAKeyAreValidAgainstTheAugmentedSchema(t *testing.T) {
	inEachLayout(t, func(t *testing.T, a *app) {
		generated := a.generated(&a.Resolver)
		require.NoError(t, shop.Validate(generated, `mutation { checkout(cartId: "1", idempotencyKey: "k") { id } }`))
		require.ErrorContains(t, shop.Validate(generated, `mutation { checkout(cartId: "1", key: "k") { id } }`), "Unknown argument")
	})
}

func TestEventsReachSlogAtTheirLevels(t *testing.T) {
	var log strings.Builder
	config := guard.Config{Store: memstore.New(), Scope: func(context.Context) string { return "buyer" }}
	shop.LogTo(slog.New(slog.NewTextHandler(&log, nil)), &config)
	g, err := guard.New(config)
	require.NoError(t, err)
	send := func(key string, handler http.HandlerFunc) {
		request := httptest.NewRequest(http.MethodPost, "/", nil)
		request.Header.Set("Idempotency-Key", key)
		middleware.HTTP(g)(handler).ServeHTTP(httptest.NewRecorder(), request)
	}
	send("a", func(http.ResponseWriter, *http.Request) {})
	require.Panics(t, func() { send("b", func(http.ResponseWriter, *http.Request) { panic("crash") }) })
	require.Contains(t, log.String(), "level=INFO msg=idempotency outcome=answered")
	require.Contains(t, log.String(), "level=ERROR msg=idempotency outcome=no_answer")
}
