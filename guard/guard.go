// Package guard runs work once for each key, and gives every retry the first answer or says what is known.
//
// Applications call [New], hand the guard to an adapter in package middleware or inbound, and call
// [Guard.Shutdown] on exit. Guarded work uses [DownstreamKey] and [NoEffect].
package guard

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/zstd"
)

// Guard is the engine. It is safe for concurrent use, and one serves a whole application.
type Guard struct {
	config  Config
	records access
	flights flights
	answers answerCache
	backlog backlog

	made              time.Time
	reportedLoss      atomic.Int64 // its time, in Unix milliseconds
	shortestRetention atomic.Int64 // of any call so far

	compressor   func() *zstd.Encoder
	decompressor func() *zstd.Decoder

	mu      sync.Mutex // guards active and closing
	active  int        // claims being made, held or written out
	closing bool
	drained chan struct{} // closed once closing and nothing is active
}

// New returns a guard, or an error that names each wrong setting. It does not call the store.
func New(config Config) (*Guard, error) {
	config = config.withDefaults()
	if err := config.validate(); err != nil {
		return nil, fmt.Errorf("guard.Config: %w", err)
	}
	g := &Guard{
		made:    time.Now(),
		config:  config,
		records: access{store: config.Store, turn: make(chan struct{}, 1)},
		flights: flights{byID: map[recordID]*flight{}},
		drained: make(chan struct{}),

		compressor:   sync.OnceValue(newCompressor),
		decompressor: sync.OnceValue(newDecompressor),
	}
	g.backlog.life, g.backlog.abandon = context.WithCancel(context.Background())
	g.shortestRetention.Store(int64(config.Retention))
	return g, nil
}

// Shutdown refuses new claims, then waits until running work has ended and its records are written.
// Call it after [net/http.Server.Shutdown], with a fresh time-out, and before closing the store.
// If ctx ends first, what is unfinished may be left with an unknown outcome.
func (g *Guard) Shutdown(ctx context.Context) error {
	g.mu.Lock()
	if !g.closing && g.active == 0 {
		close(g.drained)
	}
	g.closing = true
	g.mu.Unlock()

	select {
	case <-g.drained:
	case <-ctx.Done():
	}
	g.mu.Lock()
	unfinished := g.active
	g.mu.Unlock()
	if unfinished == 0 {
		return nil
	}
	g.backlog.abandon()
	return fmt.Errorf("guard: %d attempts were still running or waiting for the store: %w", unfinished, ctx.Err())
}

// enter counts a new claim, unless the guard is shutting down.
func (g *Guard) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closing {
		g.active++
	}
	return !g.closing
}

func (g *Guard) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.active--; g.active == 0 && g.closing {
		close(g.drained)
	}
}
