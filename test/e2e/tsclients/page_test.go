// Package tsclients_test runs the npm package against the real storefront: its archive in Node with each GraphQL
// library, and its checkout page in Chromium.
package tsclients_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/test/e2e/harness"
)

const (
	workspace = "shop"
	patience  = 3 * time.Minute
	// These are in a reply whose mutation has a result.
	anOrder  = `"orderCreate":{`
	aReceipt = `"orderReceiptSend":{`
)

// page is the Visit of js/test/consumer/visit.ts. Each load is a new process, and only Storage outlives it.
type page struct {
	Library string            `json:"library"`
	URL     string            `json:"url"`
	Token   string            `json:"token"`
	Storage string            `json:"storage"`
	Input   map[string]string `json:"input"`
	Carts   int               `json:"carts"`
	Keyless bool              `json:"keyless"`
	// ClockErrorMs is added to the clock.
	ClockErrorMs int64          `json:"clockErrorMs"`
	Refusals     []string       `json:"refusals"`
	Retries      map[string]int `json:"retries"`

	t         *testing.T
	shop      *harness.Storefront
	exchanges chan *exchange
	// seen is the replies of the latest load, as the storefront gave them.
	seen []string
	// leave kills the running load.
	leave func()
}

type outcome struct {
	State    string
	Result   struct{ ID, Status string }
	Input    map[string]string
	Key      string
	Final    bool
	Problems []struct{ Code string }
}

// exchange is a reply that a gateway is holding, which a test may change.
type exchange struct {
	*http.Response
	body          string
	drop, stall   bool
	readyToResume chan struct{}
}

func (e *exchange) hasOrder() bool { return strings.Contains(e.body, anOrder) }

func forEachLibrary(t *testing.T, test func(t *testing.T, library string)) {
	t.Parallel()
	for _, library := range []string{"apollo", "urql", "relay", "graphql-request"} {
		t.Run(library, func(t *testing.T) { test(t, library) })
	}
}

// newPage starts a storefront, and a gateway that shows each of its replies to the running load.
func newPage(t *testing.T, library string, env ...string) *page {
	shop := harness.Start(t, env...)
	p := &page{
		Library: library, Token: shop.Token(workspace), Storage: t.TempDir(), Carts: 1, Refusals: []string{"BAD_USER_INPUT"},
		Input:   map[string]string{"currencyCode": "USD", "grandTotal": "19.99"},
		Retries: map[string]int{"attempts": 40, "delayMs": 2},
		t:       t, shop: shop, exchanges: make(chan *exchange),
	}
	upstream, err := url.Parse(shop.URL)
	require.NoError(t, err)
	gateway := httptest.NewServer(&httputil.ReverseProxy{
		Transport:      &http.Transport{DisableKeepAlives: true},
		Rewrite:        func(r *httputil.ProxyRequest) { r.SetURL(upstream) },
		ModifyResponse: p.hold,
		ErrorHandler:   func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	})
	t.Cleanup(gateway.Close)
	p.URL = gateway.URL + "/query"
	return p
}

// newReceiptPage places an order, and returns a page that emails its receipt. That mutation is HOLD.
func newReceiptPage(t *testing.T, env ...string) *page {
	p := newPage(t, "graphql-request", env...)
	p.Input = map[string]string{"orderId": p.load(nil)[0].Result.ID, "to": "buyer@example.com"}
	p.Library, p.Storage = "receipt", t.TempDir()
	return p
}

func (p *page) hold(response *http.Response) error {
	body, err := io.ReadAll(response.Body)
	if err = errors.Join(err, response.Body.Close()); err != nil {
		return err
	}
	e := &exchange{Response: response, body: string(body), readyToResume: make(chan struct{})}
	gone := response.Request.Context().Done()
	select {
	case p.exchanges <- e:
		<-e.readyToResume
	case <-gone:
	}
	if e.stall {
		<-gone
	}
	if e.drop || e.stall {
		return errors.New("dropped")
	}
	response.Header.Del("Content-Length")
	response.Body = io.NopCloser(strings.NewReader(e.body))
	return nil
}

// load runs the page to its end, passing each reply through meddle, if any, on the test's goroutine.
// It returns an outcome for each cart, or none if the page was left.
func (p *page) load(meddle func(*exchange)) (outcomes []outcome) {
	p.t.Helper()
	visit, err := json.Marshal(p)
	require.NoError(p.t, err)
	project := installed(p.t)
	ctx, cancel := context.WithTimeout(p.t.Context(), patience)
	defer cancel()
	p.seen, p.leave = nil, cancel

	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "node", "visit.js")
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = project, bytes.NewReader(visit), &stdout, &stderr
	ended := make(chan error, 1)
	go func() { ended <- cmd.Run() }()
	for {
		select {
		case e := <-p.exchanges:
			p.show(e, meddle)
		case err := <-ended:
			if errors.Is(ctx.Err(), context.Canceled) {
				return nil
			}
			require.NoError(p.t, err, stderr.String())
			require.NoError(p.t, json.Unmarshal(stdout.Bytes(), &outcomes))
			require.Len(p.t, outcomes, p.Carts)
			return outcomes
		}
	}
}

func (p *page) show(e *exchange, meddle func(*exchange)) {
	defer close(e.readyToResume)
	p.seen = append(p.seen, e.body)
	if meddle != nil {
		meddle(e)
	}
}

// leaveBefore starts a load, and ends it once the storefront has given a reply with this text, which is never delivered.
func (p *page) leaveBefore(text string) {
	p.t.Helper()
	require.Empty(p.t, p.load(func(e *exchange) {
		if e.drop = strings.Contains(e.body, text); e.drop {
			p.leave()
		}
	}))
}

// saw counts text in the latest load's replies.
func (p *page) saw(text string) int { return strings.Count(strings.Join(p.seen, "\n"), text) }

func (p *page) requireOrders(n int) {
	p.t.Helper()
	require.Equal(p.t, n, p.shop.Orders(workspace), "orders")
	require.Equal(p.t, n, p.shop.Charges(workspace), "charges")
}
