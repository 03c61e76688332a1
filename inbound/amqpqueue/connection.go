package amqpqueue

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	dialTimeout  = 10 * time.Second
	closeTimeout = time.Second
)

// connection owns its socket: the client's calls take no context, and only closing the socket ends them.
type connection struct {
	*amqp.Connection
	socket socket
}

// socket closes itself when a read fails, as it does when heartbeats stop, which frees blocked writes.
type socket struct{ net.Conn }

func (s socket) Read(b []byte) (int, error) {
	n, err := s.Conn.Read(b)
	if err != nil {
		s.Close()
	}
	return n, err
}

// dial connects, and declares what all tenants share.
func (q *Queue) dial(ctx context.Context, role string) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	c := &connection{}
	keep := func() bool { return true }
	config := amqp.Config{
		Properties: amqp.NewConnectionProperties(),
		Dial: func(network, address string) (_ net.Conn, err error) {
			if c.socket.Conn, err = new(net.Dialer).DialContext(ctx, network, address); err != nil {
				return nil, err
			}
			keep = c.abortWhen(ctx)
			return c.socket, nil
		},
	}
	config.Properties.SetClientConnectionName(string(q.names) + " " + role)
	var err error
	if c.Connection, err = amqp.DialConfig(q.url, config); err == nil {
		err = q.declareShared(c)
	}
	if err != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("connect to RabbitMQ: %w", err) // The deferred cancel closes the socket.
	}
	if err != nil || !keep() {
		// The client would report a handshake that was cut short as a wrong password.
		return nil, fmt.Errorf("connect to RabbitMQ: %w", ctx.Err())
	}
	return c, nil
}

// abortWhen breaks the connection when ctx ends, unless keep is called first.
func (c *connection) abortWhen(ctx context.Context) (keep func() bool) {
	return context.AfterFunc(ctx, c.abort)
}

func (c *connection) abort() { c.socket.Close() }

// close says goodbye, on the given channels first so that their acknowledgements count, if the broker listens.
func (c *connection) close(channels ...*amqp.Channel) {
	defer c.abort()
	defer time.AfterFunc(closeTimeout, c.abort).Stop()
	for _, channel := range channels {
		channel.Close()
	}
	c.Close()
}

// try gives f a channel of its own, since the broker closes a channel to refuse a call.
func (c *connection) try(f func(*amqp.Channel) error) error {
	channel, err := c.Channel()
	if err != nil {
		return err
	}
	defer channel.Close()
	return f(channel)
}

// find fails with the code NotFound if queue is missing or unavailable.
func (c *connection) find(queue string) error {
	_, err := c.length(queue)
	return err
}

// length counts the messages in queue that no consumer holds. It fails as find does.
func (c *connection) length(queue string) (n int, err error) {
	err = c.try(func(channel *amqp.Channel) error {
		state, err := channel.QueueDeclarePassive(queue, true, false, false, false, nil)
		n = state.Messages
		return err
	})
	return n, err
}

// deleted tells a queue that is missing from one that is unavailable.
func deleted(err error) bool {
	return replyCode(err) == amqp.NotFound && strings.Contains(err.Error(), "no queue")
}

func replyCode(err error) int {
	if reply, ok := errors.AsType[*amqp.Error](err); ok {
		return reply.Code
	}
	return 0
}

// refused reports whether err comes of a setting, so that waiting will not cure it.
func refused(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, unreadable := errors.AsType[*fs.PathError](err)
	code := replyCode(err)
	return untrusted || unreadable || code == amqp.AccessRefused || code == amqp.NotAllowed || code == amqp.PreconditionFailed
}
