package server

import (
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMetricsAreClosedOnAPublicAddressWithoutAToken(t *testing.T) {
	m, err := newMonitor("", &net.TCPAddr{IP: net.IPv4zero}, nil)
	require.NoError(t, err)
	assert.HTTPStatusCode(t, m.metrics, http.MethodGet, "/metrics", nil, http.StatusForbidden)
	assert.HTTPBodyContains(t, m.metrics, http.MethodGet, "/metrics", nil, "set METRICS_TOKEN")
}
