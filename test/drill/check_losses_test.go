package drill

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/test/drill/internal/app"
)

// lost adds a loss that is noticed at once.
func (e *evidence) lost(at float64) {
	e.struck(flush, everyServer, at)
	e.noticed = append(e.noticed, second(at+0.1))
}

func refusedByDate(at, remembersFrom float64) reply {
	return reply{code: guard.CodeOutcomeUnknown, serverTime: second(at), remembersFrom: second(remembersFrom)}
}

func TestEachCheckOfLossesFindsItsViolationAndNoOther(t *testing.T) {
	for name, c := range map[string]struct {
		happen func(*evidence)
		want   []Violation
	}{
		"a forgotten key that is refused": {func(e *evidence) {
			e.ran(held, 0, app.Answered)
			e.lost(1)
			e.told(held, 2, refusedByDate(2, 1))
		}, nil},
		"a start under a new key": {func(e *evidence) {
			e.lost(1)
			e.told(held, 20, refusedByDate(20, 1)).reply.replaced = true
			e.ran(held, 21, app.Answered).idempotencyKey = "new"
		}, nil},
		"a start under each of two keys": {func(e *evidence) {
			e.ran(held, 0, app.Answered).reply = reply{}
			e.lost(1)
			e.told(held, 2, refusedByDate(2, 1)).reply.replaced = true
			e.ran(held, 3, app.Answered).idempotencyKey = "new"
		}, []Violation{StartedTwice}},
		"a new key that is stranded long after a loss": {func(e *evidence) {
			e.lost(1)
			e.told(held, 20, refusedByDate(20, 1))
		}, []Violation{UnexplainedUnknown}},
		"a loss noticed after a mere restart": {func(e *evidence) {
			e.struck(failOver, everyServer, 1)
			e.noticed = []time.Time{second(2)}
		}, []Violation{FalseLoss}},
		"an alert before the first loss": {func(e *evidence) {
			e.alerted = []time.Time{second(0)}
			e.lost(1)
		}, []Violation{FalseLoss}},
		"a loss that only the next one reveals": {func(e *evidence) {
			e.struck(flush, everyServer, 1)
			e.lost(5)
		}, []Violation{MissedLoss}},
		"an alert that repeats the loss before": {func(e *evidence) {
			e.lost(1)
			e.struck(flush, everyServer, 5)
			e.alerted = []time.Time{second(6)}
		}, []Violation{MissedLoss}},
	} {
		t.Run(name, func(t *testing.T) {
			e := &evidence{rolling: second(100)}
			c.happen(e)
			assert.ElementsMatch(t, c.want, slices.Collect(maps.Keys(newReport(configure(t, "losses"), e, 0).Violations)))
		})
	}
}
