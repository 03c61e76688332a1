package amqpqueue

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/semaphore"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/inbound/internal/delivery"
	"github.com/gqlonce/gqlonce/internal/backoff"
)

const (
	// retryPrefetch is how many retries of one delay a consumer holds until they are due.
	retryPrefetch = 64
	// probeEvery is the wait before a queue that is unavailable, as in a cluster without its majority, is tried again.
	probeEvery = 5 * time.Second
	// fetchedWait lets the client hand over the deliveries that it has buffered.
	fetchedWait = 20 * time.Millisecond
)

// consumer is one connection of one call of Consume.
type consumer struct {
	*Queue
	handle inbound.EventFunc
	// workers serves waiters in order, and each tenant has one waiter at most. That makes the turns fair.
	workers *semaphore.Weighted
	conn    *connection
	channel *amqp.Channel

	subscribed map[string]bool // false: to be tried again
	ended      chan string     // queues whose subscription the broker ended
	tasks      sync.WaitGroup
}

// Consume implements [inbound.Queue].
func (q *Queue) Consume(ctx context.Context, handle inbound.EventFunc) error {
	return q.calls.Run(ctx, func(ctx context.Context) error {
		workers := semaphore.NewWeighted(int64(q.policy.Workers))
		var draining sync.WaitGroup // A slow handler must not delay the next connection.
		defer draining.Wait()
		q.repeat(ctx, "consumer", func() error {
			conn, err := q.dial(ctx, "consumer")
			if err != nil {
				return err
			}
			c := &consumer{Queue: q, handle: handle, workers: workers, conn: conn, subscribed: map[string]bool{}, ended: make(chan string)}
			defer draining.Go(c.drain)
			return c.run(ctx)
		})
		return nil
	})
}

// run subscribes to each queue in the directory, until the connection breaks or ctx ends.
func (c *consumer) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stuck, unstuck := delivery.Linger(ctx)
	defer unstuck()
	defer c.conn.abortWhen(stuck)()

	var err error
	if c.channel, err = c.conn.Channel(); err != nil {
		return err
	}
	news, err := c.followNews()
	if err != nil {
		return err
	}
	found := make(chan string)
	c.tasks.Go(func() { c.readDirectory(ctx, found) })
	closed := c.channel.NotifyClose(make(chan *amqp.Error, 1))
	probe := time.NewTicker(probeEvery)
	defer probe.Stop()
	for err == nil {
		select {
		case entry, open := <-news:
			if !open {
				return errBroken
			}
			// RabbitMQ 3.10 may move a subscription from a deleted queue to its successor, and then deliver nothing.
			if entry.Type == madeNews && c.subscribed[string(entry.Body)] {
				return fmt.Errorf("%s was made anew", entry.Body)
			}
			err = c.subscribe(ctx, string(entry.Body))
		case queue := <-found:
			err = c.subscribe(ctx, queue)
		case queue := <-c.ended:
			return fmt.Errorf("the subscription to %s ended", queue)
		case <-probe.C:
			for queue := range c.subscribed {
				err = errors.Join(err, c.subscribe(ctx, queue))
			}
		case cause := <-closed:
			return broken(cause)
		case <-ctx.Done():
			return nil
		}
	}
	return err
}

// drain waits for the handlers. Closing then gives back what was fetched and not started.
func (c *consumer) drain() {
	c.tasks.Wait()
	if c.channel == nil {
		c.conn.close()
		return
	}
	c.conn.close(c.channel)
}

func (c *consumer) subscribe(ctx context.Context, queue string) error {
	serve, prefetch := c.serveTenant, 2*c.policy.TenantWorkers()
	if c.names.isRetry(queue) {
		serve, prefetch = c.serveRetries, retryPrefetch
	} else if !c.names.isTenant(queue) {
		return nil
	}
	if c.subscribed[queue] {
		return nil
	}
	// Subscribing to a missing queue would close the channel that all tenants share.
	err := c.conn.find(queue)
	if replyCode(err) == amqp.NotFound {
		if c.subscribed[queue] = false; deleted(err) {
			delete(c.subscribed, queue) // Whoever makes it again lists it again.
		}
		return nil
	}
	if err == nil {
		err = c.channel.Qos(prefetch, 0, false)
	}
	if err != nil {
		return err
	}
	deliveries, err := c.channel.Consume(queue, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	c.subscribed[queue] = true
	c.tasks.Go(func() {
		serve(ctx, queue, deliveries)
		select {
		case c.ended <- queue:
		case <-ctx.Done():
		}
	})
	return nil
}

// until yields deliveries until ctx ends, and then those that were fetched already.
func until(ctx context.Context, deliveries <-chan amqp.Delivery) iter.Seq[amqp.Delivery] {
	return func(yield func(amqp.Delivery) bool) {
		stopping := ctx.Done()
		var stopped <-chan time.Time
		for {
			select {
			case d, open := <-deliveries:
				if !open || !yield(d) {
					return
				}
			case <-stopping:
				stopping, stopped = nil, time.After(fetchedWait)
			case <-stopped:
				return
			}
		}
	}
}

func (c *consumer) settle(ctx context.Context, d amqp.Delivery, m message, failure *delivery.Failure) {
	if failure == nil {
		_ = d.Ack(false) // Otherwise it is delivered again.
		return
	}
	m.attempts, m.reason, m.at = failure.Attempts, failure.Reason, time.Now().Add(failure.RetryIn)
	next := c.names.dead()
	if failure.RetryIn > 0 {
		next = c.names.retry(failure.RetryIn)
	}
	c.policy.Record(ctx, func(ctx context.Context) error { return c.move(ctx, d, next, m) })
}

// move acknowledges d only once queue has confirmed m, so that a crash between the two can only duplicate it.
func (c *consumer) move(ctx context.Context, d amqp.Delivery, queue string, m message) error {
	if c.channel.IsClosed() {
		return nil // The broker has taken d back.
	}
	if err := c.send(ctx, queue, m); err != nil {
		return err
	}
	_ = d.Ack(false)
	return nil
}

// serveRetries sends each retry home when it is due. Expiry in the broker could do that too,
// but there a few retries for one full queue hold up those of every tenant.
func (c *consumer) serveRetries(ctx context.Context, queue string, deliveries <-chan amqp.Delivery) {
	for d := range until(ctx, deliveries) {
		c.tasks.Go(func() { c.sendHome(ctx, queue, d) })
	}
}

func (c *consumer) sendHome(ctx context.Context, queue string, d amqp.Delivery) {
	m := c.names.read(d)
	if !backoff.Sleep(ctx, min(time.Until(m.at), delivery.MaxWait)) {
		return
	}
	c.policy.Record(ctx, func(ctx context.Context) error {
		err := c.move(ctx, d, m.home, m.requeued())
		if errors.Is(err, inbound.ErrQueueFull) {
			m.at = time.Now().Add(delivery.RetryPause)
			return c.move(ctx, d, queue, m)
		}
		return err
	})
}
