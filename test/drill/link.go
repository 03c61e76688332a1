package drill

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/Shopify/toxiproxy/v2/stream"
	"github.com/Shopify/toxiproxy/v2/toxics"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
)

func init() { toxics.Register("valve", new(valve)) }

// link is one party's way to the primary, through toxiproxy.
type link struct {
	addr              string
	proxy             *toxiproxy.Proxy
	requests, replies *valve
}

func newLink(t *testing.T, target string) *link {
	api := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	l := &link{addr: freeAddr(t)}
	l.proxy = toxiproxy.NewProxy(api, l.addr, l.addr, target)
	fit := func(direction string) *valve {
		toxic, err := l.proxy.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type":"valve","stream":%q}`, direction)))
		require.NoError(t, err)
		return toxic.Toxic.(*valve)
	}
	l.requests, l.replies = fit("upstream"), fit("downstream")
	require.NoError(t, l.proxy.Start())
	t.Cleanup(l.proxy.Stop)
	return l
}

func freeAddr(t *testing.T) string { return fmt.Sprintf("127.0.0.1:%d", testserver.FreePort(t)) }

// redirect closes the link's connections, and leads new ones to target.
func (l *link) redirect(target string) error {
	return l.proxy.Update(&toxiproxy.Proxy{Listen: l.addr, Upstream: target, Enabled: true})
}

// valve is a toxic that stays fitted and is switched, so that no fault has to re-plumb connections while they close.
type valve struct{ shut atomic.Pointer[blockage] }

type blockage struct {
	drops bool
	over  chan struct{}
}

// block holds back all data until open is called. It is then delivered late, even if its sender has given up,
// or else dropped with its connection.
func (v *valve) block(drops bool) (open func()) {
	b := &blockage{drops: drops, over: make(chan struct{})}
	v.shut.Store(b)
	return func() {
		v.shut.Store(nil)
		close(b.over)
	}
}

// blockFor is block for a time.
func (v *valve) blockFor(d time.Duration, drops bool) {
	defer v.block(drops)()
	time.Sleep(d)
}

// Pipe implements [toxics.Toxic]. Nothing interrupts it, because it is never removed.
func (v *valve) Pipe(stub *toxics.ToxicStub) {
	for chunk := range stub.Input {
		if !stub.Closed() && v.passes() {
			forward(stub, chunk)
		} else {
			stub.Close()
		}
	}
	stub.Close()
}

func (v *valve) passes() bool {
	b := v.shut.Load()
	if b == nil {
		return true
	}
	<-b.over
	return !b.drops
}

// forward gives up on a receiver that has gone, since toxiproxy then stops reading.
func forward(stub *toxics.ToxicStub, chunk *stream.StreamChunk) {
	if stub.WriteOutput(chunk, patience) != nil {
		stub.Close()
	}
}
