package harness

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// LossyProxy forwards every request, waits for the server's reply, and sometimes hangs up in place of relaying it.
//
// It serves one request on each connection. On a reused one, Go and browsers would hide a loss by sending again.
type LossyProxy struct {
	// URL stands in for the target's.
	URL string

	requests, dropped atomic.Int64
}

// NewLossyProxy starts a proxy that drops a share, from 0 to 1, of target's replies.
// The seed fixes which ones, by their order of arrival.
func NewLossyProxy(t testing.TB, target string, share float64, seed uint64) *LossyProxy {
	t.Helper()
	upstream, err := url.Parse(target)
	require.NoError(t, err)
	var mu sync.Mutex // guards dice
	dice := rand.New(rand.NewPCG(seed, 0))

	p := &LossyProxy{}
	transport := &http.Transport{MaxIdleConnsPerHost: 64}
	server := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Transport: transport,
		Rewrite: func(r *httputil.ProxyRequest) {
			p.requests.Add(1)
			r.SetURL(upstream)
		},
		ModifyResponse: func(*http.Response) error {
			mu.Lock()
			defer mu.Unlock()
			if dice.Float64() >= share {
				return nil
			}
			p.dropped.Add(1)
			return errors.New("dropped")
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	})
	server.Config.SetKeepAlivesEnabled(false)
	server.Start()
	t.Cleanup(transport.CloseIdleConnections)
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

// Requests returns how many requests have been forwarded.
func (p *LossyProxy) Requests() int { return int(p.requests.Load()) }

// Dropped returns how many replies have been dropped.
func (p *LossyProxy) Dropped() int { return int(p.dropped.Load()) }
