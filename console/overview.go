package console

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/triage"
	"github.com/gqlonce/gqlonce/store"
)

type overview struct {
	Latency    time.Duration
	Memory     store.Memory
	Durability store.Durability
	// A store that takes no writes can still be read, so these errors leave the rest of the page standing.
	MemoryErr, DurabilityErr string

	Total      tally
	Operations []*tally
	Chart      chart
}

// tally counts keys by how they stand.
type tally struct {
	Operation string
	// Held counts the unknown keys that no retry will finish.
	Unknown, Held, Failed, Running, Completed, Decided, Unreadable int
}

func (t *tally) add(k triage.Key) {
	switch k.Standing() {
	case guard.Unknown:
		if t.Unknown++; !k.Rerun {
			t.Held++
		}
	case guard.Failed:
		t.Failed++
	case guard.Running:
		t.Running++
	case guard.Completed:
		t.Completed++
	case triage.Unreadable:
		t.Unreadable++
	default:
		t.Decided++
	}
}

// Empty reports whether nothing was counted.
func (t tally) Empty() bool { return t == tally{} }

func (h *handler) overview(v visit) view {
	var o overview
	if err := h.examine(v.Context(), &o); err != nil {
		return problem(http.StatusServiceUnavailable, "The store does not answer",
			sentence(err)+" While the application cannot reach it either, keyed calls are refused and run nothing. Do not flush it or switch to an empty one.")
	}

	var unknown []time.Time
	operations := map[string]*tally{}
	progress, err := h.walk(v.Context(), triage.Filter{States: triage.States, WithoutAnswers: true}, func(keys []triage.Key, _ triage.Progress) bool {
		for _, k := range keys {
			if o.Total.add(k); k.State == guard.Unknown {
				unknown = append(unknown, k.Started)
			}
			if k.Operation != "" && k.Standing() != guard.Completed {
				operations[k.Operation] = cmp.Or(operations[k.Operation], &tally{Operation: k.Operation})
				operations[k.Operation].add(k)
			}
		}
		return true
	})
	if err != nil {
		return storeProblem(err)
	}
	o.Total.Completed += progress.Answered
	o.Operations = slices.SortedFunc(maps.Values(operations), func(a, b *tally) int {
		return cmp.Or(b.Unknown-a.Unknown, b.Failed-a.Failed, cmp.Compare(a.Operation, b.Operation))
	})
	o.Chart = newChart(unknown, time.Now())
	return view{page: "overview.html", title: "Overview", data: o}
}

// examine asks the store how it is.
func (h *handler) examine(ctx context.Context, o *overview) (err error) {
	began := time.Now()
	if _, err = h.desk.Show(guard.RecordID("", "")); err != nil { // No caller has an empty scope, so this reads nothing.
		return err
	}
	o.Latency = time.Since(began).Round(10 * time.Microsecond)
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	if o.Memory, err = h.desk.Admin.Memory(ctx); err != nil {
		o.MemoryErr = sentence(err)
	}
	o.Durability, err = h.desk.Admin.Durability(ctx)
	o.DurabilityErr = sentence(err)
	return nil
}
