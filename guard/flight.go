package guard

import (
	"sync"
	"time"

	"github.com/gqlonce/gqlonce/store"
)

// maxDuplicates bounds the calls that wait on one key in one process. More are refused as in progress.
const maxDuplicates = 10_000

// flights lets the duplicates in one process share their store calls and their wait.
type flights struct {
	mu   sync.Mutex // guards byID and the fields of every flight
	byID map[recordID]*flight
}

// flight is one leader's turn at a key.
type flight struct {
	all       *flights
	id        recordID
	followers int
	seen      *sighting
	own       store.Entry // the leader's newest write. It becomes seen when a follower asks, since most flights have none.
	ownAt     time.Time
	err       error
	changed   chan struct{} // made when a follower first needs it
	over      bool
}

// join returns the key's flight and whether the caller leads it, or nil if it has too many followers.
func (all *flights) join(id recordID) (f *flight, leads bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	switch f = all.byID[id]; {
	case f == nil:
		f = &flight{all: all, id: id}
		all.byID[id] = f
		return f, true
	case f.followers >= maxDuplicates:
		return nil, false
	}
	f.followers++
	return f, false
}

func (f *flight) leave() {
	f.all.mu.Lock()
	defer f.all.mu.Unlock()
	f.followers--
}

// latest returns what the leader last saw, and a channel that closes on news. It is nil once the flight is over.
func (f *flight) latest() (*sighting, <-chan struct{}, error) {
	f.all.mu.Lock()
	defer f.all.mu.Unlock()
	if f.changed == nil && !f.over {
		f.changed = make(chan struct{})
	}
	if f.seen == nil && f.own.Value != nil {
		f.seen = must(sightEntry(f.own, f.ownAt))
	}
	return f.seen, f.changed, f.err
}

// show publishes a record or a store error. A poll that finds the same work still running wakes nobody.
func (f *flight) show(s *sighting, err error) {
	f.all.mu.Lock()
	defer f.all.mu.Unlock()
	same := s != nil && f.seen != nil && s.owner == f.seen.owner && s.state() == Running && f.seen.state() == Running
	if f.seen, f.err = s, err; !same {
		f.wake()
	}
}

// showOwn publishes what the leader wrote at the given time.
func (f *flight) showOwn(written store.Entry, at time.Time) {
	f.all.mu.Lock()
	defer f.all.mu.Unlock()
	f.seen, f.own, f.ownAt = nil, written, at
	f.wake()
}

// end frees the key for another leader. It may be called twice, or on nil.
func (f *flight) end() {
	if f == nil {
		return
	}
	f.all.mu.Lock()
	defer f.all.mu.Unlock()
	if !f.over {
		f.over = true
		delete(f.all.byID, f.id)
		f.wake()
	}
}

func (f *flight) wake() {
	if f.changed != nil {
		close(f.changed)
		f.changed = nil
	}
}
