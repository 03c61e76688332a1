package triage

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/listing"
	"github.com/gqlonce/gqlonce/store"
)

// verdictsAtOnce lets the verdicts of one batch share the store's commits.
const verdictsAtOnce = 16

// ErrNoLoss refuses to accept a loss that the store does not know of.
var ErrNoLoss = errors.New("no loss is on record")

// Verdict is one of the two decisions that an operator can make.
type Verdict struct {
	// Verb is what the operator does, and Outcome what the key then is.
	Verb    string
	Outcome guard.Outcome
	// Claim is what the operator says by it, and Consequence what follows.
	Claim, Consequence string

	give func(admin guard.Admin, ctx context.Context, id, by, reason string) (guard.Record, error)
}

// The verdicts.
var (
	Release = Verdict{"release", guard.OutcomeReleased, "The work did not happen.", "A retry runs.", guard.Admin.Release}
	Resolve = Verdict{"resolve", guard.OutcomeResolved, "The work did happen.", "A retry gets RESULT_UNAVAILABLE.", guard.Admin.Resolve}
)

// Decision is what came of a verdict on one key.
type Decision struct {
	// Was is the key as the verdict found it.
	Was Key
	Err error
}

// Decide gives one verdict to each of the keys, and logs it. Of a key it needs the id and the revision that the operator
// saw; one that has changed since is left alone. A failure does not stop the others, but the end of ctx does.
func (d *Desk) Decide(ctx context.Context, v Verdict, keys []Key, operator, reason string) []Decision {
	decisions := make([]Decision, len(keys))
	var all errgroup.Group
	all.SetLimit(verdictsAtOnce)
	for i, k := range keys {
		all.Go(func() error {
			if decisions[i] = (Decision{k, ctx.Err()}); decisions[i].Err == nil {
				decisions[i] = d.decide(ctx, v, k, operator, reason)
			}
			return nil
		})
	}
	_ = all.Wait()
	return decisions
}

func (d *Desk) decide(ctx context.Context, v Verdict, seen Key, operator, reason string) Decision {
	if seen.Revision == "" && seen.Err == nil { // No record was there, so any that is there now has not been looked into.
		seen.Revision = "absent"
	}
	was, err := v.give(d.Admin.IfUnchanged(seen.Revision), ctx, seen.RecordID, operator, reason)
	was.RecordID = seen.RecordID
	if errors.Is(err, guard.ErrWrongState) {
		err = fmt.Errorf("%w. %s", err, Key{was}.Meaning())
	}
	if err == nil {
		d.log(operator, reason, [][2]string{
			{"outcome", string(v.Outcome)}, {"record", was.RecordID}, {"was", string(was.State)}, {"started", listing.Timestamp(was.Started)},
			{"operation", was.Operation}, {"scope", was.Scope}, {"reference", was.Reference},
		}...)
	}
	return Decision{Key{was}, err}
}

// AcceptLoss accepts the store's last loss and logs that. It returns the store's memory as it was.
func (d *Desk) AcceptLoss(ctx context.Context, operator, reason string) (store.Memory, error) {
	was, err := d.Admin.AcceptLoss(ctx)
	if err == nil && was.Lost.IsZero() {
		err = ErrNoLoss
	}
	if err == nil {
		d.log(operator, reason, [2]string{"outcome", "loss_accepted"}, [2]string{"lost", listing.Timestamp(was.Lost)})
	}
	return was, err
}
