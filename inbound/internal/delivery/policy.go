// Package delivery holds what all queues share: the stored format, the retry policy and the way to stop.
package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/rs/zerolog/log"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/internal/backoff"
)

const (
	// MaxLost is how often an event is delivered again after its consumer vanished.
	// Without a bound, an event that kills its process would stop the queue for good.
	MaxLost = 20
	// LostReason is the reason of a dead letter that passed MaxLost.
	LostReason = "its consumer vanished each time it was delivered"
	// MaxWait bounds delays, handlers and the wait for a worker, since RabbitMQ takes back what is held for 30 minutes.
	MaxWait = 10 * time.Minute

	maxWorkers = 1024
	maxReason  = 1000
)

// Policy is a valid configuration with its defaults filled in.
type Policy struct{ inbound.QueueConfig }

// NewPolicy checks c. Its errors name the field and the bound.
func NewPolicy(c inbound.QueueConfig) (Policy, error) {
	c.MaxEvents = cmp.Or(c.MaxEvents, 1_000_000)
	c.Workers = cmp.Or(c.Workers, 16)
	c.Attempts = cmp.Or(c.Attempts, 20)
	c.RetryDelay = cmp.Or(c.RetryDelay, time.Second)
	c.Timeout = cmp.Or(c.Timeout, time.Minute)
	c.Logger = cmp.Or(c.Logger, new(log.Level(zerolog.WarnLevel)))
	return Policy{c}, errors.Join(
		within("MaxEvents", c.MaxEvents, 1, 1_000_000_000),
		within("Workers", c.Workers, 1, maxWorkers),
		within("Attempts", c.Attempts, 1, 1_000_000),
		within("RetryDelay", c.RetryDelay, time.Millisecond, MaxWait),
		within("Timeout", c.Timeout, time.Millisecond, MaxWait),
	)
}

func within[T cmp.Ordered](field string, value, least, most T) error {
	if value < least || value > most {
		return fmt.Errorf("QueueConfig.%s is %v; it must be from %v to %v", field, value, least, most)
	}
	return nil
}

// TenantWorkers is how many of one tenant's events a consumer handles at once.
func (p Policy) TenantWorkers() int { return (p.Workers + 1) / 2 }

// Failure says what becomes of a message that was not handled.
type Failure struct {
	Reason   string
	Attempts int
	// RetryIn is zero for a dead letter.
	RetryIn time.Duration
}

// Handle gives handle a stored message that has failed the given number of times. It returns nil on success.
// The end of ctx does not reach handle, so that a stop costs no attempt.
func (p Policy) Handle(ctx context.Context, handle inbound.EventFunc, message []byte, attempts int) *Failure {
	event, err := Decode(message)
	if err == nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), p.Timeout)
		defer cancel()
		if err = p.call(ctx, handle, event); err == nil {
			return nil
		}
	}

	failure := &Failure{Reason: storable(fmt.Sprint(err)), Attempts: attempts + 1}
	level, text := zerolog.ErrorLevel, "event dead-lettered"
	if failure.Attempts < p.Attempts && !errors.Is(err, inbound.ErrDeadLetter) {
		failure.RetryIn = backoff.Delay(failure.Attempts, p.RetryDelay, MaxWait)
		level, text = zerolog.WarnLevel, "event will be retried"
	}
	p.Logger.WithLevel(level).Str("tenant", event.Tenant).Str("source", event.Source).Str("event", event.ID).
		Int("attempts", failure.Attempts).Str("reason", failure.Reason).Msg(text)
	return failure
}

func (p Policy) call(ctx context.Context, handle inbound.EventFunc, event inbound.Event) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			// Only the runtime's own values are known not to quote the event.
			if fault, ok := cause.(runtime.Error); ok {
				err = fmt.Errorf("panic: %w", fault)
			} else {
				err = fmt.Errorf("panic with a %T, whose stack is in the log", cause)
			}
			p.Logger.Error().Str("event", event.ID).Bytes("stack", debug.Stack()).Msg("event handler panicked")
		}
	}()
	return handle(ctx, event)
}

// storable makes text fit an AMQP header and a PostgreSQL text column.
func storable(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), maxReason)], "\x00", "?"), "?")
}
