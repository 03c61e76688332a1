package drill

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/test/drill/internal/app"
	"github.com/gqlonce/gqlonce/test/drill/internal/ledger"
)

// evidence is all that a run leaves to be checked. Its times are from one machine's clock.
type evidence struct {
	attempts []*attempt       // by id
	gaveUp   map[request]bool // a client ran out of patience
	faults   []fault
	rolling  time.Time              // when the rolling restart began
	states   map[string]guard.State // what the store held at the end, by record id, if the set-up has orders
	// noticed is when a server found a loss itself, and alerted when one reported any loss.
	noticed, alerted []time.Time
}

// attempt is one HTTP call. A time is zero if its step never came.
type attempt struct {
	// What the client knows.
	request
	id, server     int
	idempotencyKey string
	sent, returned time.Time
	reply          reply

	// What the ledger adds.
	received, started, finished time.Time
	reached                     [app.Phases]time.Time
	lastNote                    time.Time
	unfinished                  int // the call itself, and a write left to the background
	starts                      int
	downstreamKey               string
	ending                      app.Ending
	parcels                     []string

	// What PostgreSQL adds.
	rows []int64
}

// sign fills in who is calling.
func (a *attempt) sign(s app.Script) app.Script {
	s.Attempt, s.Scope, s.Key, s.Rerun = a.id, a.scope, a.key, a.rerun()
	return s
}

// text is what the attempt's own work returned.
func (a *attempt) text() string {
	s := a.sign(app.Script{})
	return s.Text(a.ending, a.downstreamKey)
}

// phaseAt returns the last phase that the attempt's work had reached before a time, if it had reached any.
func (a *attempt) phaseAt(t time.Time) (app.Phase, bool) {
	for phase, reached := range slices.Backward(a.reached[:]) {
		if !reached.IsZero() && reached.Before(t) {
			return app.Phase(phase), true
		}
	}
	return 0, false
}

// everyServer is the target of a fault on Redis or PostgreSQL.
const everyServer = -1

// fault is a time of trouble.
type fault struct {
	kind     *faultKind
	server   int
	from, to time.Time
}

func pause(server int, ended time.Time, length time.Duration) fault {
	return fault{paused, server, ended.Add(-length), ended}
}

func (f fault) overlaps(server int, from, to time.Time) bool {
	return (f.server == everyServer || f.server == server) && !f.from.After(to) && !f.to.Before(from)
}

// timeline collects faults as they end.
type timeline struct {
	mu     sync.Mutex
	faults []fault
}

func (tl *timeline) add(f fault) {
	tl.mu.Lock()
	defer tl.mu.Unlock()
	tl.faults = append(tl.faults, f)
}

func (e *evidence) add(n ledger.Note) {
	switch n.Kind {
	case ledger.Paused:
		length, _ := time.ParseDuration(n.Detail)
		e.faults = append(e.faults, pause(n.Server, n.At, length))
		return
	case ledger.LossNoticed:
		e.noticed = append(e.noticed, n.At)
		return
	case ledger.LossAlerted:
		e.alerted = append(e.alerted, n.At)
		return
	}
	a := e.attempts[n.Attempt]
	if n.Kind == ledger.Parcel { // It says nothing of how long the server had the attempt.
		a.parcels = append(a.parcels, n.Detail)
		return
	}
	switch a.lastNote = n.At; n.Kind {
	case ledger.Received:
		a.received = n.At
		a.unfinished++
	case ledger.Started:
		a.started = n.At
		a.starts++
	case ledger.Effect:
		a.downstreamKey = n.Detail
	case ledger.Reached:
		phase, _ := strconv.Atoi(n.Detail)
		a.reached[phase] = n.At
	case ledger.Finished:
		a.finished, a.ending = n.At, app.Ending(n.Detail)
	case ledger.WriteDelayed:
		a.unfinished++
	case ledger.Replied, ledger.WriteEnded:
		a.unfinished--
	}
}

// faultsOn returns the faults that were on the attempt's server, its links or a database while that server had the attempt.
func (e *evidence) faultsOn(a *attempt) (hits []fault) {
	if a.received.IsZero() {
		return nil
	}
	left := a.lastNote
	if a.unfinished > 0 { // It lasted until its process was killed.
		if i := slices.IndexFunc(e.faults, func(f fault) bool {
			return f.kind.kills && f.server == a.server && f.to.After(a.lastNote)
		}); i >= 0 {
			left = e.faults[i].to
		}
	}
	for _, f := range e.faults {
		if f.overlaps(a.server, a.received, left) {
			hits = append(hits, f)
		}
	}
	return hits
}

// cutOff reports whether the attempt's server died, stalled or lost the store while it had the attempt, before a time.
func (e *evidence) cutOff(a *attempt, before time.Time) bool {
	return slices.ContainsFunc(e.faultsOn(a), func(f fault) bool { return f.kind.cuts && f.from.Before(before) })
}

// story tells what happened to one request, in seconds from its first attempt.
func (e *evidence) story(attempts []*attempt) string {
	var b strings.Builder
	at := func(t time.Time) string {
		if t.IsZero() {
			return "never"
		}
		return fmt.Sprintf("%.3f", t.Sub(attempts[0].sent).Seconds())
	}
	fmt.Fprintf(&b, "scope %s, key %d\n", attempts[0].scope, attempts[0].key)
	for _, a := range attempts {
		fmt.Fprintf(&b, "  attempt %d, %s, server %d: sent %s, received %s, started %s, finished %s, last note %s, returned %s with %q\n",
			a.id, a.idempotencyKey, a.server, at(a.sent), at(a.received), at(a.started), at(a.finished), at(a.lastNote), at(a.returned),
			string(a.reply.code)+a.reply.text)
		if len(a.rows)+len(a.parcels) > 0 {
			fmt.Fprintf(&b, "    rows %v, parcels %v\n", a.rows, a.parcels)
		}
		for _, f := range e.faultsOn(a) {
			fmt.Fprintf(&b, "    %s, %s to %s\n", f.kind.name, at(f.from), at(f.to))
		}
	}
	for _, run := range attempts {
		if run.starts > 0 {
			fmt.Fprintf(&b, "  around the start of attempt %d, at %s", run.id, e.moment(run.started))
		}
	}
	return b.String()
}
