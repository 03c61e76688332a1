package server

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNoTokenIsPrintedOffLoopback(t *testing.T) {
	for _, ip := range []net.IP{net.IPv4zero, net.IPv6unspecified, net.IPv4(192, 0, 2, 1)} {
		link, err := playgroundLink(t.Context(), &net.TCPAddr{IP: ip, Port: 8080}, Config{SandboxToken: true}, nil)
		require.NoError(t, err)
		require.False(t, link.Query().Has("headers"))
	}
}
