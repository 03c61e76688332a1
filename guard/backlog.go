package guard

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/gqlonce/gqlonce/internal/backoff"
)

const (
	// While this many writes wait for the store, new claims are refused. Work that is running is never turned away.
	maxBacklogWrites = 10_000
	// Above this, a write that waits loses its answer, unless that is tiny. The writers take up to 16 MiB more,
	// and the garbage collector lets a heap double, which gives the 128 MiB that docs/settings.md states.
	maxBacklogBytes = 32 << 20
	tinyAnswer      = 512

	smallSenders = 64
	// maxRejections is how often a large write may fail on a store that answers, before its answer is given up.
	maxRejections = 3
)

var (
	errBacklog     = errors.New("too many writes are waiting for the store")
	errNoRoom      = errors.New("too many answers are waiting for the store")
	errUnsendable  = errors.New("the store answers, but does not take a value this large in time")
	errNeverLanded = errors.New("the store did not return before the claim expired")
)

// backlog retries the last writes that the store did not take. A few goroutines serve all of them.
type backlog struct {
	life    context.Context
	abandon context.CancelFunc

	mu            sync.Mutex // guards the fields below, and the lanes'
	writes, bytes int
	small, large  lane // apart, so that small writes do not wait behind large ones
}

type lane struct {
	waiting []*delayed
	senders int
}

// delayed is a writer that has ended. From here on only the backlog touches it.
type delayed struct {
	*writer
	bytes      int
	giveUp     time.Time
	rejections int
}

func (b *backlog) full() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.writes >= maxBacklogWrites
}

// add takes over a writer whose stamped write has failed. It uses ctx for events only.
func (b *backlog) add(ctx context.Context, w *writer, cause error) {
	w.emit(ctx, Event{Outcome: OutcomeWriteDelayed, Err: cause})
	w.earlier = nil // It is no longer needed, and may hold a large failure that the byte limit does not count.
	d := &delayed{writer: w, giveUp: time.Now().Add(max(w.retention, keepUnknown))}
	b.mu.Lock()
	fits := len(w.last.sealed) <= tinyAnswer || b.bytes+len(w.value) <= maxBacklogBytes
	if fits {
		d.bytes = len(w.value)
	}
	b.writes, b.bytes = b.writes+1, b.bytes+d.bytes
	b.mu.Unlock()
	if !fits {
		d.dropAnswer(ctx, errNoRoom)
	}

	// Duplicates in this process get an answer from the flight for as long as the store lacks it.
	if w.share(); !w.last.whole() {
		w.flight.end()
	}
	b.queue(d)
}

// dropAnswer keeps the fact that the work ran, so a retry gets RESULT_UNAVAILABLE and not a second run.
func (d *delayed) dropAnswer(ctx context.Context, cause error) {
	r := d.last
	r.sealed = nil
	d.stamp(r)
	d.emit(ctx, Event{Outcome: OutcomeAnswerDropped, Err: cause})
}

func (b *backlog) queue(d *delayed) {
	l, most := &b.small, smallSenders
	if len(d.last.sealed) > largeValue {
		l, most = &b.large, 1
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if l.waiting = append(l.waiting, d); l.senders < most {
		l.senders++
		go b.drain(l)
	}
}

// next returns the write that has waited longest, or nil if the sender should end.
func (b *backlog) next(l *lane) *delayed {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(l.waiting) == 0 {
		l.senders--
		return nil
	}
	d := l.waiting[0]
	l.waiting[0], l.waiting = nil, l.waiting[1:]
	return d
}

// drain sends one write after another, and pauses for longer each time that one fails.
func (b *backlog) drain(l *lane) {
	failures := 1
	for d := b.next(l); d != nil; d = b.next(l) {
		err := ErrShuttingDown
		if backoff.Sleep(b.life, backoff.Jitter(backoff.Delay(failures, 15*time.Millisecond, retryPause*2/3))) {
			err = d.try()
		}
		if err == nil || errors.Is(err, errTakenOver) || errors.Is(err, ErrShuttingDown) || errors.Is(err, errNeverLanded) {
			b.finish(d, err)
			failures = 0
		} else {
			b.queue(d)
			failures++
		}
	}
}

func (d *delayed) try() error {
	records := &d.guard.records
	if len(d.last.sealed) > largeValue {
		// A small read shows quickly whether the store is back, and keeps an outage from counting as a rejection.
		if _, err := records.read(""); err != nil {
			return d.unlessExpired(err)
		}
		records.turn <- struct{}{}
		defer func() { <-records.turn }()
		d.rejections++
	}
	sent := time.Now()
	err := d.send()
	switch {
	case err == nil:
		d.landed(sent)
		return nil
	case errors.Is(err, errTakenOver):
		return err
	case d.rejections >= maxRejections && len(d.last.sealed) > 0:
		d.dropAnswer(context.Background(), errors.Join(errUnsendable, err))
		d.share()
	}
	return d.unlessExpired(err)
}

func (d *delayed) unlessExpired(err error) error {
	if time.Now().After(d.giveUp) {
		return errors.Join(errNeverLanded, err)
	}
	return err
}

func (b *backlog) finish(d *delayed, err error) {
	defer d.guard.leave()
	b.mu.Lock()
	b.writes, b.bytes = b.writes-1, b.bytes-d.bytes
	b.mu.Unlock()
	// A write with no flight was taking back a claim that may not have landed. If another has the key, nothing is left to undo.
	if err == nil || errors.Is(err, errTakenOver) && d.flight == nil {
		d.emit(context.Background(), Event{Outcome: OutcomeWriteLanded})
		return
	}
	d.flight.end()
	d.emit(context.Background(), Event{Outcome: OutcomeWriteDropped, Err: err})
}
