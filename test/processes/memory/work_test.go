// Package memory_test shows that an outage or a flood of large answers neither exhausts an instance nor wedges it.
package memory_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/gqlonce/gqlonce/test/processes/rig"
)

// heldWork is a number of jobs with large answers, which the processor holds until they are let go.
type heldWork struct {
	count, size int

	arrived, letGo chan struct{}
	ended          chan error
}

func newHeldWork(count, size int) *heldWork {
	return &heldWork{count, size, make(chan struct{}, count), make(chan struct{}, count), make(chan error, count)}
}

func (w *heldWork) job(i int) string { return fmt.Sprintf("%d-%d", w.size, i) }

// answer is noise, which no compression shrinks, and the same each time that it is made for a job.
func (w *heldWork) answer(job string) []byte {
	noise := make([]byte, w.size)
	_, _ = rand.NewChaCha8(sha256.Sum256([]byte(job))).Read(noise) // It never fails.
	return noise
}

// processorFor holds the given work, and answers any other job at once.
func processorFor(t *testing.T, held ...*heldWork) *rig.Processor {
	byJob := map[string]*heldWork{}
	for _, w := range held {
		for i := range w.count {
			byJob[w.job(i)] = w
		}
	}
	return rig.NewProcessor(t, func(ctx context.Context, job string) ([]byte, error) {
		w := byJob[job]
		if w == nil {
			return []byte("paid"), nil
		}
		w.arrived <- struct{}{}
		select {
		case <-w.letGo:
			return w.answer(job), nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	})
}

// start returns once every job has claimed its key and is running.
func (w *heldWork) start(t *testing.T, instance *rig.Instance) {
	t.Helper()
	for i := range w.count {
		go func() { w.ended <- w.check(w.job(i), instance.Send(t.Context(), rig.Route("hold", w.job(i)))) }()
		select {
		case <-w.arrived:
		case err := <-w.ended:
			t.Fatalf("a job ended before it was let go: %v", err)
		}
	}
}

// finish lets the jobs go, so many at a time, and checks that each first caller gets its whole answer.
func (w *heldWork) finish(atOnce int) error {
	return each(w.count, atOnce, func(int) error {
		w.letGo <- struct{}{}
		return <-w.ended
	})
}

func (w *heldWork) check(job string, reply rig.Reply) error {
	if reply.Body != string(w.answer(job)) {
		return unexpected(job, reply)
	}
	return nil
}

func unexpected(job string, reply rig.Reply) error {
	return errors.Join(fmt.Errorf("job %s got status %d, code %q and %d bytes", job, reply.Status, reply.Code, len(reply.Body)), reply.Err)
}

// each calls f with the numbers below count, so many at a time, until one call fails.
func each(count, atOnce int, f func(i int) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(atOnce)
	for i := 0; i < count && failed.Err() == nil; i++ {
		group.Go(func() error { return f(i) })
	}
	return group.Wait()
}

// drain returns once the instance has no write left to make.
func drain(t *testing.T, instance *rig.Instance) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	reply := instance.Send(ctx, rig.Request{Path: "/drain", Header: http.Header{}})
	require.NoError(t, reply.Err)
	require.Equal(t, http.StatusOK, reply.Status)
}
