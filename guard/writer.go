package guard

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/gqlonce/gqlonce/store"
)

var (
	// errTakenOver means that the record belongs to someone else, so the writer can change nothing.
	errTakenOver = errors.New("the key was taken over")
	errStoreDown = errors.New("the store failed while this answer waited for its turn")
)

// writer makes one attempt's writes, in order: the claim, the renewals of its lease, and a last record.
// It can outlive its request by a whole outage, so it must hold nothing of the request's context.
type writer struct {
	tenure
	guard  *Guard
	id     recordID
	name   string // id as the store takes it
	owner  [8]byte
	flight *flight // nil unless the claim was won
	// unclaimed says that the attempt only reshapes an answer, and writes nothing.
	unclaimed bool
	memory    time.Duration // how far back the store remembered at the claim, or zero if that is not known

	mu        sync.Mutex // guards the fields below, and is held across writes so that they keep their order
	held      []byte     // the record as the store last confirmed it
	last      record     // the newest write, confirmed or not
	value     []byte     // last, encoded
	renewal   *time.Timer
	timeout   time.Time // when renewing stops
	ended     bool
	lost      bool
	storeTime time.Duration
}

// stamp makes r the next write.
func (w *writer) stamp(r record) {
	r.owner, r.writes = w.owner, w.last.writes+1
	w.value = r.encode()
	w.last = r
}

// send replaces the writer's record with the stamped one, whichever of its earlier writes landed or were lost.
func (w *writer) send() error {
	for {
		holds, err := w.guard.records.put(w.name, w.held, w.value, w.last.ttl())
		switch {
		case err != nil:
			return err
		case bytes.Equal(holds, w.value):
			w.held = w.value
			return nil
		case holds != nil:
			// If the store lost our claim, a refused retry may have left a free marker. Nothing ran under that, so we write over it.
			found, err := decodeRecord(holds)
			if vacant := found.phase == phaseFree && found.verdict == nil; err != nil || found.owner != w.owner && !vacant {
				return errTakenOver
			}
		}
		w.held = holds
	}
}

// keepAlive renews the lease until the writer ends or the time-out passes.
func (w *writer) keepAlive(timeout time.Time) {
	if w.unclaimed {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timeout = timeout
	w.renewal = time.AfterFunc(min(w.lease/3-time.Since(w.claimed), time.Until(timeout)), w.renew)
}

// renew extends the lease, or gives it up after the time-out. A late answer can still be settled then.
func (w *writer) renew() {
	w.mu.Lock()
	defer w.mu.Unlock()
	began := time.Now()
	if w.ended {
		return
	}
	if !began.Before(w.timeout) {
		w.stamp(w.unanswered())
		_ = w.send() // If this fails, the lease lapses by itself.
		w.flight.end()
		return
	}
	w.stamp(w.running())
	switch err := w.send(); {
	case errors.Is(err, errTakenOver):
		w.lose(context.Background())
	case err != nil:
		w.renewal.Reset(min(w.lease/20, retryPause, time.Until(w.timeout)))
	default:
		w.renewal.Reset(min(w.lease/3-time.Since(began), time.Until(w.timeout)))
	}
}

func (w *writer) lose(ctx context.Context) {
	if !w.lost {
		w.lost = true
		w.flight.end()
		w.emit(ctx, Event{Outcome: OutcomeLeaseLost})
	}
}

// end writes the last record, or hands it to the backlog, and reports how the work ended.
// It uses ctx for those events only.
func (w *writer) end(ctx context.Context, r record, outcome Event) {
	if w.unclaimed {
		w.emit(ctx, outcome)
		w.guard.leave()
		return
	}
	var err error
	began := time.Now()
	if len(r.sealed) > largeValue { // Large writes go one at a time. The turn comes before mu, so the lease is renewed meanwhile.
		w.guard.records.turn <- struct{}{}
		defer func() { <-w.guard.records.turn }()
		if w.guard.records.largeFailedSince(began) {
			err = errStoreDown
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended = true; w.renewal != nil {
		w.renewal.Stop()
	}
	w.stamp(r)
	sent := time.Now()
	if w.lost {
		err = errTakenOver
	} else if err == nil {
		err = w.send()
	}
	w.storeTime += time.Since(began)

	switch {
	case err == nil:
		w.share()
		w.landed(sent)
		defer w.guard.leave()
	case errors.Is(err, errTakenOver):
		w.lose(ctx)
		defer w.guard.leave()
	default:
		defer w.guard.backlog.add(ctx, w, err)
	}
	if outcome.Outcome != "" {
		w.emit(ctx, outcome)
	}
}

// share shows the last record to the duplicates that wait in this process.
func (w *writer) share() {
	if w.flight != nil {
		w.flight.showOwn(w.entry(), time.Now())
	}
}

// entry is the newest write, as the store would return it.
func (w *writer) entry() store.Entry { return store.Entry{Value: w.value, TTL: w.last.ttl()} }

// landed finishes a last write that was sent at the given time.
func (w *writer) landed(sent time.Time) {
	if w.last.whole() {
		w.guard.answers.add(w.id, w.value, sent.Add(w.last.keep))
	}
	w.flight.end()
}

func (w *writer) emit(ctx context.Context, e Event) {
	e.Operation, e.RecordID, e.StoreTime = w.operation, w.name, w.storeTime
	w.guard.emit(ctx, e)
}
