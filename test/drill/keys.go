package drill

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/dated"
)

const (
	// slowestClock is how far a client's clock may be behind.
	slowestClock = time.Hour
	// maxNewKeys is as many as package client takes for one request.
	maxNewKeys = 2
)

// keyring holds the idempotency key that each request is sent with now. Duplicates of a request share it.
type keyring struct {
	config Config

	mu   sync.Mutex // guards held
	held map[request]*datedKey
}

type datedKey struct {
	text      string
	firstSend time.Time
	replaced  int // how many keys the request had before this one
}

// skew is how far ahead the clock of a request's client is. A quarter of the clocks are at each extreme.
func (c Config) skew(req request) time.Duration {
	switch dice := rand.New(rand.NewPCG(c.Seed, ^uint64(req.key))); dice.IntN(4) {
	case 0:
		return -slowestClock
	case 1:
		return c.Setup.fastestClock
	default:
		return between(dice, -slowestClock, c.Setup.fastestClock)
	}
}

// key returns the key for an attempt that is about to be sent.
func (k *keyring) key(req request) string {
	if !k.config.Setup.dated() {
		return req.name()
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.held[req] == nil {
		now := time.Now()
		k.held[req] = &datedKey{text: dated.New(now.Add(k.config.skew(req))), firstSend: now}
	}
	return k.held[req].text
}

// replace follows the rule of package client for a refused key, and reports whether the request goes on under another.
func (k *keyring) replace(a *attempt) bool {
	if !k.config.Setup.dated() || a.reply.code != guard.CodeOutcomeUnknown {
		return false
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	held := k.held[a.request]
	if held.text != a.idempotencyKey { // A duplicate has replaced it already.
		return true
	}
	next := dated.Replace(a.reply.serverTime, a.reply.remembersFrom, time.Since(held.firstSend))
	if next == "" || held.replaced == maxNewKeys {
		return false
	}
	*held = datedKey{text: next, firstSend: time.Now(), replaced: held.replaced + 1}
	return true
}
