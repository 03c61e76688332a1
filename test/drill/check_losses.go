package drill

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gqlonce/gqlonce/test/drill/internal/app"
)

// The violations that concern the store as a whole. They count reports and losses, and not keys.
const (
	// FalseLoss is a server's report of a loss before there had been any.
	FalseLoss Violation = "False loss"
	// MissedLoss is a loss that no server noticed before the next one.
	MissedLoss Violation = "Loss not noticed"
)

// storeCheck finds the moments of a violation.
type storeCheck struct {
	violation Violation
	find      func(*evidence) []string
}

var (
	falseLoss  = storeCheck{FalseLoss, (*evidence).falseLosses}
	missedLoss = storeCheck{MissedLoss, (*evidence).missedLosses}
)

// losses returns the faults that made Redis forget. They never overlap, so they are in order.
func (e *evidence) losses() []fault {
	return slices.DeleteFunc(slices.Clone(e.faults), func(f fault) bool { return !f.kind.loses })
}

func (e *evidence) falseLosses() (found []string) {
	losses := e.losses()
	for _, at := range slices.Concat(e.noticed, e.alerted) {
		if len(losses) == 0 || at.Before(losses[0].from) {
			found = append(found, e.moment(at))
		}
	}
	return found
}

func (e *evidence) missedLosses() (found []string) {
	losses := e.losses()
	for i, loss := range losses {
		if !slices.ContainsFunc(e.noticed, func(at time.Time) bool {
			return at.After(loss.from) && (i == len(losses)-1 || at.Before(losses[i+1].from))
		}) {
			found = append(found, e.moment(loss.from))
		}
	}
	return found
}

// moment tells which faults were near a time, in seconds from it.
func (e *evidence) moment(at time.Time) string {
	const near = 5 * time.Second
	var b strings.Builder
	fmt.Fprintln(&b, at.Format(time.StampMilli))
	for _, f := range e.faults {
		if f.overlaps(f.server, at.Add(-near), at.Add(near)) {
			fmt.Fprintf(&b, "  %s, server %d, %.3f to %.3f\n", f.kind.name, f.server, f.from.Sub(at).Seconds(), f.to.Sub(at).Seconds())
		}
	}
	return b.String()
}

// doubtAfterLoss is how long after a loss a new key may still be beyond proof. The loss must first be noticed,
// and the store's clock is read by a call that may take two seconds, at each end of its memory.
const doubtAfterLoss = 5 * time.Second

// metLoss reports whether Redis lost data between the request's first attempt and this one's reply, or just before.
func (h *history) metLoss(told *attempt) bool {
	return slices.ContainsFunc(h.all.faults, func(f fault) bool {
		return f.kind.loses && f.overlaps(told.server, h.attempts[0].sent.Add(-doubtAfterLoss), told.returned)
	})
}

// LossCounts say how often each hard case for a dated key came about. All but the first count requests.
type LossCounts struct {
	Losses int
	// Ran counts those whose work started and did not call NoEffect, and Rekeyed those of them that had taken a new key by then.
	Ran, Rekeyed int
	// Stopped counts those that ran and were later refused for their date, so that nothing else kept them from running again.
	// StoppedFast counts those of them whose key was dated by the fastest clock.
	Stopped, StoppedFast int
	// Stranded counts the others that ended with OUTCOME_UNKNOWN.
	Stranded int
}

func (c *LossCounts) add(config Config, h *history) {
	first := slices.IndexFunc(h.runs, func(a *attempt) bool { return a.ending != app.NoEffect })
	if first < 0 {
		if slices.ContainsFunc(h.attempts, toldUnknown) {
			c.Stranded++
		}
		return
	}
	c.Ran++
	run := h.runs[first]
	rekeyed := run.idempotencyKey != h.attempts[0].idempotencyKey
	if rekeyed {
		c.Rekeyed++
	}
	if slices.ContainsFunc(h.attempts, func(a *attempt) bool { return toldUnknown(a) && a.reply.forDate() && a.sent.After(run.started) }) {
		if c.Stopped++; !rekeyed && config.skew(h.request) == config.Setup.fastestClock {
			c.StoppedFast++
		}
	}
}
