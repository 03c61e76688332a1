package app

import (
	"context"
	"sync"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/test/drill/internal/ledger"
)

// observeWrites notes how long an attempt's last write goes on in the background. The event that ends such a write has
// a record's id and no request, so the attempts that share a record are noted together, when the last of their writes ends.
func observeWrites(notes *ledger.Writer) func(context.Context, guard.Event) {
	var mu sync.Mutex // guards both maps, which are by record id
	attempts, pending := map[string][]int{}, map[string]int{}
	return func(ctx context.Context, e guard.Event) {
		mu.Lock()
		defer mu.Unlock()
		switch id := e.RecordID; e.Outcome {
		case guard.OutcomeWriteDelayed:
			attempts[id] = append(attempts[id], scriptOf(ctx).Attempt)
			pending[id]++
			notes.Note(ledger.WriteDelayed, scriptOf(ctx).Attempt, "")
		case guard.OutcomeWriteLanded, guard.OutcomeWriteDropped:
			if pending[id]--; pending[id] == 0 {
				for _, attempt := range attempts[id] {
					notes.Note(ledger.WriteEnded, attempt, "")
				}
				delete(attempts, id)
			}
		}
	}
}
