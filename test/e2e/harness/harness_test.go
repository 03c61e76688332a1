package harness_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/test/e2e/harness"
)

// This is the control for the other tests: the counts do show a duplicate.
func TestAnOrderWithoutAKeyIsPlacedAgainAfterALostReply(t *testing.T) {
	shop := harness.Start(t)
	token := shop.Token("buyer")
	shop.Token("bystander")
	proxy := harness.NewLossyProxy(t, shop.URL, 1, 1)

	for range 2 {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, proxy.URL+"/query",
			strings.NewReader(`{"query": "mutation { orderCreate(input: {currencyCode: USD, grandTotal: 20}) { id } }"}`))
		require.NoError(t, err)
		request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
		_, err = http.DefaultClient.Do(request) //nolint:bodyclose // There is no response.
		require.Error(t, err)
	}

	require.Equal(t, 2, proxy.Dropped())
	require.Equal(t, 2, shop.Orders("buyer"))
	require.Equal(t, 2, shop.Charges("buyer"))
	require.Zero(t, shop.Orders("bystander"))
	require.Zero(t, shop.Charges("bystander"))
}
