package amqpqueue_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/inbound/amqpqueue"
	"github.com/gqlonce/gqlonce/inbound/internal/delivery"
	"github.com/gqlonce/gqlonce/inbound/queuetest"
	"github.com/gqlonce/gqlonce/internal/testserver"
)

const patience = time.Minute

func TestMain(m *testing.M) {
	queuetest.Child(open)
	goleak.VerifyTestMain(m)
}

// open takes a prefix and a URL, with a space between.
func open(ctx context.Context, address string, config inbound.QueueConfig) (inbound.Queue, error) {
	prefix, url, _ := strings.Cut(address, " ")
	return amqpqueue.New(ctx, url, config, amqpqueue.WithPrefix(prefix))
}

// site is one test's part of the shared broker.
type site struct {
	*testing.T
	broker *testserver.RabbitMQServer
	prefix string
}

func (s site) start(config inbound.QueueConfig) inbound.Queue {
	config.Logger = new(zerolog.Nop())
	q, err := open(s.Context(), s.prefix+" "+s.broker.URL(), config)
	require.NoError(s, err)
	s.Cleanup(q.Close)
	return q
}

func (s site) queueOf(tenant string) string {
	return s.prefix + ".tenant." + delivery.QueueName(tenant)
}

// raw runs f on a connection of its own.
func (s site) raw(f func(*amqp.Channel) error) {
	conn, err := amqp.Dial(s.broker.URL())
	require.NoError(s, err)
	defer conn.Close()
	channel, err := conn.Channel()
	require.NoError(s, err)
	require.NoError(s, f(channel))
}

func (s site) delete(queue string) {
	s.raw(func(channel *amqp.Channel) error {
		_, err := channel.QueueDelete(queue, false, false, false)
		return err
	})
}

func (s site) publish(q inbound.Queue, limit time.Duration, event inbound.Event) error {
	ctx, cancel := context.WithTimeout(s.Context(), limit)
	defer cancel()
	return q.Publish(ctx, event)
}

func (s site) mustPublish(q inbound.Queue, tenant, id string) {
	s.Helper()
	require.NoError(s, s.publish(q, patience, inbound.Event{Tenant: tenant, ID: id}))
}

// consume runs a consumer, and returns a function that waits until it has accepted the given ids.
func (s site) consume(q inbound.Queue, handle inbound.EventFunc) (await func(ids ...string)) {
	var accepted sync.Map
	go func() {
		_ = q.Consume(s.Context(), func(ctx context.Context, event inbound.Event) error {
			err := handle(ctx, event)
			if err == nil {
				accepted.Store(event.ID, true)
			}
			return err
		})
	}()
	return func(ids ...string) {
		s.Helper()
		require.EventuallyWithT(s, func(c *assert.CollectT) {
			for _, id := range ids {
				_, ok := accepted.Load(id)
				require.True(c, ok, "%s has not arrived", id)
			}
		}, patience, 10*time.Millisecond)
	}
}

func accept(context.Context, inbound.Event) error { return nil }

func (s site) awaitDead(q inbound.Queue) (first inbound.DeadLetter) {
	require.Eventually(s, func() bool {
		for letter, err := range q.DeadLetters(s.Context()) {
			first = letter
			return err == nil
		}
		return false
	}, patience, 20*time.Millisecond)
	return first
}

// TestRabbitMQ shares one broker, since each takes seconds to start.
func TestRabbitMQ(t *testing.T) {
	broker := testserver.RabbitMQ(t)
	run := func(name string, test func(site)) {
		t.Run(name, func(t *testing.T) { test(site{t, broker, rand.Text()}) })
	}
	// These come first, while there are few queues to recover.
	run("NewQueuesFirstEventSurvivesAKill", killedAfterFirstEvent)
	run("NothingIsLostWhenTheBrokerIsKilled", brokerKilled)
	run("ManyBackloggedTenantsDoNotPassTheBrokersTimeLimit", backloggedTenants)
	run("EventThatWaitedTooLongIsKeptThoughItsQueueIsFull", overdueWhileFull)
	queuetest.Run(t, queuetest.Backend{
		Open:  open,
		Empty: func(*testing.T) string { return rand.Text() + " " + broker.URL() },
		Inject: func(t *testing.T, address, tenant string, message []byte) {
			s := site{t, broker, strings.Fields(address)[0]}
			s.raw(func(channel *amqp.Channel) error {
				require.NoError(t, channel.Confirm(false))
				confirmation, err := channel.PublishWithDeferredConfirm("", s.queueOf(tenant), false, false, amqp.Publishing{Body: message})
				require.True(t, err != nil || confirmation.Wait())
				return err
			})
		},
	})
	run("WrongLoginIsNamedWithoutThePassword", wrongLogin)
	run("WhatWasDeletedIsMadeAgain", deleted)
	run("DirectoryKeepsOneEntryForEachQueue", directoryStaysSmall)
	run("QueueMadeWithAnotherBoundIsStillUsed", otherBound)
	run("RetryOutlivesItsWorkerAndItsSettings", retryOutlives)
	run("EventThatKeepsKillingItsConsumerIsDeadLettered", poison)
	run("PublishAndCloseEndWhileTheBrokerIsFrozen", frozen)
	run("AlarmFailsPublishesButNotConsumers", alarm)
}

