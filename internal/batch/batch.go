// Package batch lets concurrent calls to a store or a queue share a round trip or a commit.
//
// A call that finds a lane free runs at once on its own goroutine. Calls that find none go out together when one
// returns, so nothing ever waits for a batch to fill. A store on this machine gets one lane, which makes the largest
// batches; a distant one gets more, so that a call does not wait out another's round trip before its own.
package batch

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gqlonce/gqlonce/store"
)

const (
	maxBatchCalls = 512
	maxBatchBytes = 1 << 20

	// A round trip of up to nearTrip is mostly the store's own work and its disk, which a second lane would only add to.
	// Beyond that, each tripPerLane earns one lane.
	nearTrip    = 500 * time.Microsecond
	tripPerLane = 100 * time.Microsecond
	// A group that has waited for stalledAfter gets a lane too, since the batch before it may be stuck on a lock or a dead connection.
	stalledAfter = 20 * time.Millisecond

	// These bound what waits for a stalled store. A claim or a renewal is tiny, and is bounded by the count alone,
	// so that a queue that answers have filled does not turn it away.
	maxQueuedCalls = 16384
	maxQueuedBytes = 16 << 20
	tinyBytes      = 512
)

// ErrFull refuses a call past the queue's bounds.
var ErrFull = fmt.Errorf("%w: too many calls are waiting for the store", store.ErrNotWritten)

// Queue batches calls of type T.
type Queue[T any] struct {
	run      func(context.Context, []T) bool
	maxLanes int

	mu      sync.Mutex    // guards the fields below
	busy    int           // lanes
	trip    time.Duration // about the least that a lone call has lately taken
	waiting []*group[T]
	calls   int
	bytes   int
}

// group is the calls of one batch. The queue's lock guards it until it is taken, and from then on it does not change.
type group[T any] struct {
	seats        []seat[T]
	calls, bytes int // of the seats that are not empty
	taken        bool
	done         chan struct{}
	impatience   *time.Timer
}

// seat holds a waiting call. It is emptied if the caller gives up before the group is taken.
type seat[T any] struct {
	ctx   context.Context
	call  T
	bytes int
}

// New returns a queue that hands batches to run, up to maxLanes at a time.
// run records the results in the calls, reports whether the store answered, and must return soon after its context's deadline.
func New[T any](run func(ctx context.Context, calls []T) (answered bool), maxLanes int) *Queue[T] {
	return &Queue[T]{run: run, maxLanes: maxLanes}
}

// Do returns nil once call has run. After [store.ErrNotWritten] it never will, and the queue no longer holds it.
// After any other error it may still be running, so its results must not be read.
func (q *Queue[T]) Do(ctx context.Context, call T, bytes int) error {
	if ctx.Err() != nil {
		return unsent(ctx)
	}
	q.mu.Lock()
	if q.busy == 0 || q.busy < min(int((q.trip-nearTrip)/tripPerLane), q.maxLanes) {
		q.busy++
		q.mu.Unlock()
		defer q.handOver()
		if began := time.Now(); q.run(ctx, []T{call}) {
			q.measure(time.Since(began))
		}
		return nil
	}
	if q.calls >= maxQueuedCalls || q.bytes >= maxQueuedBytes && bytes > tinyBytes {
		q.mu.Unlock()
		return ErrFull
	}
	g := q.open()
	i := len(g.seats)
	g.seats = append(g.seats, seat[T]{ctx, call, bytes})
	q.count(g, 1, bytes)
	q.mu.Unlock()

	var err error
	select {
	case <-g.done:
	case <-ctx.Done():
		err = ctx.Err()
		if q.withdraw(g, i) {
			return unsent(ctx)
		}
	}
	if g.seats[i].ctx == nil {
		return unsent(ctx)
	}
	return err
}

func unsent(ctx context.Context) error { return fmt.Errorf("%w (%w)", ctx.Err(), store.ErrNotWritten) }

func (q *Queue[T]) count(g *group[T], calls, bytes int) {
	g.calls, g.bytes = g.calls+calls, g.bytes+bytes
	q.calls, q.bytes = q.calls+calls, q.bytes+bytes
}

// withdraw empties a seat, and reports whether it was in time to.
func (q *Queue[T]) withdraw(g *group[T], i int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if g.taken {
		return false
	}
	q.count(g, -1, -g.seats[i].bytes)
	g.seats[i] = seat[T]{}
	if g.calls == 0 {
		g.impatience.Stop()
		q.waiting = slices.DeleteFunc(q.waiting, func(other *group[T]) bool { return other == g })
	}
	return true
}

// open returns the group that takes new calls.
func (q *Queue[T]) open() *group[T] {
	if n := len(q.waiting); n > 0 {
		if g := q.waiting[n-1]; len(g.seats) < maxBatchCalls && g.bytes < maxBatchBytes {
			return g
		}
	}
	g := &group[T]{done: make(chan struct{}), impatience: time.AfterFunc(stalledAfter, q.overtake)}
	q.waiting = append(q.waiting, g)
	return g
}

// measure learns how far away the store is. A busy process makes every call look far, and more lanes would make it
// busier. So only a call that was alone may raise the estimate, and only by a little.
func (q *Queue[T]) measure(took time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch alone := q.busy == 1 && q.calls == 0; {
	case q.trip == 0 || took < q.trip:
		q.trip = took
	case alone:
		q.trip = min(took, q.trip+q.trip/256)
	}
}

// overtake gives the waiting groups another lane, if there may be one.
func (q *Queue[T]) overtake() {
	q.mu.Lock()
	opens := q.busy < q.maxLanes
	if opens {
		q.busy++
	}
	q.mu.Unlock()
	if opens {
		q.handOver()
	}
}

// handOver leaves a lane and the waiting groups to a goroutine that ends with the last of them.
func (q *Queue[T]) handOver() {
	first := q.next()
	if first == nil {
		return
	}
	go func() {
		for g := first; g != nil; g = q.next() {
			q.runGroup(g)
			runtime.Gosched() // In a busy process this lets the next batch grow, and in an idle one it costs nothing.
		}
	}()
}

func (q *Queue[T]) runGroup(g *group[T]) {
	defer close(g.done)
	var (
		calls   = make([]T, 0, len(g.seats))
		latest  time.Time
		endless bool
	)
	for _, s := range g.seats {
		if s.ctx == nil {
			continue
		}
		calls = append(calls, s.call)
		if deadline, ok := s.ctx.Deadline(); !ok {
			endless = true
		} else if deadline.After(latest) {
			latest = deadline
		}
	}
	if len(calls) == 0 {
		return
	}
	// One caller's cancellation or haste must not fail the others, so only the latest deadline carries over.
	ctx := context.Background()
	if !endless {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, latest)
		defer cancel()
	}
	q.run(ctx, calls)
}

// next takes the oldest group, or frees the lane if there is none.
func (q *Queue[T]) next() *group[T] {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.busy--
		return nil
	}
	g := q.waiting[0]
	q.waiting[0], q.waiting = nil, q.waiting[1:]
	q.count(g, -g.calls, -g.bytes)
	g.taken = true
	g.impatience.Stop()
	for i, s := range g.seats {
		if s.ctx != nil && s.ctx.Err() != nil { // Its caller has given up, and has not yet woken to withdraw it.
			g.seats[i] = seat[T]{}
		}
	}
	return g
}
