package otelguard_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric/noop"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/otelguard"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/store/memstore"
	"github.com/gqlonce/gqlonce/store/redisstore"
)

// observed is a guard that reports to the SDK.
type observed struct {
	*guard.Guard
	t       *testing.T
	observe func(context.Context, guard.Event)
	reader  *sdkmetric.ManualReader
}

func observe(t *testing.T, records store.Store) *observed {
	o := &observed{t: t, reader: sdkmetric.NewManualReader()}
	var err error
	o.observe, err = otelguard.Observer(sdkmetric.NewMeterProvider(sdkmetric.WithReader(o.reader)))
	require.NoError(t, err)
	o.Guard, err = guard.New(guard.Config{
		Store: records, Scope: func(context.Context) string { return "acme" }, Logger: new(zerolog.Nop()), Observer: o.observe,
	})
	require.NoError(t, err)
	return o
}

func (o *observed) begin(ctx context.Context, key string) adapter.Attempt {
	attempt, _ := o.Adapter().Begin(ctx, adapter.Request{Key: key, Operation: "ship", Wait: time.Millisecond})
	return attempt
}

// series returns each sum's value and each histogram's count, by name and labels.
func (o *observed) series() map[string]int {
	var collected metricdata.ResourceMetrics
	require.NoError(o.t, o.reader.Collect(o.t.Context(), &collected))
	all := map[string]int{}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		name := func(labels attribute.Set) string {
			return m.Name + "{" + labels.Encoded(attribute.DefaultEncoder()) + "}"
		}
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, point := range data.DataPoints {
				all[name(point.Attributes)] = int(point.Value)
			}
		case metricdata.Histogram[float64]:
			for _, point := range data.DataPoints {
				all[name(point.Attributes)] = int(point.Count)
			}
		}
	}
	return all
}

func atStart() map[string]int {
	return map[string]int{
		"gqlonce.incidents{kind=no_answer}": 0, "gqlonce.incidents{kind=outcome_unknown}": 0,
		"gqlonce.incidents{kind=unavailable}": 0, "gqlonce.incidents{kind=lease_lost}": 0,
		"gqlonce.incidents{kind=write_delayed}": 0, "gqlonce.incidents{kind=write_dropped}": 0,
		"gqlonce.incidents{kind=store_lost}": 0, "gqlonce.pending_writes{}": 0,
	}
}

func TestIncidentsAreReportedFromZero(t *testing.T) {
	assert.Equal(t, atStart(), observe(t, memstore.New()).series())
}

func TestCallsAreCountedByOperationOutcomeAndCode(t *testing.T) {
	o, ctx := observe(t, memstore.New()), t.Context()
	first := o.begin(ctx, "a")
	require.Nil(t, o.begin(ctx, "a"))
	first.Settle(adapter.Result{Answer: []byte("ok")})
	o.begin(ctx, "a")
	o.begin(ctx, "b").Close()
	require.Nil(t, o.begin(ctx, "b"))

	assert.Subset(t, o.series(), map[string]int{
		"gqlonce.calls{operation=ship,outcome=answered}":                                 1,
		"gqlonce.calls{operation=ship,outcome=replayed}":                                 1,
		"gqlonce.calls{operation=ship,outcome=no_answer}":                                1,
		"gqlonce.calls{code=IDEMPOTENCY_IN_PROGRESS,operation=ship,outcome=refused}":     1,
		"gqlonce.calls{code=IDEMPOTENCY_OUTCOME_UNKNOWN,operation=ship,outcome=refused}": 1,
		"gqlonce.incidents{kind=no_answer}":                                              1,
		"gqlonce.incidents{kind=outcome_unknown}":                                        1,
		"gqlonce.wait.duration{operation=ship}":                                          1,
		"gqlonce.store.duration{operation=ship}":                                         3, // The twin and the replay stayed in the process.
	})
}

