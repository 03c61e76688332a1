package drill

import (
	"slices"
	"time"

	"github.com/gqlonce/gqlonce/test/drill/internal/app"
)

// target is the part of the system that a fault is on.
type target int

const (
	aServer target = iota // or its links
	theRedis
	theDatabase
	targets // how many there are
)

// faultKind is one way to break the system.
type faultKind struct {
	name string
	// cuts says that it kills, stalls or cuts off an owner. Nothing else may lead to an unknown outcome.
	cuts bool
	on   target
	// share is its number of cards in the deck that faults are dealt from.
	share int
	// loses says that Redis forgets writes that it had confirmed.
	loses bool
	// prepare, if it is set, runs before the bait is placed.
	prepare func(*redisGroup)
	// strike does the harm, for about d where it has a length, and returns when it is over.
	strike func(r *run, s *server, d time.Duration)
	// kills says that the server's work ends at once, and stops that its process is frozen.
	kills, stops bool
	// restarts says that the server is to be started again afterwards.
	restarts bool
	// hold, if it is set, is how long into the fault the bait is held.
	hold time.Duration
}

var (
	kill = &faultKind{name: "kill -9", cuts: true, share: 3, kills: true, restarts: true,
		strike: func(_ *run, s *server, _ time.Duration) { s.kill() }}
	stall = &faultKind{name: "SIGSTOP past the lease", cuts: true, share: 2, stops: true,
		strike: func(_ *run, s *server, d time.Duration) {
			s.stopDuring(func() { time.Sleep(app.Lease*11/10 + d/4) })
		}}
	terminate = &faultKind{name: "SIGTERM", share: 1, restarts: true,
		strike: func(_ *run, s *server, _ time.Duration) { s.terminate() }}
	hangUp = &faultKind{name: "Clients hang up", share: 1,
		strike: func(_ *run, s *server, _ time.Duration) { s.hangUp() }}
	failOver = &faultKind{name: "Redis failed over", cuts: true, on: theRedis, share: 1, prepare: (*redisGroup).awaitConfirming,
		strike: func(r *run, _ *server, _ time.Duration) { r.redis.failOver() }}
	flush = &faultKind{name: "Redis flushed", cuts: true, loses: true, on: theRedis, share: 1,
		strike: func(r *run, _ *server, _ time.Duration) { r.redis.command(r.redis.primary, "flushall") }}

	// paused is not dealt: it is the machine's own slowness, as app.WatchPauses measured it.
	paused = &faultKind{name: "Unplanned pause", cuts: true}
)

// commonFaults are met by every set-up.
var commonFaults = []*faultKind{
	kill, stall, terminate, hangUp,
	{name: "Store requests dropped", cuts: true, share: 1,
		strike: func(_ *run, s *server, d time.Duration) { s.link.requests.blockFor(d, true) }},
	{name: "Store replies dropped", cuts: true, share: 1,
		strike: func(_ *run, s *server, d time.Duration) { s.link.replies.blockFor(d, true) }},
	{name: "Store requests delayed", cuts: true, share: 1,
		strike: func(_ *run, s *server, d time.Duration) { s.link.requests.blockFor(d, false) }},
	{name: "Store replies delayed", cuts: true, share: 1,
		strike: func(_ *run, s *server, d time.Duration) { s.link.replies.blockFor(d, false) }},
	{name: "Redis killed and restarted", cuts: true, on: theRedis, share: 1,
		strike: func(r *run, _ *server, d time.Duration) { r.redis.restart(d) }},
	failOver,
	{name: "Redis out of memory", on: theRedis, share: 1,
		strike: func(r *run, _ *server, d time.Duration) { r.redis.fillFor(d) }},
	{name: "Redis scripts flushed", on: theRedis, share: 1,
		strike: func(r *run, _ *server, _ time.Duration) { r.redis.command(r.redis.primary, "script", "flush") }},
}

// lossFaults make Redis forget. Each loses the claims of its bait at least.
var lossFaults = []*faultKind{
	flush,
	{name: "Redis restarted empty", cuts: true, loses: true, on: theRedis, share: 1,
		strike: func(r *run, _ *server, d time.Duration) { r.redis.restartAfter(r.redis.wipe, d) }},
	// The snapshot is from before the previous loss, so it lacks the record of that loss too.
	{name: "Redis restored from an old snapshot", cuts: true, loses: true, on: theRedis, share: 1,
		strike: func(r *run, _ *server, d time.Duration) { r.redis.restartAfter(r.redis.restoreOlderSnapshot, d) }},
	{name: "Redis restarted without its last writes", cuts: true, loses: true, on: theRedis, share: 1, prepare: (*redisGroup).markTail,
		strike: func(r *run, _ *server, d time.Duration) { r.redis.restartAfter(r.redis.cutTail, d) }},
}

// orderFaults are those that only steps can survive.
var orderFaults = []*faultKind{
	// The dead server's booking arrives after the lease and before its deadline, so a rerun's first search misses it.
	{name: "kill -9, and its bookings arrive late", cuts: true, share: 1, kills: true, restarts: true, hold: app.Lease * 5 / 4,
		strike: kill.strike},
	// The stalled server's booking arrives after its deadline, so a rerun has to book in its place.
	{name: "SIGSTOP until a rerun waits for its transaction", cuts: true, share: 1, stops: true, hold: app.Lease * 2,
		strike: func(r *run, s *server, _ time.Duration) { s.stopDuring(func() { r.database.awaitBlockedBy(s) }) }},
	flush,
	{name: "PostgreSQL killed and restarted", on: theDatabase, share: 1,
		strike: func(r *run, _ *server, d time.Duration) { r.database.restart(d) }},
	// The zero byte ends a statement on the wire, so a setting such as synchronous_commit does not match.
	{name: "Replies to commits lost", share: 1,
		strike: func(r *run, s *server, d time.Duration) { r.database.loseReplies(s, "commit\x00", d) }},
}

// stepFaults add a fault on the journal's own statements, which the control does not send.
var stepFaults = append(slices.Clone(orderFaults), &faultKind{name: "Replies to `step.Once` lost", share: 1,
	strike: func(r *run, s *server, d time.Duration) { r.database.loseReplies(s, app.BookingStep, d) }})
