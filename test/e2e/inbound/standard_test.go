package inbound_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/test/e2e/harness"
)

func TestStandardWebhooksOwnLibraryAgreesInBothDirections(t *testing.T) {
	const sourceSecret, body = "whsec_c291cmNlLXNlY3JldA==", `{"type": "invoice.paid", "note": "é"}`
	r := &rig{T: t, env: []string{"DATA_DIR=" + t.TempDir(), "WEBHOOK_ALLOW_PRIVATE=true"}}
	token, gateway := strings.TrimSpace(r.run("workspace create acme")), harness.Start(t, r.env...)
	add := r.command("source add acme --workspace acme --provider standard")
	add.Stdin = strings.NewReader(sourceSecret)
	require.NoError(t, add.Run())

	type call struct {
		header http.Header
		body   []byte
	}
	calls := make(chan call, 10)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		calls <- call{r.Header, body}
	}))
	defer hook.Close()
	created := r.query(gateway, token, fmt.Sprintf(`mutation { webhookCreate(input: {url: %q}) { secret } }`, hook.URL))
	verifier, err := standardwebhooks.NewWebhook(regexp.MustCompile(`whsec_[^"]+`).FindString(created))
	require.NoError(t, err)

	signer, err := standardwebhooks.NewWebhook(sourceSecret)
	require.NoError(t, err)
	now := time.Now()
	signature, err := signer.Sign("msg_1", now, []byte(body))
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, gateway.URL+"/inbound/acme", strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set(standardwebhooks.HeaderWebhookID, "msg_1")
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	response, err := client.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusOK, response.StatusCode)

	select {
	case forward := <-calls:
		require.NoError(t, verifier.Verify(forward.body, forward.header))
	case <-time.After(time.Minute):
		require.Fail(t, "nothing was forwarded")
	}
}
