// Package goclient_test runs the Go client and the outbox against the real storefront.
package goclient_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Khan/genqlient/graphql"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/gqlonce/gqlonce/client"
	"github.com/gqlonce/gqlonce/test/e2e/goclient/api"
	"github.com/gqlonce/gqlonce/test/e2e/harness"
)

func retrying(t *testing.T, token string, config client.Config) *http.Client {
	config.Base, config.Delay = harness.Bearer(token), time.Millisecond
	transport, err := client.NewTransport(config)
	require.NoError(t, err)
	return &http.Client{Transport: transport}
}

func generated(t *testing.T, server, token string, config client.Config) graphql.Client {
	return graphql.NewClient(server+"/query", retrying(t, token, config))
}

// relay forwards a request, and lets it finish whether or not its sender is still there.
func relay(t *testing.T, target string) http.Handler {
	upstream, err := url.Parse(target)
	require.NoError(t, err)
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out = r.Out.WithContext(t.Context())
			r.SetURL(upstream)
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
}

// total tells orders apart without an externalId, whose uniqueness would hide a duplicate.
func total(i int) string { return fmt.Sprintf("%d.01", i+1) }

func TestFiveHundredOrdersSurviveThirtyPercentOfRepliesDropped(t *testing.T) {
	shop := harness.Start(t)
	proxy := harness.NewLossyProxy(t, shop.URL, 0.3, 1)
	caller := generated(t, proxy.URL, shop.Token("buyer"), client.Config{AutoKey: true})

	responses := make([]*api.OrderCreateResponse, 500)
	var buyers errgroup.Group
	buyers.SetLimit(8)
	for i := range responses {
		ctx, argument := t.Context(), ""
		switch i % 3 { // The third way is AutoKey.
		case 0:
			argument = fmt.Sprint("cart-", i)
		case 1:
			ctx = client.WithKey(ctx, fmt.Sprint("cart-", i))
		}
		buyers.Go(func() (err error) {
			responses[i], err = api.OrderCreate(ctx, caller, argument, total(i))
			return err
		})
	}
	require.NoError(t, buyers.Wait())

	ids := map[string]bool{}
	for i, response := range responses {
		require.Equal(t, total(i), response.OrderCreate.GrandTotal)
		require.Equal(t, api.OrderStatusPaid, response.OrderCreate.Status)
		ids[response.OrderCreate.Id] = true
	}
	require.Len(t, ids, 500)
	require.Equal(t, 500, shop.Orders("buyer"))
	require.Equal(t, 500, shop.Charges("buyer"))
	require.InDelta(t, 0.3, float64(proxy.Dropped())/float64(proxy.Requests()), 0.05)
	t.Logf("%d requests, %d replies dropped", proxy.Requests(), proxy.Dropped())
}

func TestAnUnknownOutcomeComesThroughGenqlientWithAKeyThatSettlesIt(t *testing.T) {
	shop := harness.Start(t)
	token := shop.Token("buyer")
	deaf := harness.NewLossyProxy(t, shop.URL, 1, 1)

	_, err := api.OrderCreate(t.Context(), generated(t, deaf.URL, token, client.Config{AutoKey: true, Attempts: 3}), "", "20")
	var unknown *client.UnknownOutcomeError
	require.ErrorAs(t, err, &unknown)

	direct := generated(t, shop.URL, token, client.Config{})
	placed, err := api.OrderCreate(client.WithKey(t.Context(), unknown.Key), direct, "", "20")
	require.NoError(t, err)
	asArgument, err := api.OrderCreate(t.Context(), direct, unknown.Key, "20")
	require.NoError(t, err)
	require.Equal(t, placed, asArgument)
	require.Equal(t, 1, shop.Orders("buyer"))

	_, err = api.OrderCreate(t.Context(), generated(t, deaf.URL, token, client.Config{}), "", "20")
	require.ErrorAs(t, err, &unknown)
	require.Equal(t, 2, shop.Orders("buyer"), "an order without a key is sent once")
}

func TestAGatewayTimesOutFiveAttemptsOfASlowMutation(t *testing.T) {
	shop := harness.Start(t)
	token := shop.Token("buyer")
	direct := generated(t, shop.URL, token, client.Config{})
	order, err := api.OrderCreate(t.Context(), direct, "cart", "20")
	require.NoError(t, err)

	var attempts atomic.Int32
	upstream, err := url.Parse(shop.URL)
	require.NoError(t, err)
	forward := httputil.NewSingleHostReverseProxy(upstream)
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusGatewayTimeout) }
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if attempts.Add(1) <= 5 {
			limited, cancel := context.WithTimeout(r.Context(), 100*time.Millisecond)
			defer cancel()
			r = r.WithContext(limited)
		}
		forward.ServeHTTP(w, r)
	}))
	defer gateway.Close()

	// An order may have several parcels, so only the key keeps six attempts from making six shipments.
	booked, err := api.ShipmentCreate(t.Context(), generated(t, gateway.URL, token, client.Config{}),
		"parcel", order.OrderCreate.Id, api.ServiceLevelTestSlow)
	require.NoError(t, err)
	require.NotEmpty(t, booked.ShipmentCreate.TrackingNumber)
	require.EqualValues(t, 6, attempts.Load())

	listed, err := api.Orders(t.Context(), direct)
	require.NoError(t, err)
	require.Len(t, listed.Orders.Nodes[0].Shipments, 1)
	require.Equal(t, booked.ShipmentCreate.Id, listed.Orders.Nodes[0].Shipments[0].Id)
}

func TestEachSMSIsSentOnceThoughRepliesAreDropped(t *testing.T) {
	shop := harness.Start(t)
	proxy := harness.NewLossyProxy(t, shop.URL, 0.5, 1)
	caller := retrying(t, shop.Token("sender"), client.Config{AutoKey: true})
	for range 20 {
		response, err := caller.Post(proxy.URL+"/v1/sms/messages", "application/json", strings.NewReader(`{"to":"+14155550123","text":"Shipped"}`))
		require.NoError(t, err)
		response.Body.Close()
		require.Equal(t, http.StatusAccepted, response.StatusCode)
	}

	response, err := caller.Get(proxy.URL + "/v1/sms/messages")
	require.NoError(t, err)
	defer response.Body.Close()
	listed, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, 20, strings.Count(string(listed), "Shipped"))
	require.Positive(t, proxy.Dropped())
}
