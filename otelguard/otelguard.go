// Package otelguard reports a guard's events to OpenTelemetry, as metrics and spans, and watches for keys that a crash
// has left behind.
//
// It imports the OpenTelemetry API only; the application brings the SDK and the exporters.
// A caller controls no label, and nothing that is reported holds a key, a scope, an input or an answer.
// docs/operating.md lists the metrics, and deploy/alerts.yml has Prometheus rules for them.
package otelguard

import (
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/gqlonce/gqlonce/guard"
)

const scopeName = "github.com/gqlonce/gqlonce/otelguard"

// Observer returns a function for [guard.Config.Observer]. Its metrics go to provider, which may be
// otel.GetMeterProvider(). In a sampled trace, each event is also a span under the call's own.
func Observer(provider metric.MeterProvider) (func(context.Context, guard.Event), error) {
	if provider == nil {
		return nil, errNoProvider
	}
	meter := provider.Meter(scopeName)
	calls, callsErr := newCalls(meter)
	trouble, troubleErr := newTrouble(meter)
	if err := errors.Join(callsErr, troubleErr); err != nil {
		return nil, fmt.Errorf("otelguard: %w", err)
	}
	return func(ctx context.Context, e guard.Event) {
		if endsCall(e) {
			calls.record(ctx, e)
		} else if e.Outcome == guard.OutcomeKeyless {
			calls.keyless.Add(ctx, 1, calls.labelsOf(series{operation: e.Operation}).operation...)
		}
		trouble.record(e)
		addSpan(ctx, e)
	}, nil
}

// Reference is a function for [guard.Config.Reference]. It returns the trace id, or "" outside a trace,
// so that a key with an unknown outcome leads to the trace and logs of its attempt.
func Reference(ctx context.Context) string {
	if span := trace.SpanContextFromContext(ctx); span.HasTraceID() {
		return span.TraceID().String()
	}
	return ""
}

// endsCall tells a call's one outcome from the events beside it, which repeat its times.
func endsCall(e guard.Event) bool {
	switch e.Outcome {
	case guard.OutcomeAnswered, guard.OutcomeFailed, guard.OutcomeNoEffect,
		guard.OutcomeNoAnswer, guard.OutcomeReplayed, guard.OutcomeRefused:
		return true
	default:
		return false
	}
}