func brokerKilled(s site) {
	q := s.start(inbound.QueueConfig{RetryDelay: 50 * time.Millisecond})
	restarted := make(chan struct{})
	var tried sync.Map
	await := s.consume(q, func(_ context.Context, event inbound.Event) error {
		if _, again := tried.LoadOrStore(event.ID, true); again {
			return nil
		}
		if event.ID == "dead" {
			return inbound.ErrDeadLetter
		}
		return errors.New("every event is retried once")
	})
	s.mustPublish(q, "a", "dead")
	s.awaitDead(q)

	// The kill falls among publishes, deliveries and retries.
	var ids []string
	var publishers sync.WaitGroup
	midway := make(chan struct{})
	for p := range 8 {
		mine := make([]string, 100)
		for i := range mine {
			mine[i] = fmt.Sprint(p, "-", i)
		}
		ids = append(ids, mine...)
		publishers.Go(func() {
			for i, id := range mine {
				if p == 0 && i == 50 {
					close(midway)
				} else if i == 99 {
					<-restarted
				}
				assert.NoError(s, s.publish(q, patience, inbound.Event{Tenant: strconv.Itoa(p % 3), ID: id}))
			}
		})
	}
	<-midway
	s.broker.Kill()
	late := s.start(inbound.QueueConfig{})
	assert.ErrorIs(s, s.publish(late, 100*time.Millisecond, inbound.Event{}), context.DeadlineExceeded)
	s.broker.Restart()
	close(restarted)
	publishers.Wait()
	s.mustPublish(late, "a", "late")

	moved, err := late.Redrive(s.Context(), func(inbound.DeadLetter) bool { return true })
	require.NoError(s, err)
	assert.Positive(s, moved)
	await(append(ids, "late", "dead")...)
}

func wrongLogin(s site) {
	for url, cause := range map[string]string{
		"amqp://guest:hunter2@" + s.broker.Addr: "username or password",
		s.broker.URL() + "elsewhere":            "vhost",
	} {
		_, err := amqpqueue.New(s.Context(), url, inbound.QueueConfig{Logger: new(zerolog.Nop())})
		require.ErrorContains(s, err, cause)
		assert.NotContains(s, err.Error(), "hunter2")
	}
}

func deleted(s site) {
	q := s.start(inbound.QueueConfig{})
	await := s.consume(q, func(_ context.Context, event inbound.Event) error {
		if event.ID == "hopeless" {
			return inbound.ErrDeadLetter
		}
		return nil
	})
	s.mustPublish(q, "acme", "first")
	await("first")

	s.delete(s.queueOf("acme"))
	s.mustPublish(q, "acme", "after the queue")
	await("after the queue")

	s.raw(func(channel *amqp.Channel) error { return channel.ExchangeDelete(s.prefix+".events", false, false) })
	s.mustPublish(q, "acme", "after the exchange")
	await("after the exchange")

	s.delete(s.prefix + ".dead")
	s.mustPublish(q, "acme", "hopeless")
	assert.Equal(s, "hopeless", s.awaitDead(q).Event.ID)
	q.Close()

	s.mustPublish(s.start(inbound.QueueConfig{}), "acme", "before the directory")
	s.delete(s.prefix + ".directory")
	s.mustPublish(s.start(inbound.QueueConfig{}), "acme", "after the directory")
	s.consume(s.start(inbound.QueueConfig{}), accept)("before the directory", "after the directory")
}

