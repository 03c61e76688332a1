package drill

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gqlonce/gqlonce/test/drill/internal/app"
)

// clients make the load, and keep every attempt.
type clients struct {
	t       *testing.T
	config  Config
	servers []*server
	http    *http.Client
	keys    *keyring
	issued  atomic.Int64 // requests of the random load
	baited  atomic.Int64 // requests sent to meet a fault

	mu       sync.Mutex // guards the fields below
	attempts []*attempt // by id
	gaveUp   map[request]bool
}

func newClients(t *testing.T, config Config, servers []*server) *clients {
	transport := &http.Transport{MaxIdleConnsPerHost: config.Rate}
	t.Cleanup(transport.CloseIdleConnections)
	return &clients{
		t: t, config: config, servers: servers, gaveUp: map[request]bool{},
		http: &http.Client{Transport: transport, Timeout: patience},
		keys: &keyring{config: config, held: map[request]*datedKey{}},
	}
}

// loadDuring sends new requests for as long as f runs, and sees each to its end.
func (c *clients) loadDuring(f func()) {
	var over atomic.Bool
	var feeder sync.WaitGroup
	defer feeder.Wait()
	defer over.Store(true)
	feeder.Go(func() {
		const tick = 20 * time.Millisecond
		var calls errgroup.Group
		calls.SetLimit(c.config.Rate)
		ticker := time.NewTicker(tick)
		defer ticker.Stop()
		for ; !over.Load(); <-ticker.C {
			for range max(c.config.Rate/int(time.Second/tick), 1) {
				n := int(c.issued.Add(1) - 1)
				calls.Go(func() error { c.customer(n); return nil })
			}
		}
		_ = calls.Wait()
	})
	f()
}

// customer makes the nth request: sometimes as concurrent twins, and sometimes again after its answer.
func (c *clients) customer(n int) {
	req := request{scopes[n%len(scopes)], c.config.Setup.key(n / len(scopes))}
	dice := rand.New(rand.NewPCG(c.config.Seed, uint64(n)))
	var twins sync.WaitGroup
	if dice.IntN(100) < 10 {
		for range 1 + dice.IntN(3) {
			own := rand.New(rand.NewPCG(dice.Uint64(), 0))
			twins.Go(func() { c.insist(req, func() app.Script { return c.randomScript(own) }) })
		}
	}
	script := func() app.Script { return c.randomScript(dice) }
	if c.insist(req, script); dice.IntN(100) < 10 {
		c.insist(req, script)
	}
	twins.Wait()
}

func (c *clients) randomScript(dice *rand.Rand) app.Script {
	phases := c.config.Setup.phases()
	s := app.Script{Ending: app.Answered, SlowIn: phases[dice.IntN(len(phases))]}
	switch n := dice.IntN(100); {
	case n < 4:
		s.Ending = app.Failed
	case n < 8:
		s.Ending = app.NoEffect
	}
	switch n := dice.IntN(100); {
	case n < 1: // Only renewal keeps this one's lease.
		s.Sleep = app.Lease * 5 / 4
	case n < 25:
		s.Sleep = between(dice, time.Millisecond, 200*time.Millisecond)
	}
	return s
}

func quickScript() app.Script { return app.Script{Ending: app.Answered} }

func between(dice *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(dice.Int64N(int64(most-least)))
}

// retryLast sends the requests of the last n attempts once more.
func (c *clients) retryLast(n int) {
	c.mu.Lock()
	attempts := slices.Clone(c.attempts[max(len(c.attempts)-n, 0):])
	c.mu.Unlock()

	var calls errgroup.Group
	calls.SetLimit(64)
	seen := map[request]bool{}
	for _, a := range attempts {
		if !seen[a.request] {
			seen[a.request] = true
			calls.Go(func() error { c.insist(a.request, quickScript); return nil })
		}
	}
	_ = calls.Wait()
}

// insist retries until the reply is final. Each retry goes to another server.
func (c *clients) insist(req request, script func() app.Script) {
	var last *server
	limit := time.Now().Add(patience)
	for pause := 20 * time.Millisecond; time.Now().Before(limit) && c.t.Context().Err() == nil; pause = min(2*pause, 500*time.Millisecond) {
		if last = c.balance(last); c.send(last, req, script()).ends(req) {
			return
		}
		time.Sleep(pause)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.gaveUp[req] = true
}

// balance takes the less busy of two servers, so that a stalled one does not soak up every client.
func (c *clients) balance(avoid *server) *server {
	skip := rand.IntN(serverCount)
	if avoid != nil {
		skip = avoid.config.Server
	}
	a, b := c.servers[(skip+1)%serverCount], c.servers[(skip+2)%serverCount]
	if b.busy.Load() < a.busy.Load() {
		return b
	}
	return a
}

func (c *clients) send(to *server, req request, script app.Script) reply {
	a := &attempt{request: req, server: to.config.Server, idempotencyKey: c.keys.key(req), sent: time.Now()}
	c.mu.Lock()
	a.id = len(c.attempts)
	c.attempts = append(c.attempts, a)
	c.mu.Unlock()

	to.busy.Add(1)
	defer to.busy.Add(-1)
	a.reply = post(to.callContext(), c.http, to.config.Addr, req, a.idempotencyKey, a.sign(script))
	a.reply.replaced = c.keys.replace(a)
	a.returned = time.Now()
	return a.reply
}
