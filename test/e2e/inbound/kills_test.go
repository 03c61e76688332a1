package inbound_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
)

func TestKillsNeitherLoseNorDoubleAnEvent(t *testing.T) {
	events := size(10_000)
	r := newRig(t, testserver.Postgres(t))
	token, steady, doomed := r.tenant("acme"), r.gateway(), r.gateway()
	urls := []string{steady.URL, doomed.URL, steady.URL}
	r.query(steady, token, replyToYes)
	r.worker()
	worker := r.worker()

	// Most copies of an event race each other. One in four comes at some other time.
	random := rand.New(rand.NewPCG(1, 2))
	var deliveries []int
	want := map[string]int{}
	for id := range events {
		want[strconv.Itoa(id)] = 1
		for range 1 + random.IntN(5) {
			deliveries = append(deliveries, id)
		}
	}
	for range len(deliveries) / 8 {
		i, j := random.IntN(len(deliveries)), random.IntN(len(deliveries))
		deliveries[i], deliveries[j] = deliveries[j], deliveries[i]
	}

	// One delivery in three is a batch, so an event comes alone, and with different neighbours.
	var batches [][]sms
	var batched int
	for rest := deliveries; len(rest) > 0; {
		n := 1
		if random.IntN(3) == 0 {
			n = min(2+random.IntN(9), len(rest))
			batched++
		}
		var batch []sms
		for _, id := range rest[:n] {
			text := "hello"
			if id%10 == 0 {
				text = "YES"
			}
			batch = append(batch, sms{id, text})
		}
		batches, rest = append(batches, batch), rest[n:]
	}

	// Each kill comes after a stage of deliveries. Until it has come, the senders get no more than half a stage further.
	kills := []struct {
		name    string
		kill    func()
		restart func()
	}{
		{"gateway", func() { doomed.Kill() }, doomed.Restart},
		{"worker", worker.Kill, func() { r.worker() }},
		{"broker", func() { r.broker.Kill() }, r.broker.Restart},
	}
	stage := len(batches)/(len(kills)+1) + 1
	killed := make([]chan struct{}, len(kills))
	for i := range killed {
		killed[i] = make(chan struct{})
	}
	var acknowledged, failures atomic.Int64
	started := time.Now()
	wait := r.sendAll(len(batches), func(ctx context.Context, i int) {
		if before := (i+stage/2)/stage - 2; before >= 0 {
			select {
			case <-killed[before]:
			case <-ctx.Done():
			}
		}
		failures.Add(int64(insist(ctx, urls[i%2:][:2], "acme", batches[i]...)))
		acknowledged.Add(1)
	})
	for i, k := range kills {
		r.await("the time to kill the "+k.name, func() bool { return acknowledged.Load() >= int64((i+1)*stage) })
		k.kill()
		t.Logf("killed the %s after %d deliveries and %d rows", k.name, acknowledged.Load(), r.count("inbox"))
		close(killed[i])
		k.restart()
	}
	wait()
	r.await("the queues to empty", func() bool { return r.queued() == 0 && r.count("inbox") >= events })
	t.Logf("%d copies of %d events in %d deliveries, %d of them batches, and %d more that failed, became %d rows, %d debits and %d replies in %v",
		len(deliveries), events, len(batches), batched, failures.Load(), r.count("inbox"), r.count("debits"), r.count("sandbox_sms"), time.Since(started).Round(time.Second))

	got := map[string]int{}
	for _, message := range r.export("inbox", "acme") {
		got[message.EventID]++
	}
	require.Equal(t, want, got)
	require.Equal(t, events, r.count("debits"))
	require.Equal(t, events/10, r.count("sandbox_sms"))
	require.JSONEq(t, fmt.Sprintf(`{"data": {"wallet": {"balance": "%d.00", "debitCount": %d}}}`, 20-events/100, events),
		r.query(steady, token, `{ wallet { balance debitCount } }`))
	require.Empty(t, r.run("dead-letters list"))
	require.Positive(t, failures.Load(), "the kills must have reached the senders")
}
