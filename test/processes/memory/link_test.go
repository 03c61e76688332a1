package memory_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/test/processes/app"
	"github.com/gqlonce/gqlonce/test/processes/rig"
)

func TestLargeAnswersCrossASlowLinkWhileSmallCallsGoOn(t *testing.T) {
	link := testserver.NewProxy(t, rig.Redis(t).Addr)
	link.Throttle(100_000_000 / 8)
	large := newHeldWork(60, 3_000_000)
	processor := processorFor(t, large)
	binary, config := rig.BuildApp(t, rig.Today), app.Config{Store: "redis://" + link.Addr, Processor: processor.URL}
	writer, reader := rig.StartApp(t, binary, config), rig.StartApp(t, binary, config)

	large.start(t, writer)
	besideSmallCalls(t, writer, "writing", func() error { return large.finish(large.count) })
	drain(t, writer)
	besideSmallCalls(t, reader, "reading", func() error {
		return each(large.count, large.count, func(i int) error {
			return large.check(large.job(i), reader.Retry(t.Context(), rig.Route("hold", large.job(i))))
		})
	})
	for i := range large.count {
		require.Len(t, processor.Runs(large.job(i)), 1)
	}
}

// besideSmallCalls sends new keys for as long as work runs. Each must succeed at its first attempt.
func besideSmallCalls(t *testing.T, instance *rig.Instance, name string, work func() error) {
	t.Helper()
	working, ended := context.WithCancel(t.Context())
	var worker errgroup.Group
	worker.Go(func() error {
		defer ended()
		return work()
	})
	var calls int
	var failures []error
	for pace := time.Tick(20 * time.Millisecond); working.Err() == nil; <-pace {
		calls++
		job := fmt.Sprint(name, calls)
		if reply := instance.Send(t.Context(), rig.Route("hold", job)); reply.Body != "paid" {
			failures = append(failures, unexpected(job, reply))
		}
	}
	t.Logf("while %s, %d of %d small calls failed", name, len(failures), calls)
	assert.Empty(t, failures)
	require.NoError(t, worker.Wait())
}
