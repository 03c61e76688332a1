package otelguard

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"github.com/rs/zerolog/log"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/backoff"
)

const (
	// censusEvery is how often an instance asks for the shared census, which is two small reads.
	censusEvery = 2 * time.Second
	depthEvery  = 15 * time.Second
)

var errNoProvider = errors.New("otelguard: the provider is nil: pass the application's, or otel.GetMeterProvider()")

// WatchKeys reports the gauge of keys whose outcome is unknown, until ctx ends. It finds a key that a crash left behind
// even if nobody retries it, which no event of the [Observer] can.
//
// Call it on every instance. They take turns to count, as [guard.Admin.Census] describes, and all report the same numbers.
func WatchKeys(ctx context.Context, provider metric.MeterProvider, g *guard.Guard) error {
	switch {
	case provider == nil:
		return errNoProvider
	case g == nil:
		return errors.New("otelguard: the guard is nil")
	}
	meter := provider.Meter(scopeName)
	unknown, unknownErr := meter.Int64ObservableGauge("gqlonce.unknown_keys", metric.WithUnit("{key}"),
		metric.WithDescription("Keys in the whole store whose work began and left no answer, by whether a retry would run them again."))
	age, ageErr := meter.Float64ObservableGauge("gqlonce.census.age", metric.WithUnit("s"),
		metric.WithDescription("The time since the unknown keys were last counted."))

	var latest atomic.Pointer[guard.Census]
	latest.Store(&guard.Census{})
	began := time.Now()
	registration, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		census := latest.Load()
		if census.Taken.IsZero() { // Zeros would say that all is well.
			o.ObserveFloat64(age, time.Since(began).Seconds())
			return nil
		}
		o.ObserveFloat64(age, time.Since(census.Taken).Seconds())
		o.ObserveInt64(unknown, int64(census.Hold), metric.WithAttributes(attribute.String("policy", "hold")))
		o.ObserveInt64(unknown, int64(census.Rerun), metric.WithAttributes(attribute.String("policy", "rerun")))
		return nil
	}, unknown, age)
	if err := errors.Join(unknownErr, ageErr, err); err != nil {
		return fmt.Errorf("otelguard: %w", err)
	}
	go poll(ctx, registration, censusEvery, "the unknown keys cannot be counted", func() error {
		census, err := g.Admin().Census(ctx)
		if !census.Taken.IsZero() {
			latest.Store(&census)
		}
		return err
	})
	return nil
}

// Queue is the part of an inbound.Queue that says how much it holds.
type Queue interface {
	Depth(ctx context.Context) (waiting, dead int, err error)
}

// WatchQueue reports the gauges of a queue's waiting events and dead letters, until ctx ends.
// It asks the queue every 15 seconds, and reports nothing while that fails.
func WatchQueue(ctx context.Context, provider metric.MeterProvider, queue Queue) error {
	switch {
	case provider == nil:
		return errNoProvider
	case queue == nil:
		return errors.New("otelguard: the queue is nil")
	}
	meter := provider.Meter(scopeName)
	waiting, waitingErr := meter.Int64ObservableGauge("gqlonce.queue.depth", metric.WithUnit("{event}"),
		metric.WithDescription("Inbound events that have not been handled yet."))
	dead, deadErr := meter.Int64ObservableGauge("gqlonce.queue.dead_letters", metric.WithUnit("{event}"),
		metric.WithDescription("Inbound events that were given up on."))

	type depth struct{ waiting, dead int }
	var latest atomic.Pointer[depth]
	registration, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		if d := latest.Load(); d != nil {
			o.ObserveInt64(waiting, int64(d.waiting))
			o.ObserveInt64(dead, int64(d.dead))
		}
		return nil
	}, waiting, dead)
	if err := errors.Join(waitingErr, deadErr, err); err != nil {
		return fmt.Errorf("otelguard: %w", err)
	}
	go poll(ctx, registration, depthEvery, "the queue cannot be measured", func() (err error) {
		ctx, cancel := context.WithTimeout(ctx, depthEvery)
		defer cancel()
		d := &depth{}
		if d.waiting, d.dead, err = queue.Depth(ctx); err != nil {
			d = nil
		}
		latest.Store(d)
		return err
	})
	return nil
}

// poll measures in the background, so that a scrape never waits for a server. It logs a failure once a minute at
// most, to the logger in ctx or else to zerolog's global one.
func poll(ctx context.Context, gauges metric.Registration, every time.Duration, complaint string, measure func() error) {
	defer func() { _ = gauges.Unregister() }()
	logger := zerolog.Ctx(ctx)
	if logger == zerolog.Ctx(context.Background()) {
		logger = &log.Logger
	}
	var logged time.Time
	for ctx.Err() == nil {
		if err := measure(); err != nil && ctx.Err() == nil && time.Since(logged) > time.Minute {
			logger.Warn().Err(err).Msg(complaint)
			logged = time.Now()
		}
		backoff.Sleep(ctx, every)
	}
}
