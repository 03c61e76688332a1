package guard

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/gqlonce/gqlonce/store"
)

const (
	// storeTimeout bounds each store call, and so how long an outage takes to report.
	storeTimeout = 2 * time.Second
	// retryPause is the longest pause between tries of a failed write.
	retryPause = 500 * time.Millisecond
	// largeValue is the size above which a write takes its turn, and gets a second for each slowestLink bytes.
	largeValue  = 64 << 10
	slowestLink = 512 << 10
)

// access makes every call to the store. It gives each a deadline, and remembers when one last failed.
type access struct {
	store               store.Store
	failed, largeFailed atomic.Pointer[time.Time]
	deadline            atomic.Pointer[sharedDeadline]
	// turn is held by the one large write in flight. Sent together, large writes would share the link until
	// all had missed their deadlines, and small calls would miss theirs behind them.
	turn chan struct{}
}

func sight(value []byte) (*sighting, error) {
	r, err := decodeRecord(value)
	return &sighting{record: r, value: value}, err
}

func sightEntry(entry store.Entry, asked time.Time) (*sighting, error) {
	s, err := sight(entry.Value)
	s.left, s.at = entry.TTL, asked
	return s, err
}

// read returns the record with its TTL, or nil if there is none.
func (a *access) read(id string) (*sighting, error) {
	asked := time.Now()
	entry, err := a.store.Get(a.context(), id)
	a.note(err)
	if err != nil || entry.Value == nil {
		return nil, err
	}
	return sightEntry(entry, asked)
}

// put writes value over old, or where there is nothing if old is nil, and returns what the store then holds.
func (a *access) put(id string, old, value []byte, ttl time.Duration) (holds []byte, err error) {
	ctx := a.context()
	if size := len(old) + len(value); size > largeValue {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.Background(), storeTimeout+time.Duration(size)*time.Second/slowestLink)
		defer func() {
			if cancel(); err != nil {
				a.largeFailed.Store(new(time.Now()))
			}
		}()
	}
	if old == nil {
		holds, err = a.store.Create(ctx, id, value, ttl)
	} else {
		holds, err = a.store.Swap(ctx, id, old, value, ttl)
	}
	a.note(err)
	return holds, err
}

func (a *access) note(err error) {
	if err != nil {
		a.failed.Store(new(time.Now()))
	}
}

func (a *access) largeFailedSince(t time.Time) bool {
	failed := a.largeFailed.Load()
	return failed != nil && failed.After(t)
}

// recovering reports whether the store has been back for too short a time for every owner to have written again.
func (a *access) recovering() bool {
	failed := a.failed.Load()
	return failed != nil && time.Since(*failed) < storeTimeout+2*retryPause
}

// context is clean of the request's values: a transaction in them must not capture a record.
// Calls that start close together share one, which saves each a timer.
func (a *access) context() context.Context {
	if shared := a.deadline.Load(); shared != nil && time.Since(shared.made) < storeTimeout/40 {
		return shared.ctx
	}
	shared := &sharedDeadline{made: time.Now()}
	shared.ctx, shared.cancel = context.WithTimeout(context.Background(), storeTimeout)
	a.deadline.Store(shared)
	return shared.ctx
}

type sharedDeadline struct {
	ctx    context.Context
	cancel context.CancelFunc // never called: the context ends by itself
	made   time.Time
}