func killedAfterFirstEvent(s site) {
	q := s.start(inbound.QueueConfig{})
	s.mustPublish(q, "acme", "first")
	s.broker.Restart()
	s.consume(q, accept)("first")
}

func directoryStaysSmall(s site) {
	for i := range 5 {
		s.mustPublish(s.start(inbound.QueueConfig{}), "acme", strconv.Itoa(i))
	}
	s.consume(s.start(inbound.QueueConfig{}), accept)("0", "4")
	require.Eventually(s, func() bool {
		var state amqp.Queue
		s.raw(func(channel *amqp.Channel) (err error) {
			state, err = channel.QueueDeclarePassive(s.prefix+".directory", true, false, false, false, nil)
			return err
		})
		return state.Messages == 1
	}, patience, 20*time.Millisecond)
}

func otherBound(s site) {
	s.mustPublish(s.start(inbound.QueueConfig{MaxEvents: 10}), "acme", "old")
	s.raw(func(channel *amqp.Channel) error {
		return channel.QueueUnbind(s.queueOf("acme"), s.queueOf("acme"), s.prefix+".events", nil)
	})
	q := s.start(inbound.QueueConfig{MaxEvents: 20})
	s.mustPublish(q, "acme", "new")
	s.consume(q, accept)("old", "new")
}

func retryOutlives(s site) {
	first := s.start(inbound.QueueConfig{RetryDelay: 300 * time.Millisecond})
	s.mustPublish(first, "acme", "retried")
	ctx, stop := context.WithCancel(s.Context())
	defer stop()
	require.NoError(s, first.Consume(ctx, func(context.Context, inbound.Event) error {
		stop()
		return errors.New("not yet")
	}))
	first.Close()

	q := s.start(inbound.QueueConfig{RetryDelay: time.Minute, Attempts: 2})
	s.consume(q, func(context.Context, inbound.Event) error { return errors.New("never") })
	assert.Equal(s, 2, s.awaitDead(q).Attempts)
}

func poison(s site) {
	q := s.start(inbound.QueueConfig{})
	s.mustPublish(q, "acme", "poison")
	for range delivery.MaxLost + 1 {
		s.raw(func(channel *amqp.Channel) error {
			deliveries, err := channel.Consume(s.queueOf("acme"), "", false, false, false, false, nil)
			select {
			case <-deliveries:
				return err
			case <-time.After(patience):
				return errors.New("the event was given up on too soon")
			}
		})
	}
	letter := s.awaitDead(q)
	assert.Equal(s, "poison", letter.Event.ID)
	assert.Equal(s, delivery.LostReason, letter.Reason)

	_, err := q.Redrive(s.Context(), func(inbound.DeadLetter) bool { return true })
	require.NoError(s, err)
	s.consume(q, accept)("poison")
}

func frozen(s site) {
	q, closed := s.start(inbound.QueueConfig{}), s.start(inbound.QueueConfig{})
	s.mustPublish(q, "acme", "before")
	s.consume(closed, accept)("before")
	s.broker.Signal(syscall.SIGSTOP)
	defer s.broker.Signal(syscall.SIGCONT)
	require.Eventually(s, func() bool { // The signal takes a moment to stop every thread.
		return s.publish(q, 200*time.Millisecond, inbound.Event{Tenant: "acme"}) != nil
	}, patience, time.Millisecond)

	for range 12 { // More than the socket's buffers hold.
		err := s.publish(q, 50*time.Millisecond, inbound.Event{Tenant: "acme", Body: make([]byte, 1<<20)})
		require.ErrorIs(s, err, context.DeadlineExceeded)
	}
	closed.Close()
	impatient, cancel := context.WithTimeout(s.Context(), 100*time.Millisecond)
	defer cancel()
	late, err := open(impatient, s.prefix+" "+s.broker.URL(), inbound.QueueConfig{})
	require.NoError(s, err)
	defer late.Close()

	s.broker.Signal(syscall.SIGCONT)
	s.mustPublish(q, "acme", "after")
	s.consume(late, accept)("after")
}

func alarm(s site) {
	q := s.start(inbound.QueueConfig{})
	s.mustPublish(q, "acme", "before")
	s.broker.Control("set_vm_memory_high_watermark", "0.000001")
	require.Eventually(s, func() bool {
		err := s.publish(q, 100*time.Millisecond, inbound.Event{Tenant: "acme"})
		return err != nil && strings.Contains(err.Error(), "low on memory")
	}, patience, 10*time.Millisecond)
	await := s.consume(q, accept)
	await("before")

	s.broker.Control("set_vm_memory_high_watermark", "0.4")
	require.Eventually(s, func() bool {
		return s.publish(q, patience, inbound.Event{Tenant: "acme", ID: "after"}) == nil
	}, patience, 10*time.Millisecond)
	await("after")
}

