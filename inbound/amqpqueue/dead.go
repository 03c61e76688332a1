package amqpqueue

import (
	"context"
	"errors"
	"iter"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/inbound/internal/delivery"
)

func (m message) letter() inbound.DeadLetter {
	return delivery.DeadLetter(m.body, m.reason, m.attempts, m.at)
}

// DeadLetters implements [inbound.Queue]. Listings and re-drives take turns, so do not start one inside the loop.
func (q *Queue) DeadLetters(ctx context.Context) iter.Seq2[inbound.DeadLetter, error] {
	return func(yield func(inbound.DeadLetter, error) bool) {
		more := true
		err := q.visitDead(ctx, func(_ context.Context, d amqp.Delivery) (verdict, error) {
			more = yield(q.names.read(d).letter(), nil)
			return verdict{last: !more}, nil
		})
		if err != nil && more {
			yield(inbound.DeadLetter{}, err)
		}
	}
}

// Redrive implements [inbound.Queue].
func (q *Queue) Redrive(ctx context.Context, pick func(inbound.DeadLetter) bool) (int, error) {
	var moved int
	var full error
	err := q.visitDead(ctx, func(ctx context.Context, d amqp.Delivery) (verdict, error) {
		m := q.names.read(d)
		if !pick(m.letter()) {
			return verdict{}, nil
		}
		err := q.send(ctx, m.home, message{body: m.body, home: m.home})
		if err == nil {
			moved++
		} else if errors.Is(err, inbound.ErrQueueFull) {
			full = err
			return verdict{}, nil
		}
		return verdict{remove: err == nil}, err
	})
	return moved, errors.Join(err, full)
}

func (q *Queue) visitDead(ctx context.Context, visit visitor) error {
	return q.calls.Run(ctx, func(ctx context.Context) error {
		return q.visit(ctx, func(conn *connection) error { return conn.browse(ctx, q.names.dead(), visit) })
	})
}
