package guard

import (
	"context"
	"time"

	"github.com/gqlonce/gqlonce/internal/dated"
	"github.com/gqlonce/gqlonce/store"
)

// State is what is known about a key.
type State string

// The states of a key.
const (
	Unseen    State = "unseen"    // never used, expired, or freed
	Running   State = "running"   // its work is in progress
	Completed State = "completed" // its work answered
	Failed    State = "failed"    // its work returned an error, perhaps after an effect
	Unknown   State = "unknown"   // its work began and left no answer
	// CannotTell is for [Guard.Lookup] only: the key is not in the store, which cannot tell whether it ever was.
	CannotTell State = "cannot_tell"
)

// Status is a key's state and times. The times are zero for an unseen key.
type Status struct {
	RecordID string
	State    State
	// Started is when the key was first claimed.
	Started time.Time
	// Expires is when the key will be unseen again or, while it runs, when its lease ends unless renewed.
	Expires time.Time
}

// Lookup returns the status of one of the caller's own keys, never its answer. Any error is an [*Error].
func (g *Guard) Lookup(ctx context.Context, key string) (Status, error) {
	who, _, refused := g.identifyCaller(ctx, key, "")
	if refused != nil {
		return Status{}, refused
	}
	id := who.id.String()
	s, err := g.records.read(id)
	status := s.status(id)
	if err == nil && status.State == Unseen {
		var m store.Memory
		m, err = g.memory(ctx, "")
		// The key's operation is not known, so assume HOLD and, for a dated key, the shortest retention seen.
		// Accepting a loss brings no record back, so that is ignored.
		t := terms{date: dated.Date(key), retention: g.config.Retention}
		if m.Accepted, m.Tolerated = false, false; !t.date.IsZero() {
			t.retention = time.Duration(g.shortestRetention.Load())
		}
		if d := t.judgeAbsent(m, s.release()); d == decideUnknown || d == decideLost {
			status.State = CannotTell
		}
	}
	if err != nil {
		refused := refusal(CodeUnavailable, err)
		refused.RecordID = id
		return Status{}, refused
	}
	return status, nil
}

func (s *sighting) status(id string) Status {
	if s == nil || s.state() == Unseen {
		return Status{RecordID: id, State: Unseen}
	}
	status := Status{RecordID: id, State: s.state(), Started: time.UnixMilli(s.started), Expires: s.at.Add(s.left)}
	if status.State == Running {
		status.Expires = status.Expires.Add(-s.keep)
	}
	return status
}
