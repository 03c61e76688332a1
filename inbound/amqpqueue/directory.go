package amqpqueue

import (
	"context"
	"crypto/rand"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/gqlonce/gqlonce/inbound/internal/delivery"
	"github.com/gqlonce/gqlonce/internal/backoff"
)

// The types of news: the queue was missing until now, or it was there.
const madeNews, foundNews = "made", "found"

// rereadAfter is long enough for the entries that a killed reader held to be back in the directory.
const rereadAfter = 5 * time.Second

// followNews delivers the name of each queue that is announced from now on.
func (c *consumer) followNews() (<-chan amqp.Delivery, error) {
	own := string(c.names) + ".worker." + rand.Text()
	if err := declareOwn(c.channel, own); err != nil {
		return nil, err
	}
	if err := c.channel.QueueBind(own, "", c.names.news(), false, nil); err != nil {
		return nil, err
	}
	return c.channel.Consume(own, own, true, false, false, false, nil)
}

// readDirectory sends the name of each queue that was announced before. It reads twice, and renews the second time.
func (c *consumer) readDirectory(ctx context.Context, found chan<- string) {
	send := func(queue string) error {
		select {
		case found <- queue:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for _, renew := range []bool{false, true} {
		read := func() error {
			return c.visit(ctx, func(conn *connection) error { return c.eachListed(ctx, conn, renew, send) })
		}
		for err := read(); err != nil && backoff.Sleep(ctx, delivery.RetryPause); err = read() {
			c.policy.Logger.Warn().Err(err).Msg("cannot read the directory of queues; trying again")
		}
		if renew || !backoff.Sleep(ctx, rereadAfter) {
			return
		}
	}
}

// eachListed calls f with each name in the directory, and drops repeated entries. With renew it also replaces each entry,
// since every reading adds to the broker's log, and the oldest entry keeps that from being trimmed.
func (q *Queue) eachListed(ctx context.Context, conn *connection, renew bool, f func(queue string) error) error {
	seen := map[string]bool{}
	return conn.browse(ctx, q.names.directory(), func(ctx context.Context, entry amqp.Delivery) (verdict, error) {
		queue := string(entry.Body)
		if seen[queue] {
			return verdict{remove: true}, nil
		}
		seen[queue] = true
		if err := f(queue); err != nil {
			return verdict{}, err
		}
		renew = renew && q.relist(ctx, queue) == nil
		return verdict{remove: renew}, nil
	})
}

func (q *Queue) relist(ctx context.Context, queue string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	return q.publishing(ctx, func(p *publisher) error { return p.list(queue) })
}
