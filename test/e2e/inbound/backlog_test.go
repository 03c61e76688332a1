package inbound_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOneTenantsBacklogDoesNotHoldUpAnother(t *testing.T) {
	// The margin is for what the worker handles before the other tenant's events come.
	const margin, probes = 2000, 5
	backlog := size(20_000) + margin
	r := newRig(t, "")
	r.tenant("busy")
	r.tenant("quiet")
	urls := []string{r.gateway().URL}
	r.sendAll(backlog, func(ctx context.Context, id int) { insist(ctx, urls, "busy", sms{id, "hello"}) })()

	started := time.Now()
	r.worker()
	r.await("the worker to start on the backlog", func() bool { return r.count("inbox") > 0 })
	var behind []int
	for id := range probes { // The first also has to make its tenant's queue.
		row := fmt.Sprintf("inbox WHERE source = 'quiet' AND event_id = '%d'", id)
		sent := time.Now()
		answered := r.sendAll(1, func(ctx context.Context, _ int) { insist(ctx, urls, "quiet", sms{id, "hello"}) })
		r.await("the quiet tenant's row", func() bool { return r.count(row) == 1 })
		took := time.Since(sent)
		answered()
		behind = append(behind, backlog-r.count("inbox WHERE source = 'busy' AND id < (SELECT id FROM "+row+")"))
		t.Logf("event %d: in the inbox after %v, answered by %v, ahead of %d of the busy tenant's",
			id, took.Round(time.Millisecond), time.Since(sent).Round(time.Millisecond), behind[id])
	}
	require.Greater(t, behind[0], backlog/2)
	require.Positive(t, behind[probes-1])

	r.await("the backlog to be handled", func() bool { return r.count("debits") >= backlog+probes })
	t.Logf("the worker handled %d events in %v", backlog+probes, time.Since(started).Round(time.Second))
	require.Len(t, r.export("inbox", "busy"), backlog)
	require.Len(t, r.export("inbox", "quiet"), probes)
}
