// Package amqpqueue queues inbound events in RabbitMQ 3.10 or later, in one quorum queue for each tenant.
//
// It declares all that it needs, connects again by itself, and uses no plugin.
package amqpqueue

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/inbound/internal/delivery"
	"github.com/gqlonce/gqlonce/internal/backoff"
)

// Queue is an [inbound.Queue] on RabbitMQ.
type Queue struct {
	url    string
	names  names
	policy delivery.Policy
	// maxHold is how long a fetched event may wait for a worker.
	maxHold time.Duration

	calls   *delivery.Calls
	stop    context.CancelFunc
	stopped chan struct{}
	depths  atomic.Int64 // calls of Depth

	mu      sync.Mutex    // guards the fields below
	current *publisher    // nil during an outage
	outage  error         // why it is nil
	changed chan struct{} // closed when they change
}

var _ inbound.Queue = (*Queue)(nil)

// Option changes a setting that only this queue has.
type Option func(*Queue)

// WithPrefix starts the names of the exchange and the queues, so that applications can share a virtual host.
// It is 1 to 64 letters, digits, "-" or "_". The default is "gqlonce".
func WithPrefix(prefix string) Option { return func(q *Queue) { q.names = names(prefix) } }

// startTimeout outlasts the three seconds for which RabbitMQ delays its refusal of a login.
const startTimeout = 5 * time.Second

var validPrefix = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// New returns a queue on the broker at url, which is amqp:// or amqps://. It fails if the broker refuses the login,
// the virtual host or the declarations; one that does not answer does not stop it. No error holds the password.
func New(ctx context.Context, url string, config inbound.QueueConfig, options ...Option) (*Queue, error) {
	policy, err := delivery.NewPolicy(config)
	q := &Queue{
		url: url, names: "gqlonce", policy: policy, maxHold: delivery.MaxWait, calls: delivery.NewCalls(),
		stopped: make(chan struct{}), changed: make(chan struct{}), outage: errors.New("RabbitMQ has not answered yet"),
	}
	for _, option := range options {
		option(q)
	}
	if !validPrefix.MatchString(string(q.names)) {
		err = fmt.Errorf(`the prefix %q must be 1 to 64 letters, digits, "-" or "_"`, q.names)
	}
	if err = errors.Join(err, checkURL(url)); err != nil {
		return nil, fmt.Errorf("amqpqueue: %w", err)
	}

	tried := q.changed
	var life context.Context
	life, q.stop = context.WithCancel(context.Background())
	go q.stayConnected(life)
	select {
	case <-tried:
	case <-time.After(startTimeout):
	case <-ctx.Done():
	}
	if _, _, outage := q.state(); refused(outage) {
		q.Close()
		return nil, fmt.Errorf("amqpqueue: %w", outage)
	}
	return q, nil
}

// checkURL does not pass on the parser's errors, which quote the URL.
func checkURL(url string) error {
	scheme, rest, _ := strings.Cut(url, "://")
	if scheme != "amqp" && scheme != "amqps" {
		return errors.New("the URL must start with amqp:// or amqps://")
	}
	// An unescaped password can pass for a host and a path, which errors do show.
	end := strings.IndexAny(rest, "/?#")
	if _, err := amqp.ParseURI(url); err != nil || end >= 0 && strings.Contains(rest[end:], "@") {
		return errors.New("the URL must be amqp://user:password@host:port/vhost, with special characters percent-encoded")
	}
	return nil
}

// Close implements [inbound.Queue].
func (q *Queue) Close() {
	q.calls.Close()
	q.stop()
	<-q.stopped
}

// Publish implements [inbound.Publisher]. During an outage it waits for the broker until ctx ends.
// A tenant's first event is delivered at once, but its Publish takes over a second, until the new queue is safe.
func (q *Queue) Publish(ctx context.Context, event inbound.Event) error {
	body, err := delivery.Encode(event)
	if err != nil {
		return err
	}
	home := q.names.tenant(event.Tenant)
	return q.send(ctx, home, message{home: home, body: body})
}

// send stores m in a queue. If the connection breaks first it sends m again, so m may be stored twice.
func (q *Queue) send(ctx context.Context, queue string, m message) error {
	return q.publishing(ctx, func(p *publisher) error { return p.store(queue, m.publishing()) })
}

// publishing calls f on each publisher in turn, until one does not break or ctx ends.
func (q *Queue) publishing(ctx context.Context, f func(*publisher) error) error {
	for {
		p, changed, outage := q.state()
		if p != nil {
			if outage = p.do(ctx, f); !errors.Is(outage, errBroken) {
				return outage
			}
		}
		select {
		case <-changed:
		case <-q.stopped:
			return inbound.ErrQueueClosed
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), outage)
		}
	}
}

func (q *Queue) state() (current *publisher, changed <-chan struct{}, outage error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.current, q.changed, q.outage
}

func (q *Queue) setState(current *publisher, outage error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	close(q.changed)
	q.current, q.outage, q.changed = current, outage, make(chan struct{})
}

// stayConnected keeps a publisher open until ctx ends.
func (q *Queue) stayConnected(ctx context.Context) {
	defer close(q.stopped)
	q.repeat(ctx, "publisher", func() error {
		p, err := q.openPublisher(ctx)
		if err == nil {
			q.setState(p, nil)
			err = p.run(ctx)
		}
		q.setState(nil, err)
		return err
	})
}

// repeat calls connect until ctx ends. It logs each new cause, and a lasting one once a minute.
func (q *Queue) repeat(ctx context.Context, role string, connect func() error) {
	var last string
	var logged time.Time
	for ok := true; ok; ok = backoff.Sleep(ctx, delivery.RetryPause) {
		cause := fmt.Sprint(connect())
		if ctx.Err() == nil && (cause != last || time.Since(logged) > time.Minute) {
			last, logged = cause, time.Now()
			q.policy.Logger.Warn().Str("role", role).Str("error", cause).Msg("no connection to RabbitMQ")
		}
	}
}
