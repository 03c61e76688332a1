package browser_test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/test/e2e/harness"
)

// The client here never retries by itself, so only the gauge can tell that anything is wrong.
func TestACrashedKeyGoesFromTheGaugeThroughTheConsoleToItsRetry(t *testing.T) {
	shop := harness.Start(t, "IDEMPOTENCY_LEASE=1s", "METRICS_TOKEN=metrics")
	token := shop.Token("acme")
	fetch := func(method, path, token, body string) string {
		request, _ := http.NewRequestWithContext(t.Context(), method, shop.URL+path, strings.NewReader(body))
		request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return string(text)
	}
	mutate := func(format string, args ...any) string {
		return fetch(http.MethodPost, "/query", token, fmt.Sprintf(`{"query": %q}`, "mutation { "+fmt.Sprintf(format, args...)+" { id } }"))
	}
	await := func(what string, done func() bool) {
		require.Eventually(t, done, time.Minute, 20*time.Millisecond, what)
	}
	gauge := func(policy string, keys int) {
		line := fmt.Sprintf("gqlonce_unknown_keys{policy=%q} %d\n", policy, keys)
		await(line, func() bool { return strings.Contains(fetch(http.MethodGet, "/metrics", "metrics", ""), line) })
	}

	placed := mutate(`orderCreate(idempotencyKey: "order", input: {currencyCode: USD, grandTotal: 20, paymentMethod: TEST_SUCCEEDS})`)
	order := regexp.MustCompile(`order_[\w-]+`).FindString(placed)
	require.NotEmpty(t, order, placed)
	receipt := func(key, to string) string {
		return mutate(`orderReceiptSend(idempotencyKey: %q, input: {orderId: %q, to: %q})`, key, order, to)
	}
	require.Regexp(t, `"recordId":"[0-9a-f]{32}"`, receipt("failed", "lost@example.com"))
	gauge("hold", 0)

	for _, key := range []string{"came", "missing-1", "missing-2"} {
		go receipt(key, "slow@example.com")
	}
	ship := func() string {
		return mutate(`shipmentCreate(idempotencyKey: "parcel", input: {orderId: %q, serviceLevel: TEST_SLOW})`, order)
	}
	go ship()
	await("the effects", func() bool { return shop.Ledger("emails") == 4 && shop.Ledger("parcels") == 1 })
	shop.Restart() // with SIGKILL
	gauge("hold", 3)
	gauge("rerun", 1)

	args := []string{shop.Console(), order}
	if *screenshot {
		args = append(args, "../../../docs")
	}
	runTypeScript(t, "console.test.ts", args...)

	gauge("hold", 0)
	require.Contains(t, receipt("came", "slow@example.com"), "IDEMPOTENCY_RESULT_UNAVAILABLE")
	require.Equal(t, 4, shop.Ledger("emails"), "a resolved key runs nothing")
	require.JSONEq(t, fmt.Sprintf(`{"data": {"orderReceiptSend": {"id": %q}}}`, order), receipt("missing-1", "slow@example.com"))
	require.Equal(t, 5, shop.Ledger("emails"), "a released key runs once more")
	require.NotContains(t, ship(), "errors")
	require.Equal(t, 1, shop.Ledger("parcels"))
	gauge("rerun", 0)
}
