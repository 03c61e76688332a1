package guard_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
)

var id = guard.RecordID("ada", "key")

func TestVerdicts(t *testing.T) {
	for name, c := range map[string]struct {
		rule            func(guard.Admin, context.Context, string, string, string) (guard.Record, error)
		outcome         guard.Outcome
		edited, retried string
	}{
		"Release": {guard.Admin.Release, guard.OutcomeReleased, "ran", keyReuse},
		"Resolve": {guard.Admin.Resolve, guard.OutcomeResolved, keyReuse, resultUnavailable},
	} {
		var last guard.Event
		observed := func(c *guard.Config) { c.Observer = func(_ context.Context, e guard.Event) { last = e } }
		for state, leave := range map[guard.State]func(instance) *guard.Attempt{
			guard.Unknown: func(i instance) *guard.Attempt { return i.die(rerun("a")) },
			guard.Failed: func(i instance) *guard.Attempt {
				a := i.claim(rerun("a"))
				a.Settle(failure("boom"))
				return a
			},
		} {
			t.Run(name+"/"+string(state), func(t *testing.T) {
				simulate(t, func(t *testing.T, first, operator instance) {
					former := leave(first)
					was, err := c.rule(operator.Admin(), t.Context(), id, "on call", "the carrier was asked")
					require.NoError(t, err)
					assert.Equal(t, state, was.State)
					assert.True(t, was.Rerun)
					assert.Equal(t, c.outcome, last.Outcome)

					first.mend()
					former.Settle(answer("too late"))
					shown, err := operator.Admin().Show(id)
					require.NoError(t, err)
					assert.EqualExportedValues(t, &guard.Verdict{By: "on call", Reason: "the carrier was asked", At: time.UnixMilli(time.Now().UnixMilli())}, shown.Verdict)
					assert.Equal(t, []string{"orderCreate", "ada"}, []string{was.Operation, was.Scope})
					assert.Equal(t, []string{"orderCreate", "ada"}, []string{shown.Operation, shown.Scope})
					time.Sleep(6 * day)
					assert.Equal(t, c.edited, first.try(rerun("b")))
					assert.Equal(t, c.retried, first.try(rerun("a")))
				}, observed)
			})
		}

		t.Run(name+"/Refused", func(t *testing.T) {
			simulate(t, func(t *testing.T, first, operator instance) {
				refused := func(state string) {
					_, err := c.rule(operator.Admin(), t.Context(), id, "on call", "the carrier was asked")
					require.ErrorIs(t, err, guard.ErrWrongState)
					require.ErrorContains(t, err, state)
				}
				refused("unseen")
				a := first.claim(hold("a"))
				refused("running")
				a.Settle(answer("order"))
				refused("completed")
				assert.Equal(t, "order", operator.try(hold("a")))
			})
		})

		t.Run(name+"/Raced", func(t *testing.T) {
			simulate(t, func(t *testing.T, first, operator instance) {
				a := first.die(hold("a"))
				operator.once(func(read func()) error {
					read()
					first.mend()
					a.Settle(answer("order"))
					return nil
				})
				_, err := c.rule(operator.Admin(), t.Context(), id, "on call", "the carrier was asked")
				require.ErrorContains(t, err, "changed meanwhile")
				assert.Equal(t, "order", operator.try(hold("a")))
			})
		})
	}
}

func TestListShowsUnsettledAndUnreadableRecords(t *testing.T) {
	simulate(t, func(t *testing.T, i, _ instance) {
		i.claim(hold("a")).Close()
		_, err := i.Create(t.Context(), "zz", []byte("\x01garbage"), time.Hour)
		require.NoError(t, err)
		records, next, err := i.Admin().List(t.Context(), "", 10)
		require.NoError(t, err)
		assert.Empty(t, next)
		require.Len(t, records, 2)
		assert.Equal(t, []string{id, "unknown", "orderCreate", "ada"},
			[]string{records[0].RecordID, string(records[0].State), records[0].Operation, records[0].Scope})
		require.ErrorContains(t, records[1].Err, "damaged")
	})
}
