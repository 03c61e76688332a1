package redisstore

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestLaneGoesOnWorkingUnderLastingOverload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const crossing, patience, arrivals = 250 * time.Millisecond, 2 * time.Second, 3000
		var l lane
		crossed := 0
		for range arrivals {
			go func() {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				if l.enter(ctx) != nil {
					return
				}
				defer l.leave()
				select {
				case <-time.After(crossing):
					crossed++
				case <-ctx.Done():
				}
			}()
			time.Sleep(crossing / 10)
		}
		time.Sleep(2 * patience)
		assert.GreaterOrEqual(t, crossed, arrivals/10, "the link was never wasted")
		assert.False(t, l.busy)
		assert.Empty(t, l.waiting)
	})
}
