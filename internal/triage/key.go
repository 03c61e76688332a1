package triage

import (
	"github.com/gqlonce/gqlonce/guard"
)

// These stand beside the guard's states, wherever an operator reads or gives one.
const (
	Unreadable guard.State = "unreadable" // damaged, or from a newer release
	Released   guard.State = "released"   // unseen, by a verdict
	Resolved   guard.State = "resolved"   // completed, by a verdict
)

// Key is a record, with the words that describe it.
type Key struct{ guard.Record }

// Standing is the key's state, or the verdict that put it there.
func (k Key) Standing() guard.State {
	switch {
	case k.Err != nil:
		return Unreadable
	case k.State == guard.Unseen && (k.Verdict != nil || k.EarlierRelease != nil):
		return Released
	case k.Verdict != nil:
		return Resolved
	default:
		return k.State
	}
}

// Decidable reports whether the key can take a verdict.
func (k Key) Decidable() bool { return k.State == guard.Unknown || k.State == guard.Failed }

// Happened says what is known of the key's work.
func (k Key) Happened() string {
	switch k.Standing() {
	case Unreadable:
		return "Its record is damaged, or was written by a newer release."
	case Released:
		return "An operator released it, having found that its work did not happen."
	case Resolved:
		return "An operator resolved it, having found that its work did happen."
	case guard.Running:
		return "Its work is in progress. If its server has died, the key becomes unknown when its lease expires."
	case guard.Completed:
		return "Its work ran and answered."
	case guard.Failed:
		return "Its work ran and returned an error, perhaps after it had taken effect."
	case guard.Unknown:
		return "Its work began and left no answer, as after a crash or a time-out. It may have taken effect."
	default:
		return "The store holds nothing for it. It was never claimed, changed nothing, has expired or was lost, or the scope or key is not exact."
	}
}

// Retry says what the client gets if it sends the same request again.
func (k Key) Retry() string {
	switch standing := k.Standing(); {
	case standing == Unreadable:
		return "A retry that cannot read the record either gets UNAVAILABLE, and runs nothing."
	case standing == Released:
		return "A retry runs."
	case standing == Resolved:
		return "A retry gets RESULT_UNAVAILABLE, and runs nothing."
	case standing == guard.Unseen:
		return "A retry runs, unless the store may have forgotten the key."
	case standing == guard.Running:
		return "A retry waits for the answer, or gets IN_PROGRESS."
	case k.Rerun:
		return "A retry runs it again, skips its finished steps and sends the same downstream keys. " +
			"If a step is in doubt and has no check, the retry gets OUTCOME_UNKNOWN."
	case standing == guard.Completed:
		return "A retry gets that answer, or RESULT_UNAVAILABLE if it was not kept. The work does not run again."
	case standing == guard.Failed:
		return "A retry gets that failure, and runs nothing."
	default:
		return "A retry gets OUTCOME_UNKNOWN, and runs nothing."
	}
}

// Meaning joins Happened and Retry.
func (k Key) Meaning() string { return k.Happened() + " " + k.Retry() }

// OfStep says how one of the key's steps stands, given whether it has a result.
func (k Key) OfStep(finished bool) string {
	switch {
	case finished:
		return "Finished"
	case k.State == guard.Running:
		return "Begun"
	case k.Standing() == Released:
		return "Released"
	default:
		return "In doubt"
	}
}