func TestWrongURLIsNamedWithoutThePassword(t *testing.T) {
	for _, url := range []string{
		"guest:hunter2@127.0.0.1", "http://guest:hunter2@127.0.0.1", "amqp://guest:hunter2@127.0.0.1:port",
		"amqp://guest:hunter2%@127.0.0.1", "amqp://guest:hunter2/x@127.0.0.1", "amqp://guest:12/hunter2@127.0.0.1",
	} {
		_, err := amqpqueue.New(t.Context(), url, inbound.QueueConfig{})
		require.ErrorContains(t, err, "the URL must", url)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestUnreachableBrokerDoesNotStopStartUp(t *testing.T) {
	url := fmt.Sprintf("amqp://guest:hunter2@127.0.0.1:%d", testserver.FreePort(t))
	q, err := amqpqueue.New(t.Context(), url, inbound.QueueConfig{Logger: new(zerolog.Nop())})
	require.NoError(t, err)
	defer q.Close()
	err = site{T: t}.publish(q, 50*time.Millisecond, inbound.Event{})
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.ErrorContains(t, err, "connection refused")
	assert.NotContains(t, err.Error(), "hunter2")
}

// backloggedTenants fetches 6 seconds of work, from a broker that allows 2.5.
func backloggedTenants(s site) {
	const tenants, each, workers, takes = 10, 4, 4, 600 * time.Millisecond
	limits := "application:set_env(rabbit, consumer_timeout, %d), application:set_env(rabbit, channel_tick_interval, %d)."
	s.broker.Control("eval", fmt.Sprintf(limits, 2500, 100))
	defer s.broker.Control("eval", fmt.Sprintf(limits, 1_800_000, 60_000))

	config := inbound.QueueConfig{Workers: workers, Logger: new(zerolog.Nop())}
	q, err := amqpqueue.New(s.Context(), s.broker.URL(), config, amqpqueue.WithPrefix(s.prefix), amqpqueue.WithMaxHold(500*time.Millisecond))
	require.NoError(s, err)
	defer q.Close()
	var ids []string
	var all errgroup.Group
	for i := range tenants * each {
		ids = append(ids, strconv.Itoa(i))
		all.Go(func() error {
			return q.Publish(s.Context(), inbound.Event{Tenant: strconv.Itoa(i % tenants), ID: strconv.Itoa(i)})
		})
	}
	require.NoError(s, all.Wait())

	var mu sync.Mutex
	var handled []string
	s.consume(q, func(_ context.Context, event inbound.Event) error {
		time.Sleep(takes)
		mu.Lock()
		defer mu.Unlock()
		handled = append(handled, event.ID)
		return nil
	})(ids...)
	q.Close()
	assert.ElementsMatch(s, ids, handled)
}

func overdueWhileFull(s site) {
	config := inbound.QueueConfig{Workers: 1, MaxEvents: 1, Logger: new(zerolog.Nop())}
	q, err := amqpqueue.New(s.Context(), s.broker.URL(), config, amqpqueue.WithPrefix(s.prefix), amqpqueue.WithMaxHold(500*time.Millisecond))
	require.NoError(s, err)
	defer q.Close()
	release := make(chan struct{})
	free := sync.OnceFunc(func() { close(release) })
	defer free()
	await := s.consume(q, func(context.Context, inbound.Event) error { <-release; return nil })

	var ids []string
	require.Eventually(s, func() bool { // Keeps the queue full, until an event has had to go by way of a retry.
		if id := rand.Text(); q.Publish(s.Context(), inbound.Event{Tenant: "acme", ID: id}) == nil {
			ids = append(ids, id)
		}
		conn, err := amqp.Dial(s.broker.URL())
		if err != nil {
			return false
		}
		defer conn.Close()
		channel, err := conn.Channel()
		if err == nil {
			_, err = channel.QueueDeclarePassive(s.prefix+".retry.500", true, false, false, false, nil)
		}
		return err == nil
	}, patience, 20*time.Millisecond)
	free()
	await(ids...)
}
