package testserver

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Proxy relays TCP connections to a server, counts round trips, and can lose a chosen reply or limit the bandwidth.
type Proxy struct {
	Addr string

	trips  atomic.Int64
	losing atomic.Pointer[[]byte]

	requests, replies wire
}

// wire is one direction of a link, on which all connections take turns.
type wire struct {
	mu   sync.Mutex // guards the fields below
	rate int        // in bytes a second, or 0 for no limit
	free time.Time  // when the last of the bytes that it has taken will have crossed
}

// carry returns once n more bytes have crossed.
func (w *wire) carry(n int) {
	// A sleep overshoots, so a sender may make up for this much lost time.
	const slack = 5 * time.Millisecond
	w.mu.Lock()
	if w.rate == 0 {
		w.mu.Unlock()
		return
	}
	if earliest := time.Now().Add(-slack); w.free.Before(earliest) {
		w.free = earliest
	}
	w.free = w.free.Add(time.Duration(n) * time.Second / time.Duration(w.rate))
	crossed := w.free
	w.mu.Unlock()
	time.Sleep(time.Until(crossed))
}

// NewProxy starts a proxy in front of target.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	p := &Proxy{Addr: listener.Addr().String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.relay(client, target)
		}
	}()
	return p
}

// RoundTrips returns the number of times that a client has sent something after being answered.
func (p *Proxy) RoundTrips() int { return int(p.trips.Load()) }

// LoseReplyTo delivers the next request that holds text, and closes its connection in place of the reply.
func (p *Proxy) LoseReplyTo(text string) { p.losing.Store(new([]byte(text))) }

// Armed reports whether a reply is still to be lost.
func (p *Proxy) Armed() bool { return p.losing.Load() != nil }

// Throttle limits each direction to bytesPerSecond, which all connections share. Zero lifts the limit.
func (p *Proxy) Throttle(bytesPerSecond int) {
	for _, w := range []*wire{&p.requests, &p.replies} {
		w.mu.Lock()
		w.rate = bytesPerSecond
		w.mu.Unlock()
	}
}

func (p *Proxy) relay(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	var asking, doomed atomic.Bool
	var both sync.WaitGroup
	pump := func(from, to net.Conn, over *wire, pass func([]byte) bool) {
		defer from.Close()
		defer to.Close()
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if err != nil || !pass(buffer[:n]) {
				return
			}
			over.carry(n)
			if _, err := to.Write(buffer[:n]); err != nil {
				return
			}
		}
	}
	both.Go(func() {
		pump(client, server, &p.requests, func(request []byte) bool {
			if !asking.Swap(true) {
				p.trips.Add(1)
			}
			if text := p.losing.Load(); text != nil && bytes.Contains(request, *text) {
				doomed.Store(p.losing.CompareAndSwap(text, nil))
			}
			return true
		})
	})
	pump(server, client, &p.replies, func([]byte) bool {
		asking.Store(false)
		return !doomed.Load()
	})
	both.Wait()
}
