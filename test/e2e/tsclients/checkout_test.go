package tsclients_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/test/e2e/harness"
)

func TestTheCheckoutPageChargesEachOrderOnceInChromium(t *testing.T) {
	t.Parallel()
	site := httptest.NewServer(http.FileServer(http.Dir(installed(t))))
	t.Cleanup(site.Close)
	shop := harness.Start(t, "CORS_ORIGINS="+site.URL)

	// The scenes are in js/test/browser/checkout.ts.
	for scene, orders := range map[string]int{
		"twoClicks": 1, "twoTabsInTurn": 1, "twoTabsAtOnce": 1, "twoTabsWithoutWebLocks": 1,
		"reloadBeforeTheReply": 1, "anotherCard": 1, "badEnum": 1, "newOrder": 2,
	} {
		shop.Token(scene)
		link := url.Values{"shop": {shop.URL}, "customer": {"user-1"}, "token": {shop.CustomerToken(scene, "user-1")}}
		t.Run(scene, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			cmd := exec.CommandContext(ctx, "node", "--import", "tsx", "test/browser/checkout.ts", scene, site.URL+"/#"+link.Encode())
			cmd.Dir = source
			out, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", out)
			require.Equal(t, orders, shop.Orders(strings.ToLower(scene)), "orders")
			require.Equal(t, orders, shop.Charges(strings.ToLower(scene)), "charges")
		})
	}
}
