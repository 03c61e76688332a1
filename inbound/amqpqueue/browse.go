package amqpqueue

import (
	"context"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/gqlonce/gqlonce/internal/backoff"
)

const (
	lockPoll    = 50 * time.Millisecond
	restorePoll = 5 * time.Millisecond
)

// verdict is what a visit decides about a message.
type verdict struct{ remove, last bool }

type visitor func(context.Context, amqp.Delivery) (verdict, error)

// visit gives f a connection of its own, which breaks when ctx ends.
func (q *Queue) visit(ctx context.Context, f func(*connection) error) error {
	conn, err := q.dial(ctx, "browser")
	if err != nil {
		return err
	}
	defer conn.close()
	defer conn.abortWhen(ctx)()
	if err = f(conn); err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// browse shows visit the messages that queue holds when it starts.
func (c *connection) browse(ctx context.Context, queue string, visit visitor) error {
	if err := lock(ctx, c, queue); err != nil {
		return err
	}
	return c.try(func(channel *amqp.Channel) error { return visitAll(ctx, channel, queue, visit) })
}

// lock waits for other visitors, since the messages that one holds are hidden from the rest.
// The lock ends with the connection.
func lock(ctx context.Context, conn *connection, queue string) error {
	for {
		err := conn.try(func(channel *amqp.Channel) error { return declareOwn(channel, queue+".lock") })
		if replyCode(err) != amqp.ResourceLocked || !backoff.Sleep(ctx, lockPoll) {
			return err
		}
	}
}

// visitAll holds each message that stays, unacknowledged, and gives them back at the end.
func visitAll(ctx context.Context, channel *amqp.Channel, queue string, visit visitor) error {
	var staying int
	for seen, total := 0, 1; seen < total; seen++ {
		d, found, err := channel.Get(queue, false)
		if err != nil {
			return err
		}
		if !found {
			break
		}
		if seen == 0 {
			total += int(d.MessageCount)
		}
		decided, err := visit(ctx, d)
		if decided.remove {
			err = d.Ack(false)
		} else {
			staying++
		}
		if err != nil {
			return err
		}
		if decided.last {
			break
		}
	}
	return restore(ctx, channel, queue, staying)
}

// restore waits a while for the messages to be back, so that the next visitor sees them.
func restore(ctx context.Context, channel *amqp.Channel, queue string, held int) error {
	if held == 0 {
		return nil
	}
	ready := func() (int, error) {
		state, err := channel.QueueDeclarePassive(queue, true, false, false, false, nil)
		return state.Messages, err
	}
	before, err := ready()
	if err == nil {
		err = channel.Nack(0, true, true)
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	for now := before; err == nil && now < before+held && backoff.Sleep(ctx, restorePoll); {
		now, err = ready()
	}
	return err
}
