package drill

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/gqlonce/gqlonce/guard"
)

// Tables returns the reports as Markdown tables, from which docs/drill.md takes its figures.
func Tables(reports []*Report) string {
	var violations, traffic, orders, losses, hits tables
	for _, r := range reports {
		setup := r.Config.Setup
		name := "`" + setup.Name + "`"
		cells := []cell{{"Keys", r.Keys}, {"Faults", r.Faults}}
		for _, check := range setup.checks() {
			cells = append(cells, cell{string(check.violation), r.Violations[check.violation]})
		}
		for _, check := range setup.storeChecks() {
			cells = append(cells, cell{string(check.violation), r.Violations[check.violation]})
		}
		violations.row("Set-up", name, cells)
		traffic.row("Set-up", name, []cell{
			{"Seconds", int(r.Took.Seconds())}, {"Attempts", r.Attempts}, {"Starts", r.Starts}, {"Replays", r.Replays},
			{"`IN_PROGRESS`", r.Refusals[guard.CodeInProgress]}, {"`UNAVAILABLE`", r.Refusals[guard.CodeUnavailable]},
			{"Keys told `OUTCOME_UNKNOWN`", r.UnknownKeys}, {"Keys that re-sent a charge under `RERUN`", r.Reruns},
		})
		if o := r.Orders; setup.orders {
			orders.row("Set-up", name, []cell{
				{"Rows", o.Rows}, {"Charges", o.Charges}, {"Parcels", o.Parcels}, {"Records", o.Records},
				{"Committed, but told of an error", o.LostCommits}, {"Overtaken in the transaction", o.Overtaken},
				{"Booked, but killed", o.Orphans}, {"Began to book, but did not", o.Unbooked},
			})
		}
		if l := r.Losses; setup.losses {
			losses.row("Set-up", name, []cell{
				{"Losses", l.Losses}, {"Ran", l.Ran}, {"Ran under a new key", l.Rekeyed}, {"Ran, then refused by date", l.Stopped},
				{"Of those, dated by the fastest clock", l.StoppedFast}, {"Never ran, but told `OUTCOME_UNKNOWN`", l.Stranded},
			})
		}
		for _, kind := range append(setup.kinds(), paused) {
			if h := r.Hits[kind.name]; h != nil && setup.Safe {
				cells := []cell{{"Times", h.Faults}, {"Outside the work", h.Outside}}
				for _, phase := range setup.phases() {
					cells = append(cells, cell{phase.String(), h.Working[phase]})
				}
				hits.row("Fault", kind.name, cells)
			}
		}
	}
	return violations.String() + traffic.String() + orders.String() + losses.String() + hits.String()
}

type cell struct {
	column string
	figure int
}

// tables begins a new table whenever a row has other columns than the one before.
type tables struct {
	strings.Builder
	heading string
}

func (t *tables) row(column, name string, cells []cell) {
	heading, row := "| "+column, "| "+name
	for _, c := range cells {
		heading, row = heading+" | "+c.column, row+" | "+grouped(c.figure)
	}
	if heading != t.heading {
		t.heading = heading
		fmt.Fprintf(t, "\n%s |\n|---%s|\n", heading, strings.Repeat("|--:", len(cells)))
	}
	fmt.Fprintln(t, row, "|")
}

func grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}
