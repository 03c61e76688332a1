package drill

import (
	"slices"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/test/drill/internal/app"
)

// The violations that only an order can have. The package comment defines each.
const (
	RowTwice      Violation = "Row twice"
	ParcelTwice   Violation = "Parcel twice"
	EffectMissing Violation = "Effect missing"
	WrongAnswer   Violation = "Wrong or no answer"
	LeftOpen      Violation = "Left for an operator"
)

// orderChecks hold an order to exactly once. No fault excuses anything.
var orderChecks = []check{
	{RowTwice, func(h *history) bool { return len(h.effects().rows) > 1 }},
	{EffectTwice, (*history).effectTwice},
	{ParcelTwice, func(h *history) bool { return len(h.effects().parcels) > 1 }},
	{EffectMissing, func(h *history) bool { return h.effects().missing() }},
	{CrossedScopes, (*history).crossedScopes},
	{WrongAnswer, (*history).wrongAnswer},
	{LeftOpen, (*history).leftOpen},
}

// effects are what PostgreSQL, the processor and the carrier have for one request.
type effects struct {
	rows             []int64
	charges, parcels []string
}

func (e effects) missing() bool {
	return len(e.rows) == 0 || len(e.charges) == 0 || len(e.parcels) == 0
}

func (h *history) effects() (e effects) {
	for _, a := range h.attempts {
		e.rows, e.parcels = append(e.rows, a.rows...), append(e.parcels, a.parcels...)
		if a.downstreamKey != "" {
			e.charges = append(e.charges, a.downstreamKey)
		}
	}
	return e
}

// wrongAnswer finds a client that ended with anything but the receipt for the request's first row, charge and parcel.
// So OUTCOME_UNKNOWN counts, as does every other refusal that ends a client's retries.
func (h *history) wrongAnswer() bool {
	e := h.effects()
	if e.missing() || h.all.gaveUp[h.request] {
		return true
	}
	script := h.attempts[0].sign(app.Script{})
	want := reply{text: script.Text(app.Answered, app.Receipt(e.rows[0], e.charges[0], e.parcels[0]))}
	return slices.ContainsFunc(h.attempts, func(a *attempt) bool { return a.reply.ends(h.request) && a.reply != want })
}

// leftOpen wants a completed record, and not just the lack of an unknown one, so that an empty listing cannot pass.
func (h *history) leftOpen() bool {
	return h.all.states[guard.RecordID(h.scope, h.name())] != guard.Completed
}
