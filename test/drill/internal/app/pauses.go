package app

import (
	"context"
	"time"
)

// longPause is the least delay of which a few in a row could lapse a lease.
const longPause = Lease / 5

// WatchPauses repeats probe until ctx ends, and reports each round that was long enough to endanger a lease.
// It tells a busy machine from a faulty guard, and so must not depend on the guard.
func WatchPauses(ctx context.Context, probe func(), report func(time.Duration)) {
	for began := time.Now(); ctx.Err() == nil; {
		time.Sleep(25 * time.Millisecond)
		probe()
		now := time.Now()
		if took := now.Sub(began); took > longPause {
			report(took)
		}
		began = now
	}
}
