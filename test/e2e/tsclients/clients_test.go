package tsclients_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/test/e2e/harness"
)

func TestEachOrderIsPlacedAndAnsweredOnceThroughLostReplies(t *testing.T) {
	forEachLibrary(t, func(t *testing.T, library string) {
		p := newPage(t, library)
		proxy := harness.NewLossyProxy(t, p.shop.URL, 0.3, 1)
		p.URL, p.Carts = proxy.URL+"/query", 500

		ids := map[string]bool{}
		for _, o := range p.load(nil) {
			require.Equal(t, "PAID", o.Result.Status, "%+v", o)
			ids[o.Result.ID] = true
		}
		require.Len(t, ids, 500)
		p.requireOrders(500)
		require.InDelta(t, 0.3, float64(proxy.Dropped())/float64(proxy.Requests()), 0.05)
		t.Logf("%d requests, %d replies dropped", proxy.Requests(), proxy.Dropped())
	})
}

func TestEachPlainHTTPWriteRunsOnceThroughLostReplies(t *testing.T) {
	t.Parallel()
	p := newPage(t, "http")
	proxy := harness.NewLossyProxy(t, p.shop.URL, 0.3, 1)
	p.URL, p.Carts = proxy.URL, 500

	ids := map[string]bool{}
	for _, o := range p.load(nil) {
		require.Equal(t, "done", o.State, "%+v", o)
		ids[o.Result.ID] = true
	}
	require.Len(t, ids, 500)
	require.Equal(t, 500, p.shop.Ledger("sms"))
	require.InDelta(t, 0.3, float64(proxy.Dropped())/float64(proxy.Requests()), 0.05)
}

func TestCorrectedInputRunsAfterARefusalThatTheServerStored(t *testing.T) {
	t.Parallel()
	p := newReceiptPage(t)
	// This is the only error that the storefront stores as an answer, so the page is told to take it for a refusal.
	p.Input["to"], p.Refusals = "lost@example.com", []string{"RECEIPT_UNCONFIRMED"}
	require.Equal(t, "refused", p.load(nil)[0].State)
	require.Equal(t, "refused", p.load(nil)[0].State)
	require.Equal(t, 1, p.saw(`"replayed":true`))
	before := p.shop.Ledger("emails")

	p.Input["to"] = "buyer@example.com"
	require.Equal(t, "done", p.load(nil)[0].State, p.seen)
	require.Equal(t, 1, p.saw("IDEMPOTENCY_KEY_REUSE"))
	require.Equal(t, before+1, p.shop.Ledger("emails"))
}

func TestReloadKeepsTheKeyAndAnEditCannotTakeOrReplaceIt(t *testing.T) {
	forEachLibrary(t, func(t *testing.T, library string) {
		p := newPage(t, library)
		p.leaveBefore(anOrder)
		p.requireOrders(1)

		p.Input["grandTotal"] = "25.00"
		edited := p.load(nil)[0]
		require.Equal(t, "unknown", edited.State)
		require.Equal(t, "19.99", edited.Input["grandTotal"])
		require.Empty(t, p.seen)

		p.Input["grandTotal"] = "19.99"
		require.Equal(t, "done", p.load(nil)[0].State)
		require.Equal(t, 1, p.saw(`"replayed":true`))
		p.requireOrders(1)

		require.Equal(t, "done", p.load(nil)[0].State)
		require.Empty(t, p.seen, "a finished intent sends nothing")
		p.requireOrders(1)
	})
}

func TestUnavailableStoreIsRetried(t *testing.T) {
	forEachLibrary(t, func(t *testing.T, library string) {
		redis := testserver.Redis(t)
		p := newPage(t, library, "REDIS_URL="+redis.URL())
		redis.Kill()
		down := true
		outcomes := p.load(func(e *exchange) {
			if down && p.saw("IDEMPOTENCY_UNAVAILABLE") > 0 {
				require.Equal(t, http.StatusOK, e.StatusCode)
				redis.Restart()
				down = false
			}
		})
		require.False(t, down, p.seen)
		require.Equal(t, "done", outcomes[0].State)
		p.requireOrders(1)
	})
}

