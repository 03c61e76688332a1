package drill

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/gqlonce/gqlonce/test/drill/internal/app"
)

const (
	// retriedAtLoss is how many of the last attempts are repeated as soon as Redis is back, to race the noticing of the loss.
	retriedAtLoss = 500
	// witnessTime is as long as the store gives its instances to look.
	witnessTime = 1500 * time.Millisecond
)

// plan is one fault to make.
type plan struct {
	kind   *faultKind
	server int // its target or, for a fault on Redis or PostgreSQL, where its bait is
	length time.Duration
	hold   time.Duration // how long into the fault the bait's work goes on
}

// newDeck returns each of a set-up's faults as often as its share says.
func newDeck(setup Setup) (deck []*faultKind) {
	for _, kind := range setup.kinds() {
		deck = append(deck, slices.Repeat([]*faultKind{kind}, kind.share)...)
	}
	return deck
}

// deal draws faults from shuffled decks, so that even a short run has every kind.
func deal(config Config) []plan {
	dice := rand.New(rand.NewPCG(config.Seed, math.MaxUint64))
	deck := newDeck(config.Setup)
	plans := make([]plan, config.Faults)
	for i := range plans {
		if i%len(deck) == 0 {
			dice.Shuffle(len(deck), func(a, b int) { deck[a], deck[b] = deck[b], deck[a] })
		}
		plans[i] = plan{
			kind:   deck[i%len(deck)],
			server: dice.IntN(serverCount),
			length: between(dice, app.Lease/10, app.Lease*3/2),
			hold:   max(between(dice, 50*time.Millisecond, 400*time.Millisecond), deck[i%len(deck)].hold),
		}
	}
	return plans
}

// mixFaults spreads the faults over the keys. Those with different targets overlap.
func (r *run) mixFaults() {
	var (
		faults, calls sync.WaitGroup
		servers       [serverCount]sync.Mutex
		shared        [targets]sync.Mutex
	)
	defer calls.Wait()
	defer faults.Wait()
	awaitKeys := func(n int) { await(r.t, "more keys", func() bool { return r.clients.issued.Load() >= int64(n) }) }
	lead := 0
	if r.Setup.losses { // Only before the first loss do keys run with the date that a client's own clock gave them.
		lead = r.Keys / 10
	}
	for i, p := range deal(r.Config) {
		awaitKeys(lead + i*(r.Keys-lead)/r.Faults)
		// A fault on a shared part takes its bait's server too, until it has begun.
		server := &servers[p.server]
		begun, over := func() {}, server.Unlock
		if p.kind.on != aServer {
			shared[p.kind.on].Lock()
			begun, over = server.Unlock, shared[p.kind.on].Unlock
		}
		if server.Lock(); r.t.Failed() {
			return
		}
		faults.Go(func() {
			defer over()
			r.inflict(p, &calls, begun)
		})
	}
	awaitKeys(r.Keys)
}

// rollingRestart replaces each server in turn, with no other fault. The first drains for longer than the lease,
// while twins watch from the others, so a lease that is not renewed shows.
func (r *run) rollingRestart() {
	var calls sync.WaitGroup
	defer calls.Wait()
	for i, hold := range [serverCount]time.Duration{app.Lease * 5 / 4, app.Lease / 4, app.Lease / 4} {
		r.inflict(plan{kind: terminate, server: i, hold: hold}, &calls, func() {})
	}
}

// inflict makes one fault. It calls begun once the bait's server is free for another, or if it fails before that.
func (r *run) inflict(p plan, calls *sync.WaitGroup, begun func()) {
	s, release := r.servers[p.server], make(chan struct{})
	// A loss is noticed only by a server that knew of the lost writes, so the bait's is spared until it has had time to look.
	witnessed := r.Setup.losses && p.kind.loses
	if witnessed {
		defer begun()
		begun = func() {}
		r.redis.takeSnapshot()
	}
	letGo := sync.OnceFunc(func() {
		close(release)
		begun()
	})
	defer letGo()
	if p.kind.prepare != nil {
		p.kind.prepare(r.redis)
	}
	r.clients.bait(s, release, calls)

	f := fault{kind: p.kind, server: p.server, from: time.Now()}
	if p.kind.on != aServer {
		f.server = everyServer
	}
	held := time.After(p.hold)
	if !p.kind.kills { // However slow the machine, the bait must not finish first.
		time.AfterFunc(p.hold, letGo)
	}
	p.kind.strike(r, s, p.length)
	f.to = time.Now()
	r.timeline.add(f)
	if p.kind.restarts {
		s.start()
	}
	if witnessed {
		calls.Go(func() { r.clients.retryLast(retriedAtLoss) })
		time.Sleep(witnessTime)
	}
	<-held
}
