package outside_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/test/e2e/harness"
)

// server is a storefront's process.
type server struct {
	*testserver.Process
	url string
}

// serve runs cmd with a free PORT until it is healthy.
func serve(t *testing.T, cmd *exec.Cmd) server {
	t.Helper()
	port := strconv.Itoa(testserver.FreePort(t))
	cmd.Env = append(cmd.Environ(), "PORT="+port)
	url := "http://127.0.0.1:" + port
	return server{url: url, Process: testserver.Start(t, cmd, func() bool {
		response, err := http.Get(url + "/healthz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})}
}

func (s server) post(t *testing.T, token, query string) string {
	t.Helper()
	body, err := json.Marshal(map[string]string{"query": query})
	require.NoError(t, err)
	client := http.Client{Transport: harness.Bearer(token)}
	response, err := client.Post(s.url+"/query", "application/json", strings.NewReader(string(body)))
	require.NoError(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(answer)
}

// requireOrderOnce sends one order to first, and again to second.
func requireOrderOnce(t *testing.T, token string, first, second server) {
	t.Helper()
	const order = `mutation { orderCreate(idempotencyKey: "cart-1", input: {currencyCode: USD, grandTotal: "19.99"}) { id charges { id } } }`
	requireReplay(t, first.post(t, token, order), second.post(t, token, order))
	require.JSONEq(t, `{"data": {"orders": {"nodes": [{"status": "PAID"}]}}}`,
		second.post(t, token, `{ orders { nodes { status } } }`))
}

// requireReplay checks that first is a new order with one charge, and second its replay.
func requireReplay(t *testing.T, first, second string) {
	t.Helper()
	require.Regexp(t, `^\{"data":\{"orderCreate":\{"id":"[^"]+","charges":\[\{"id":"[^"]+"\}\]\}\}\}$`, first)
	require.Equal(t, strings.TrimSuffix(first, "}")+`,"extensions":{"idempotency":{"orderCreate":{"replayed":true}}}}`, second)
}

// requireServesFromAnEmptyFolder gives binary no settings but a port.
func requireServesFromAnEmptyFolder(t *testing.T, binary string) {
	t.Helper()
	empty := newFolder(t)
	shop := serve(t, empty.command(binary))
	requireOrderOnce(t, empty.run(binary, "workspace", "create", "demo"), shop, shop)
}
