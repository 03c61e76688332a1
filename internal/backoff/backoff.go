// Package backoff spaces out the tries of something that fails.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// Delay is first after one failure, and doubles with each further one, up to most. It is zero before any failure.
func Delay(failures int, first, most time.Duration) time.Duration {
	if failures < 1 {
		return 0
	}
	for ; failures > 1 && first < most; failures-- {
		first *= 2
	}
	return min(first, most)
}

// Jitter returns a random time from half of d to one and a half times d, so that callers that failed together part ways.
func Jitter(d time.Duration) time.Duration { return d/2 + rand.N(d+1) }

// Sleep reports whether d passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
