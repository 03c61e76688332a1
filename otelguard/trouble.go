package otelguard

import (
	"context"
	"errors"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/gqlonce/gqlonce/guard"
)

// trouble counts the rare events that alerts are made of. A counter that first appears at 1 shows no increase, so
// these have no label for the operation, which is not known beforehand, and are reported from zero. They are read
// at collection because the global provider drops what is added before an SDK is installed.
type trouble struct {
	noAnswer, outcomeUnknown, unavailable atomic.Int64
	leaseLost, writeDelayed, writeDropped atomic.Int64
	storeLost, pending                    atomic.Int64
}

func newTrouble(meter metric.Meter) (*trouble, error) {
	t := &trouble{}
	kinds := map[string]*atomic.Int64{
		"no_answer": &t.noAnswer, "outcome_unknown": &t.outcomeUnknown, "unavailable": &t.unavailable,
		"lease_lost": &t.leaseLost, "write_delayed": &t.writeDelayed, "write_dropped": &t.writeDropped, "store_lost": &t.storeLost,
	}
	_, incidentsErr := meter.Int64ObservableCounter("gqlonce.incidents", metric.WithUnit("{incident}"),
		metric.WithDescription("Events that may need an operator, by kind."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			for kind, count := range kinds {
				o.Observe(count.Load(), metric.WithAttributes(attribute.String("kind", kind)))
			}
			return nil
		}))
	_, pendingErr := meter.Int64ObservableUpDownCounter("gqlonce.pending_writes", metric.WithUnit("{write}"),
		metric.WithDescription("Writes that wait in this process for the store to return."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			o.Observe(t.pending.Load())
			return nil
		}))
	return t, errors.Join(incidentsErr, pendingErr)
}

func (t *trouble) record(e guard.Event) {
	switch {
	case e.Outcome == guard.OutcomeNoAnswer:
		t.noAnswer.Add(1)
	case e.Outcome == guard.OutcomeStoreLost:
		t.storeLost.Add(1)
	case e.Outcome == guard.OutcomeLeaseLost:
		t.leaseLost.Add(1)
	case e.Outcome == guard.OutcomeWriteDelayed:
		t.writeDelayed.Add(1)
		t.pending.Add(1)
	case e.Outcome == guard.OutcomeWriteLanded:
		t.pending.Add(-1)
	case e.Outcome == guard.OutcomeWriteDropped:
		t.writeDropped.Add(1)
		t.pending.Add(-1)
	case e.Code == guard.CodeOutcomeUnknown && e.Err == nil: // A key that is refused for its date has no record to decide.
		t.outcomeUnknown.Add(1)
	case e.Code == guard.CodeUnavailable && !routine(e.Err):
		t.unavailable.Add(1)
	}
}

// routine reports whether a refusal came of a deploy or of a caller that hung up, and so says nothing of the store.
func routine(cause error) bool {
	return errors.Is(cause, guard.ErrShuttingDown) || errors.Is(cause, context.Canceled)
}
