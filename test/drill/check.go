package drill

import (
	"slices"
	"strings"
	"time"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/test/drill/internal/app"
)

// Violation is a way in which one key can break the guarantee.
type Violation string

// The violations. The package comment defines each.
const (
	StartedTwice       Violation = "`HOLD` started twice"
	EffectTwice        Violation = "`RERUN` effect twice"
	NeedlessRerun      Violation = "Rerun without cause"
	AnswersDiffer      Violation = "Answers differ"
	CrossedScopes      Violation = "Crossed scopes"
	RefusalRan         Violation = "Refused but ran"
	UnexplainedUnknown Violation = "Unknown without cause"
	RollingUnknown     Violation = "Unknown in rolling restart"
	WrongReply         Violation = "Wrong or no reply"
)

type check struct {
	violation Violation
	broken    func(*history) bool
}

// guardChecks hold work with no steps to the guard's own promise.
var guardChecks = []check{
	{StartedTwice, (*history).startedTwice},
	{EffectTwice, (*history).effectTwice},
	{NeedlessRerun, (*history).needlessRerun},
	{AnswersDiffer, (*history).answersDiffer},
	{CrossedScopes, (*history).crossedScopes},
	{RefusalRan, (*history).refusalRan},
	{UnexplainedUnknown, (*history).unexplainedUnknown},
	{RollingUnknown, (*history).rollingUnknown},
	{WrongReply, (*history).wrongReply},
}

// history is the evidence about one request.
type history struct {
	request
	all      *evidence
	attempts []*attempt // in the order of sending
	runs     []*attempt // those that started the work, in that order
	// sharesKey says that another request used one of its downstream keys.
	sharesKey bool
}

func (e *evidence) histories() []*history {
	var all []*history
	byRequest, byDownstreamKey := map[request]*history{}, map[string]*history{}
	for _, a := range e.attempts {
		h := byRequest[a.request]
		if h == nil {
			h = &history{request: a.request, all: e}
			byRequest[a.request], all = h, append(all, h)
		}
		if h.attempts = append(h.attempts, a); a.starts > 0 {
			h.runs = append(h.runs, a)
		}
		if other := byDownstreamKey[a.downstreamKey]; other != nil && other != h {
			h.sharesKey = true
		} else if a.downstreamKey != "" {
			byDownstreamKey[a.downstreamKey] = h
		}
	}
	for _, h := range all {
		slices.SortFunc(h.runs, func(a, b *attempt) int { return a.started.Compare(b.started) })
	}
	return all
}

// startedTwice allows a further start under HOLD only once the one before has finished with NoEffect.
func (h *history) startedTwice() bool {
	if h.rerun() {
		return false
	}
	for i, run := range h.runs {
		if run.starts > 1 || i > 0 && (h.runs[i-1].ending != app.NoEffect || h.runs[i-1].finished.After(run.started)) {
			return true
		}
	}
	return false
}

// effectTwice finds two effects that a processor could not tell to be one.
func (h *history) effectTwice() bool {
	return h.rerun() && differ(h.runs, func(a *attempt) string { return a.downstreamKey })
}

// needlessRerun finds a start beside or after a run that had neither failed nor been cut off.
func (h *history) needlessRerun() bool {
	if !h.rerun() {
		return false
	}
	for i, earlier := range h.runs {
		if earlier.starts > 1 {
			return true
		}
		for _, later := range h.runs[i+1:] {
			gaveWay := (earlier.ending == app.Failed || earlier.ending == app.NoEffect) && earlier.finished.Before(later.started)
			// An owner that stalls between its claim and its start is noted after the one that took over.
			overtaken := later.received.Before(earlier.started) && h.all.cutOff(later, earlier.started)
			if !gaveWay && !overtaken && !h.all.cutOff(earlier, later.started) {
				return true
			}
		}
	}
	return false
}

// answersDiffer compares the final replies: answers, and under HOLD failures too.
func (h *history) answersDiffer() bool {
	return differ(h.attempts, func(a *attempt) string {
		if !a.reply.ends(h.request) {
			return ""
		}
		return a.reply.text
	})
}

// differ reports whether the attempts have two values, empty ones aside.
func differ(attempts []*attempt, value func(*attempt) string) bool {
	first := ""
	return slices.ContainsFunc(attempts, func(a *attempt) bool {
		v := value(a)
		if first == "" {
			first = v
		}
		return v != "" && v != first
	})
}

func (h *history) crossedScopes() bool {
	return h.sharesKey || slices.ContainsFunc(h.attempts, func(a *attempt) bool {
		words := strings.Fields(a.reply.text)
		return len(words) > 1 && words[1] != h.scope && slices.Contains(scopes[:], words[1])
	})
}

// refusalRan holds every refusal, not only UNAVAILABLE, to having run nothing.
func (h *history) refusalRan() bool {
	return slices.ContainsFunc(h.runs, func(a *attempt) bool { return a.reply.code != "" })
}

func toldUnknown(a *attempt) bool {
	return a.reply.code == guard.CodeOutcomeUnknown && !a.reply.replaced
}

// unexplainedUnknown wants, for each OUTCOME_UNKNOWN, a loss, or an owner that was cut off and whose lease had time to lapse.
func (h *history) unexplainedUnknown() bool {
	const redisRounding = 2 * time.Millisecond
	return slices.ContainsFunc(h.attempts, func(told *attempt) bool {
		switch {
		case !toldUnknown(told):
			return false
		case h.rerun():
			return true
		case h.metLoss(told):
			return false
		case told.reply.forDate(): // Only a reply that was held up leaves a client unable to prove that its key is new.
			return !h.all.cutOff(told, told.returned)
		}
		return !slices.ContainsFunc(h.owners(told), func(owner *attempt) bool {
			return told.returned.Sub(owner.received) >= app.Lease-redisRounding && h.all.cutOff(owner, told.returned)
		})
	})
}

// owners returns the attempts whose claim told may have seen. Where work had started, that is known.
// Otherwise it may be any that could have claimed without starting, or without freeing the key again.
func (h *history) owners(told *attempt) []*attempt {
	var known, possible []*attempt
	for _, a := range h.attempts {
		switch {
		case a.starts > 0 && a.ending != app.NoEffect && a.started.Before(told.sent):
			known = append(known, a)
		case a.starts > 0, a.reply == reply{}, a.reply.code == guard.CodeUnavailable, a.reply.forDate():
			possible = append(possible, a)
		}
	}
	if known != nil {
		return known
	}
	return possible
}

// rollingUnknown finds an unknown outcome of a key that met nothing but SIGTERM.
func (h *history) rollingUnknown() bool {
	return h.attempts[0].sent.After(h.all.rolling) && h.unexplainedUnknown()
}

// wrongReply finds a reply that no run of this request gave, work that was cancelled, or a client left retrying.
func (h *history) wrongReply() bool {
	last := h.attempts[len(h.attempts)-1]
	return h.all.gaveUp[h.request] || !last.reply.ends(h.request) || slices.ContainsFunc(h.attempts, func(a *attempt) bool {
		switch {
		case a.ending == app.Cancelled:
			return true
		case a.reply.text == "":
			return a.reply.ends(h.request) && !toldUnknown(a)
		case a.starts > 0 || !a.reply.ends(h.request): // An error that frees the key is for its own caller alone.
			return a.reply.text != a.text()
		default:
			return !slices.ContainsFunc(h.runs, func(run *attempt) bool { return run.text() == a.reply.text })
		}
	})
}
