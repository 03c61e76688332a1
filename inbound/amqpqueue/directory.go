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

// readDirectory sends the name of each queue that was announced before, and drops repeated entries.
// It reads twice. The second time it also replaces each entry, since the oldest one pins the broker's log.
func (c *consumer) readDirectory(ctx context.Context, found chan<- string) {
	for _, replace := range []bool{false, true} {
		read := func() error {
			seen := map[string]bool{}
			return c.browse(ctx, c.names.directory(), func(ctx context.Context, entry amqp.Delivery) (verdict, error) {
				queue := string(entry.Body)
				if seen[queue] {
					return verdict{remove: true}, nil
				}
				seen[queue] = true
				select {
				case found <- queue:
				case <-ctx.Done():
					return verdict{}, ctx.Err()
				}
				replace = replace && c.relist(ctx, queue) == nil
				return verdict{remove: replace}, nil
			})
		}
		for err := read(); err != nil && backoff.Sleep(ctx, delivery.RetryPause); err = read() {
			c.policy.Logger.Warn().Err(err).Msg("cannot read the directory of queues; trying again")
		}
		if replace || !backoff.Sleep(ctx, rereadAfter) {
			return
		}
	}
}

func (c *consumer) relist(ctx context.Context, queue string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	return c.publishing(ctx, func(p *publisher) error { return p.list(queue) })
}
