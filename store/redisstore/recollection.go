package redisstore

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gqlonce/gqlonce/store"
)

// This file decides whether a server has lost data. Each primary keeps three keys, named after its anchor:
//
//	ANCHOR           the facts, which change only with a loss
//	ANCHOR:count     a counter that every script which writes increments
//	ANCHOR:INSTANCE  the count at this instance's last write or look
//
// Every writing script returns them. Facts of another epoch, or a number below one that was confirmed, mean a loss.
// The instance has a key of its own because other instances' writes could lift the counter again before it looked.

const (
	// ownLife is how long the instance's key outlives its last write. It is relied on for an hour less.
	ownLife = 24 * time.Hour
	// beatEvery is how often an instance looks at an idle primary. It may be the only one that knows
	// of the last writes, so it must find their loss before a retry reaches another instance.
	beatEvery = 500 * time.Millisecond
	// calmTime is how long claims wait after a restart or a failover, so that the other instances have all looked.
	calmTime = 3 * beatEvery
)

// facts are what all instances share, in Unix milliseconds. Each time only ever rises, so two sets merge by their maximum.
type facts struct {
	epoch                 string // random for each time that the key is made; empty if it is absent
	since, lost, accepted int64
}

func parseFacts(text []byte) (f facts, err error) {
	if text != nil {
		if _, err = fmt.Sscan(string(text), &f.epoch, &f.since, &f.lost, &f.accepted); err != nil {
			err = fmt.Errorf("the key that says how far back the server remembers is damaged: %w", err)
		}
	}
	return f, err
}

func (f facts) encode() []byte { return fmt.Append(nil, f.epoch, " ", f.since, f.lost, f.accepted) }

func (f facts) merged(other facts) facts {
	return facts{f.epoch, max(f.since, other.since), max(f.lost, other.lost), max(f.accepted, other.accepted)}
}

// glimpse is what one reply shows of a primary's keys.
type glimpse struct {
	facts      []byte
	counted    bool // count and own were read too
	count, own int64
	written    int64 // the count that this script wrote, or zero
	process    process
}

// knowledge is what the instance has confirmed of one anchor.
type knowledge struct {
	anchor     string
	generation int // rises with each loss, so that a reply from before it teaches nothing
	epoch      string
	count      int64 // at the instance's last write
	lost       int64 // the last loss that was known then
	runID      string

	text        string // the facts as last seen, and parsed
	found       facts
	wrote, seen time.Time
	calmAt      time.Time
	settled     bool // the server's facts are as complete as ours, and the last reply showed them
}

// own is the least that the instance's key must hold.
func (k *knowledge) own() int64 {
	if time.Since(k.wrote) > ownLife-time.Hour {
		return 0
	}
	return k.count
}

// recollection is all that the instance knows of how far back the servers remember.
type recollection struct {
	instance string
	onWrite  func()
	// awayAtStart says that the server did not answer when the store was opened.
	awayAtStart atomic.Bool

	mu    sync.Mutex // guards the fields below
	facts facts
	known map[string]knowledge
	// The server's clock showed serverTime at some moment from asked to answered.
	serverTime, asked, answered time.Time
}

func newRecollection(onWrite func()) *recollection {
	now := time.Now()
	return &recollection{instance: rand.Text()[:13], onWrite: onWrite, known: map[string]knowledge{}, serverTime: now, asked: now, answered: now}
}

func (r *recollection) setClock(serverTime, asked time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.serverTime, r.asked, r.answered = serverTime, asked, time.Now()
}

// latest is the latest that the server's time can be. Memory starts at this and ends at the earliest, so it is never overstated.
func (r *recollection) latest() int64 { return r.serverTime.Add(time.Since(r.asked)).UnixMilli() }

func (r *recollection) knowledge(anchor string) knowledge {
	r.mu.Lock()
	defer r.mu.Unlock()
	k := r.known[anchor]
	k.anchor = anchor
	return k
}

// observe compares a glimpse with what was known before its command was sent, and reports whether it shows a new loss.
func (r *recollection) observe(before *knowledge, g *glimpse) (lost bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	k, now := r.known[before.anchor], time.Now()
	defer func() { r.known[before.anchor] = k }()
	if k.settled = false; string(g.facts) != k.text {
		if k.found, err = parseFacts(g.facts); err != nil {
			k.text, k.found = "", facts{}
			return false, err
		}
		k.text = string(g.facts)
	}
	since := r.facts.since
	r.facts = r.facts.merged(k.found)

	current := before.generation == k.generation
	if before.epoch != "" && k.found.epoch != before.epoch || g.counted && (g.count < before.count || g.own < before.own()) {
		// A loss that has been recorded since our last look explains this one.
		if lost = r.facts.lost == before.lost; lost {
			// A key is dated to the second, so memory must begin in a later second than it did before.
			r.facts.lost, r.facts.since = max(r.latest(), before.lost+1), max(r.facts.since, r.latest(), since/1000*1000+1000)
		}
		if current {
			k.generation, k.count = k.generation+1, 0
		}
	}
	if current {
		k.epoch, k.lost, k.seen = k.found.epoch, r.facts.lost, now
		if g.written > 0 {
			k.count, k.wrote = max(k.count, g.written), now
			r.onWrite()
		}
	}
	if r.followsRestart(&k, g.process) {
		k.calmAt = now.Add(calmTime)
	}
	k.runID = cmp.Or(g.process.id, k.runID)
	k.settled = k.found.epoch != "" && k.found == k.found.merged(r.facts)
	return lost, nil
}

// followsRestart reports whether the server has just restarted or failed over. An instance that has not met it before
// cannot compare ids. It goes by whether it had to wait for the server, or the server is new and its records are not.
func (r *recollection) followsRestart(k *knowledge, p process) bool {
	if p.id == "" || k.runID != "" {
		return p.id != "" && p.id != k.runID
	}
	young := r.serverTime.Sub(p.began) < calmTime+time.Second
	return k.found.epoch != "" && (r.awayAtStart.Load() || young && k.found.since < p.began.UnixMilli())
}

// update changes what is known of an anchor.
func (r *recollection) update(anchor string, change func(*knowledge)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	k := r.known[anchor]
	change(&k)
	r.known[anchor] = k
}

// completed returns a server's facts with all that the instance knows. The first facts of a store start its memory.
func (r *recollection) completed(found facts) facts {
	r.mu.Lock()
	defer r.mu.Unlock()
	if found = found.merged(r.facts); found.epoch == "" {
		found.epoch = rand.Text()
	}
	if found.since == 0 {
		found.since = r.latest()
	}
	return found
}

func (r *recollection) accept() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.facts.accepted = r.facts.lost
}

// memory has a zero Since until the instance has seen some facts.
func (r *recollection) memory() store.Memory {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := store.Memory{Now: r.serverTime.Add(time.Since(r.answered)).Round(0)}
	if r.facts.since > 0 {
		m.Since = time.UnixMilli(r.facts.since)
	}
	if r.facts.lost > 0 {
		m.Lost, m.Accepted = time.UnixMilli(r.facts.lost), r.facts.accepted >= r.facts.lost
	}
	return m
}