func TestLostLeaseDoesNotCountItsCallTwice(t *testing.T) {
	records := memstore.New()
	o := observe(t, records)
	attempt := o.begin(t.Context(), "a")
	held, err := records.Get(t.Context(), attempt.RecordID())
	require.NoError(t, err)
	_, err = records.Swap(t.Context(), held.ID, held.Value, []byte("another owner's"), time.Hour)
	require.NoError(t, err)
	attempt.Settle(adapter.Result{Answer: []byte("ok")})

	want := atStart()
	want["gqlonce.incidents{kind=lease_lost}"] = 1
	want["gqlonce.calls{operation=ship,outcome=answered}"] = 1
	want["gqlonce.store.duration{operation=ship}"] = 1
	assert.Equal(t, want, o.series())
}

func TestWriteIsPendingUntilTheStoreReturns(t *testing.T) {
	redis := testserver.Redis(t)
	records, err := redisstore.New(t.Context(), redis.Client(), redisstore.WithLogger(zerolog.Nop()))
	require.NoError(t, err)
	o := observe(t, records)
	attempt := o.begin(t.Context(), "a")
	redis.Kill()
	attempt.Settle(adapter.Result{Answer: []byte("ok")})
	assert.Equal(t, 1, o.series()["gqlonce.pending_writes{}"])

	redis.Restart()
	require.NoError(t, o.Shutdown(t.Context()))
	assert.Subset(t, o.series(), map[string]int{
		"gqlonce.pending_writes{}": 0, "gqlonce.incidents{kind=write_delayed}": 1, "gqlonce.store.duration{operation=ship}": 1,
	})
}

func TestDroppedWriteIsNoLongerPending(t *testing.T) {
	o := observe(t, memstore.New())
	o.observe(t.Context(), guard.Event{Outcome: guard.OutcomeWriteDelayed})
	o.observe(t.Context(), guard.Event{Outcome: guard.OutcomeWriteDropped, Err: errors.New("gone")})
	assert.Subset(t, o.series(), map[string]int{"gqlonce.pending_writes{}": 0, "gqlonce.incidents{kind=write_dropped}": 1})
}

func TestHangUpsAndShutdownAreNoIncidents(t *testing.T) {
	o := observe(t, memstore.New())
	gone, hangUp := context.WithCancel(t.Context())
	hangUp()
	o.begin(gone, "a")
	require.NoError(t, o.Shutdown(t.Context()))
	o.begin(t.Context(), "b")
	assert.Subset(t, o.series(), map[string]int{
		"gqlonce.calls{code=IDEMPOTENCY_UNAVAILABLE,operation=ship,outcome=refused}": 2, "gqlonce.incidents{kind=unavailable}": 0,
	})
}

func TestOutcomeIsTracedAfterTheCallsSpanHasEnded(t *testing.T) {
	o, spans := observe(t, memstore.New()), tracetest.NewSpanRecorder()
	ctx, field := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer("app").Start(t.Context(), "field")
	attempt := o.begin(ctx, "a")
	field.End()
	attempt.Settle(adapter.Result{Answer: []byte("ok")})

	require.Len(t, spans.Ended(), 2)
	span := spans.Ended()[1]
	assert.Equal(t, "gqlonce answered", span.Name())
	assert.Equal(t, field.SpanContext(), span.Parent())
	assert.Subset(t, span.Attributes(), []attribute.KeyValue{
		attribute.String("gqlonce.operation", "ship"), attribute.String("gqlonce.record_id", attempt.RecordID()),
	})
	assert.Equal(t, field.SpanContext().TraceID().String(), otelguard.Reference(ctx))
	assert.Empty(t, otelguard.Reference(t.Context()))
}

func TestUntracedEventAllocatesNothing(t *testing.T) {
	observer, err := otelguard.Observer(noop.NewMeterProvider())
	require.NoError(t, err)
	event := guard.Event{Outcome: guard.OutcomeAnswered, Operation: "ship", StoreTime: time.Millisecond}
	assert.Zero(t, testing.AllocsPerRun(100, func() { observer(t.Context(), event) }))
}

func TestNilProviderIsRefused(t *testing.T) {
	_, err := otelguard.Observer(nil)
	assert.ErrorContains(t, err, "otel.GetMeterProvider()")
}
