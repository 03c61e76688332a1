package drill

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/test/drill/internal/app"
)

func TestEachCheckOfOrdersFindsItsViolationAndNoOther(t *testing.T) {
	record := guard.RecordID(rerunning.scope, rerunning.name())
	answer := func(row int64, parcel string) reply {
		return reply{text: "answered north 1 " + app.Receipt(row, "charge-north", parcel)}
	}
	// Each case spoils a history in which the first attempt saved the row and died, and the retry did the rest.
	for name, c := range map[string]struct {
		spoil func(e *evidence, first, retry *attempt)
		want  []Violation
	}{
		"nothing":               {func(*evidence, *attempt, *attempt) {}, nil},
		"a second row":          {func(_ *evidence, _, retry *attempt) { retry.rows = []int64{8} }, []Violation{RowTwice}},
		"a second charge":       {func(_ *evidence, _, retry *attempt) { retry.downstreamKey = "other" }, []Violation{EffectTwice}},
		"a second parcel":       {func(_ *evidence, first, _ *attempt) { first.parcels = []string{"3"} }, []Violation{ParcelTwice}},
		"a lost row":            {func(_ *evidence, first, _ *attempt) { first.rows = nil }, []Violation{EffectMissing, WrongAnswer}},
		"no parcel":             {func(_ *evidence, _, retry *attempt) { retry.parcels = nil }, []Violation{EffectMissing, WrongAnswer}},
		"another row named":     {func(_ *evidence, first, _ *attempt) { first.reply = answer(8, "3") }, []Violation{WrongAnswer}},
		"another parcel named":  {func(_ *evidence, first, _ *attempt) { first.reply = answer(7, "4") }, []Violation{WrongAnswer}},
		"an unknown outcome":    {func(_ *evidence, first, _ *attempt) { first.reply.code = guard.CodeOutcomeUnknown }, []Violation{WrongAnswer}},
		"a client that gave up": {func(e *evidence, _, _ *attempt) { e.gaveUp[rerunning] = true }, []Violation{WrongAnswer}},
		"a key left unknown":    {func(e *evidence, _, _ *attempt) { e.states[record] = guard.Unknown }, []Violation{LeftOpen}},
		"a key left running":    {func(e *evidence, _, _ *attempt) { e.states[record] = guard.Running }, []Violation{LeftOpen}},
		"an empty listing":      {func(e *evidence, _, _ *attempt) { clear(e.states) }, []Violation{LeftOpen}},
	} {
		t.Run(name, func(t *testing.T) {
			e := &evidence{gaveUp: map[request]bool{}, states: map[string]guard.State{record: guard.Completed}}
			first, retry := e.ran(rerunning, 0, app.Answered), e.ran(rerunning, 5, app.Answered)
			first.rows, first.reply = []int64{7}, reply{}
			retry.parcels, retry.reply = []string{"3"}, answer(7, "3")
			c.spoil(e, first, retry)
			assert.ElementsMatch(t, c.want, slices.Collect(maps.Keys(newReport(configure(t, "steps"), e, 0).Violations)))
		})
	}
}
