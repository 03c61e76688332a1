package drill

import (
	"fmt"
	"slices"
	"time"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/test/drill/internal/app"
)

// Report is what one run did and found.
type Report struct {
	Config Config
	Took   time.Duration

	Keys, Attempts, Faults int
	// Starts counts runs of the work, and Replays the attempts that got another's result.
	Starts, Replays int
	Refusals        map[guard.Code]int
	// UnknownKeys were told OUTCOME_UNKNOWN at least once. Reruns counts RERUN keys that sent their effect again.
	UnknownKeys, Reruns int
	Orders              OrderCounts
	Losses              LossCounts

	// Violations counts keys, or reports and losses, and Stories tells of the first few of each kind.
	Violations map[Violation]int
	Stories    []string
	// Hits is by the name of the fault.
	Hits map[string]*Hits
}

// OrderCounts are the effects of orders, and how often each hard case for a step came about.
type OrderCounts struct {
	Rows, Charges, Parcels int
	// Records counts the keys in the store at the end.
	Records int
	// LostCommits counts attempts whose row was committed though they were told of an error.
	LostCommits int
	// Overtaken counts attempts that were inside their transaction when another of the same key started.
	Overtaken int
	// Orphans counts attempts that booked a parcel and never finished, and Unbooked those that began to and booked none.
	Orphans, Unbooked int
}

func (c *OrderCounts) add(h *history) {
	e := h.effects()
	slices.Sort(e.charges)
	c.Rows, c.Charges, c.Parcels = c.Rows+len(e.rows), c.Charges+len(slices.Compact(e.charges)), c.Parcels+len(e.parcels)
	for _, a := range h.runs {
		if len(a.rows) > 0 && a.ending == app.Failed && a.downstreamKey == "" {
			c.LostCommits++
		}
		if slices.ContainsFunc(h.runs, func(other *attempt) bool {
			phase, working := a.phaseAt(other.started)
			return working && phase == app.InTransaction && a.finished.After(other.started)
		}) {
			c.Overtaken++
		}
		if len(a.parcels) > 0 && a.finished.IsZero() {
			c.Orphans++
		}
		if len(a.parcels) == 0 && !a.reached[app.Booking].IsZero() {
			c.Unbooked++
		}
	}
}

// Hits counts the faults of one kind, and the attempts that they met.
type Hits struct {
	Faults int
	// Outside counts attempts that were not at work when the fault began: arriving, claiming, waiting or replaying.
	Outside int
	// Working counts the others, by their phase at that moment.
	Working [app.Phases]int
}

func newReport(config Config, e *evidence, took time.Duration) *Report {
	r := &Report{
		Config: config, Took: took, Attempts: len(e.attempts),
		Refusals: map[guard.Code]int{}, Violations: map[Violation]int{}, Hits: map[string]*Hits{},
	}
	for _, f := range e.faults {
		if !e.echoes(f) {
			r.hits(f).Faults++
		}
		if f.kind != paused {
			r.Faults++
		}
	}
	r.Orders.Records = len(e.states)
	for _, a := range e.attempts {
		r.countAttempt(e, a)
	}
	for _, h := range e.histories() {
		r.countKey(h)
	}
	r.Losses.Losses = len(e.losses())
	for _, check := range config.Setup.storeChecks() {
		for _, moment := range check.find(e) {
			r.countViolation(check.violation, func() string { return moment })
		}
	}
	return r
}

// echoes reports whether f is a pause that only measured a planned fault.
func (e *evidence) echoes(f fault) bool {
	return f.kind == paused && slices.ContainsFunc(e.faults, func(planned fault) bool {
		return (planned.kind.stops || planned.kind.on == theRedis && planned.kind.cuts) &&
			planned.server == f.server && planned.overlaps(f.server, f.from, f.to)
	})
}

func (r *Report) hits(f fault) *Hits {
	if r.Hits[f.kind.name] == nil {
		r.Hits[f.kind.name] = &Hits{}
	}
	return r.Hits[f.kind.name]
}

func (r *Report) countAttempt(e *evidence, a *attempt) {
	switch r.Starts += a.starts; {
	case a.reply.code != "":
		r.Refusals[a.reply.code]++
	case a.reply.text != "" && a.starts == 0:
		r.Replays++
	}
	for _, f := range e.faultsOn(a) {
		if e.echoes(f) {
			continue
		}
		if phase, working := a.phaseAt(f.from); working {
			r.hits(f).Working[phase]++
		} else {
			r.hits(f).Outside++
		}
	}
}

func (r *Report) countKey(h *history) {
	r.Keys++
	if slices.ContainsFunc(h.attempts, toldUnknown) {
		r.UnknownKeys++
	}
	r.Orders.add(h)
	r.Losses.add(r.Config, h)
	if h.rerun() && len(h.effects().charges) > 1 {
		r.Reruns++
	}
	for _, check := range r.Config.Setup.checks() {
		if check.broken(h) {
			r.countViolation(check.violation, func() string { return h.all.story(h.attempts) })
		}
	}
}

func (r *Report) countViolation(v Violation, story func() string) {
	const storiesOfEach = 3
	if r.Violations[v]++; r.Violations[v] <= storiesOfEach {
		r.Stories = append(r.Stories, fmt.Sprintf("%s: %s", v, story()))
	}
}
