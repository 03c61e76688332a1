package otelguard

import (
	"context"
	"errors"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/gqlonce/gqlonce/guard"
)

// calls measures each keyed call once, and counts those that lack a key.
type calls struct {
	count, keyless metric.Int64Counter
	store, waits   metric.Float64Histogram
	labels         sync.Map // series to *labels, so that an event builds no attribute set
}

type series struct {
	operation string
	outcome   guard.Outcome
	code      guard.Code
}

type labels struct {
	count, operation []metric.AddOption
	times            []metric.RecordOption
}

func newCalls(meter metric.Meter) (*calls, error) {
	count, countErr := meter.Int64Counter("gqlonce.calls", metric.WithUnit("{call}"),
		metric.WithDescription("Keyed calls, by how they ended."))
	keyless, keylessErr := meter.Int64Counter("gqlonce.keyless_calls", metric.WithUnit("{call}"),
		metric.WithDescription("Calls that could have carried a key, and ran without one."))
	store, storeErr := meter.Float64Histogram("gqlonce.store.duration", metric.WithUnit("s"),
		metric.WithDescription("The time that a keyed call spent in the store, if it went there."),
		metric.WithExplicitBucketBoundaries(.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5))
	waits, waitsErr := meter.Float64Histogram("gqlonce.wait.duration", metric.WithUnit("s"),
		metric.WithDescription("The time that a keyed call waited for a running twin, if it met one."),
		metric.WithExplicitBucketBoundaries(.005, .025, .1, .25, .5, 1, 2.5, 5, 10, 30))
	return &calls{count: count, keyless: keyless, store: store, waits: waits}, errors.Join(countErr, keylessErr, storeErr, waitsErr)
}

func (c *calls) record(ctx context.Context, e guard.Event) {
	l := c.labelsOf(series{e.Operation, e.Outcome, e.Code})
	c.count.Add(ctx, 1, l.count...)
	if e.StoreTime > 0 {
		c.store.Record(ctx, e.StoreTime.Seconds(), l.times...)
	}
	if e.Waited > 0 {
		c.waits.Record(ctx, e.Waited.Seconds(), l.times...)
	}
}

func (c *calls) labelsOf(s series) *labels {
	if known, ok := c.labels.Load(s); ok {
		return known.(*labels)
	}
	operation := attribute.String("operation", s.operation)
	all := []attribute.KeyValue{operation, attribute.String("outcome", string(s.outcome))}
	if s.code != "" {
		all = append(all, attribute.String("code", string(s.code)))
	}
	l := &labels{
		count:     []metric.AddOption{metric.WithAttributes(all...)},
		operation: []metric.AddOption{metric.WithAttributes(operation)},
		times:     []metric.RecordOption{metric.WithAttributes(operation)},
	}
	c.labels.Store(s, l)
	return l
}
