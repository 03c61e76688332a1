package egress_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/storefront/egress"
)

// CheckURL opens no connection.
func TestOnlyPublicAddressesPass(t *testing.T) {
	for _, host := range []string{
		"127.0.0.1", "127.9.9.9:8080", "localhost", "api.LOCALHOST.", "0.0.0.0", "0.1.2.3", "10.0.0.1", "172.16.0.1", "192.168.1.1",
		"169.254.1.1", "100.64.0.1", "198.18.0.1", "224.0.0.1", "255.255.255.255", "[::1]", "[::]", "[fe80::1%25eth0]", "[fd00::1]",
		"[::ffff:10.0.0.1]", "[::10.0.0.1]", "[64:ff9b::a00:1]", "[2002:a00:1::]", "[2002:a00:1::%25eth0]", "[2001::1]", "[ff02::1]",
	} {
		assert.ErrorIs(t, egress.Policy{}.CheckURL("http://"+host+"/hook"), egress.ErrNotPublic, host)
		assert.NoError(t, egress.Policy{AllowPrivate: true}.CheckURL("http://"+host+"/hook"), host)
	}
	for _, host := range []string{"example.com", "me:secret@example.com:8443", "172.32.0.1", "[2600::1]", "[::ffff:172.32.0.1]"} {
		assert.NoError(t, egress.Policy{}.CheckURL("HTTPS://"+host), host)
	}
	for _, url := range []string{"", "example.com/hook", "ftp://example.com", "https://", "https://example.com:70000", "https://a b"} {
		assert.Error(t, egress.Policy{AllowPrivate: true}.CheckURL(url), url)
	}
}

func TestLoopbackIsRefusedWhenDialledByNameOrNumber(t *testing.T) {
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer server.Close()
	for _, url := range []string{server.URL, strings.Replace(server.URL, "127.0.0.1", "localhost", 1)} {
		_, err := get(egress.Policy{}, url)
		require.ErrorIs(t, err, egress.ErrNotPublic)
	}
	require.Zero(t, calls.Load())

	status, err := get(egress.Policy{AllowPrivate: true}, server.URL)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, status)
}

func TestRedirectIsNotFollowed(t *testing.T) {
	server := httptest.NewServer(http.RedirectHandler("/elsewhere", http.StatusTemporaryRedirect))
	defer server.Close()
	status, err := get(egress.Policy{AllowPrivate: true}, server.URL)
	require.NoError(t, err)
	require.Equal(t, http.StatusTemporaryRedirect, status)
}

func get(policy egress.Policy, url string) (status int, err error) {
	response, err := policy.Client(1).Get(url)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}
