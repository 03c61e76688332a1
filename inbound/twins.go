package inbound

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

const maxWaitingTwins = 10_000

// Twin is a duplicate: an event that was acknowledged and dropped, because it had been published.
type Twin struct {
	Source string `json:"source"`
	Tenant string `json:"tenant"`
	// LockKey is the id of the record that stopped it.
	LockKey string `json:"lockKey"`
	// EventID and FirstAt are the published event's ID and ReceivedAt.
	EventID string    `json:"eventId"`
	FirstAt time.Time `json:"firstAt"`
	// At is when the duplicate arrived.
	At time.Time `json:"at"`
	// Differs says that its body is not the published event's, apart from the layout of JSON. A retry counter in the
	// body causes that, and so does an id that several events share.
	Differs bool `json:"differs,omitempty"`
}

// Flush waits until [Config.OnTwins] has had every report. Call it on exit, after [net/http.Server.Shutdown].
func (g *Gateway) Flush(ctx context.Context) error {
	g.twins.mu.Lock()
	drained := g.twins.drained
	g.twins.mu.Unlock()
	if drained == nil {
		return nil
	}
	select {
	case <-drained:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("inbound: duplicates were still being reported: %w", ctx.Err())
	}
}

// twinReports feeds the hook from a goroutine that lives only while there are reports.
type twinReports struct {
	hook   func([]Twin, int)
	logger *zerolog.Logger

	mu      sync.Mutex // guards the fields below
	waiting []Twin
	lost    int
	drained chan struct{} // nil unless the goroutine runs
}

func (r *twinReports) add(twin Twin) {
	if r.hook == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.waiting) == maxWaitingTwins {
		r.lost++
		return
	}
	r.waiting = append(r.waiting, twin)
	if r.drained == nil {
		r.drained = make(chan struct{})
		go r.drain()
	}
}

func (r *twinReports) drain() {
	for twins, lost := r.take(); twins != nil; twins, lost = r.take() {
		if err := contain(func() error { r.hook(twins, lost); return nil }); err != nil {
			r.logger.Error().Err(err).Int("lost", len(twins)+lost).Msg("inbound duplicates were not reported")
		}
	}
}

// take returns the next batch, or nil once it has marked the goroutine as ended.
func (r *twinReports) take() (twins []Twin, lost int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	twins, lost, r.waiting, r.lost = r.waiting, r.lost, nil, 0
	if twins == nil {
		close(r.drained)
		r.drained = nil
	}
	return twins, lost
}
