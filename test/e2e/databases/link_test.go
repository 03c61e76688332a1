package databases_test

import (
	"context"
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
)

// link is a network on which a connection can go silent for good, without being closed.
type link struct {
	url    string
	cut    func()       // closes every connection
	down   atomic.Bool  // silences each connection that is used meanwhile
	budget atomic.Int64 // if positive, silences a connection that has carried more bytes than this
	silent atomic.Int64 // counts the silenced connections
}

func newLink(t *testing.T, server *testserver.PostgresServer) *link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, cut := context.WithCancel(t.Context())
	context.AfterFunc(ctx, func() { listener.Close() })
	l := &link{url: testserver.PostgresURL(listener.Addr().String()), cut: cut}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", server.Addr())
			if err != nil {
				near.Close()
				continue
			}
			hangUp := func() { near.Close(); far.Close() }
			context.AfterFunc(ctx, hangUp)
			go l.carry(near, far, hangUp)
			go l.carry(far, near, hangUp)
		}
	}()
	return l
}

func (l *link) carry(from, to net.Conn, hangUp func()) {
	buffer := make([]byte, 64<<10)
	for carried := int64(0); ; {
		n, err := from.Read(buffer)
		if err != nil {
			hangUp()
			return
		}
		carried += int64(n)
		if budget := l.budget.Load(); l.down.Load() || budget > 0 && carried > budget {
			l.silent.Add(1)
			return
		}
		_, _ = to.Write(buffer[:n])
	}
}