func TestGatewayFaultsAndAForgottenPersistedQueryAreRetried(t *testing.T) {
	forEachLibrary(t, func(t *testing.T, library string) {
		p := newPage(t, library)
		// An earlier order teaches the server the persisted query, so that the next is sent as a hash alone.
		require.Equal(t, "done", p.load(nil)[0].State)
		p.Storage, p.Retries["attemptTimeoutMs"] = t.TempDir(), 2000
		answer := func(status int, contentType, body string) func(*exchange) {
			return func(e *exchange) {
				e.StatusCode, e.body = status, body
				e.Header.Set("Content-Type", contentType)
				if status != http.StatusOK { // A gateway's own error has none of the server's headers.
					e.Header.Del("Idempotency-Replay")
				}
			}
		}
		faults := []func(*exchange){
			func(e *exchange) { e.drop = true },
			answer(http.StatusBadGateway, "text/html", "<h1>Bad Gateway</h1>"),
			answer(http.StatusServiceUnavailable, "application/json", `{"errors":[{"message":"busy"}]}`),
			answer(http.StatusGatewayTimeout, "application/graphql-response+json", `{"errors":[{"message":"late"}]}`),
			answer(http.StatusOK, "application/json", `{"data":{"orderCr`),
			func(e *exchange) { e.stall = true },
			func(e *exchange) { e.drop = true; p.shop.Restart() },
		}
		outcomes := p.load(func(e *exchange) {
			if e.hasOrder() && len(faults) > 0 {
				faults[0](e)
				faults = faults[1:]
			}
		})
		require.Empty(t, faults)
		if library == "apollo" || library == "urql" {
			require.Positive(t, p.saw("PERSISTED_QUERY_NOT_FOUND"), "the restart forgets the query")
		}
		require.Equal(t, "done", outcomes[0].State)
		p.requireOrders(2)
	})
}

func TestMutationWithoutAKeyIsSentOnce(t *testing.T) {
	forEachLibrary(t, func(t *testing.T, library string) {
		p := newPage(t, library)
		p.Keyless = true
		require.Empty(t, p.load(func(e *exchange) { e.drop = e.hasOrder() })[0].Result)
		p.requireOrders(1)
	})
}

func TestAnUnconfirmedPaymentIsRetried(t *testing.T) {
	forEachLibrary(t, func(t *testing.T, library string) {
		p := newPage(t, library)
		p.Input["paymentMethod"] = "TEST_FAILS_AFTER_CHARGING"
		require.Equal(t, "PAID", p.load(nil)[0].Result.Status)
		require.Equal(t, 1, p.saw("PAYMENT_UNCONFIRMED"))
		p.requireOrders(1)
	})
}

func TestOnlyAnAnswerOrARefusalSettlesAKey(t *testing.T) {
	forEachLibrary(t, func(t *testing.T, library string) {
		p := newPage(t, library)
		requireStops := func(state, code string) {
			t.Helper()
			o := p.load(nil)[0]
			require.Equal(t, state, o.State)
			require.Len(t, o.Problems, 1)
			require.Equal(t, code, o.Problems[0].Code)
			require.Equal(t, 1, p.saw(code), "it is not retried")
		}
		p.Input["paymentMethod"] = "NO_SUCH_CARD"
		requireStops("refused", "GRAPHQL_VALIDATION_FAILED")

		p.Input["grandTotal"], p.Input["paymentMethod"] = "-1", "TEST_SUCCEEDS"
		requireStops("refused", "BAD_USER_INPUT")

		p.Input["grandTotal"], p.Input["paymentMethod"] = "19.99", "TEST_FAILS_AFTER_CHARGING"
		p.Retries["attempts"] = 1
		requireStops("unknown", "PAYMENT_UNCONFIRMED")

		p.Token, p.Retries["attempts"] = "expired", 3
		requireStops("unknown", "UNAUTHENTICATED")

		p.Token = p.shop.Token(workspace)
		require.Equal(t, "unknown", p.load(func(e *exchange) { e.drop = true })[0].State)
		require.Len(t, p.seen, 3)

		require.Equal(t, "PAID", p.load(nil)[0].Result.Status)
		p.requireOrders(1)
	})
}
