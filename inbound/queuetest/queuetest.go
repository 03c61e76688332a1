// Package queuetest is the one suite that every [inbound.Queue] passes.
package queuetest

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/gqlonce/gqlonce/inbound"
)

// patience ends a test that would otherwise hang. It is no claim about speed.
const patience = 2 * time.Minute

// OpenFunc opens the queue at an address.
type OpenFunc func(ctx context.Context, address string, config inbound.QueueConfig) (inbound.Queue, error)

// Backend is a kind of queue under test.
type Backend struct {
	Open OpenFunc
	// Empty returns the address of a queue that holds nothing.
	Empty func(t *testing.T) string
	// Inject stores raw bytes as a message of a tenant that has published before.
	Inject func(t *testing.T, address, tenant string, message []byte)
}

// Run checks a backend against the contract. The package's TestMain must call [Child].
func Run(t *testing.T, backend Backend) {
	t.Helper()
	for _, test := range []struct {
		name string
		run  func(subject)
	}{
		{"EventsArriveWholeAtALaterWorker", arriveWhole},
		{"AnyTenantHasAQueueOfItsOwn", anyTenant},
		{"TwoWorkersHandleEachEventOnce", twoWorkers},
		{"ABacklogDoesNotHoldUpOtherTenants", backlog},
		{"SlowEventsLeaveRoomForOtherTenants", slowTenant},
		{"FullQueueRefusesUntilItDrains", fullQueue},
		{"OversizedEventIsRefused", oversized},
		{"FailuresBackOffThenDieWithTheirReason", backOff},
		{"HandlerMayGiveUpAtOnce", giveUp},
		{"RedriveMovesOnlyWhatIsPicked", redrive},
		{"ListingKeepsDeadLetters", listingKeeps},
		{"DepthCountsWaitingEventsAndDeadLetters", depth},
		{"RetriesAndRedrivesOutlastAFullQueue", outlastFull},
		{"FirstFormatIsReadAndTheUnknownIsKept", formats},
		{"KilledConsumersEventIsDeliveredAgain", killedConsumer},
		{"StopLetsHandlersFinishAndSpendsNothing", gracefulStop},
		{"CloseEndsConsumeAndRefusesCalls", closing},
	} {
		t.Run(test.name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			test.run(subject{t, backend, ctx, backend.Empty(t)})
		})
	}
}

const childAddress = "QUEUETEST_CHILD_ADDRESS"

// Child returns at once, except in the process that the suite starts in order to kill it.
// There it takes events, prints their ids and never finishes them.
func Child(open OpenFunc) {
	address := os.Getenv(childAddress)
	if address == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	q, err := open(ctx, address, inbound.QueueConfig{})
	if err == nil {
		err = q.Consume(ctx, func(ctx context.Context, event inbound.Event) error {
			fmt.Println(event.ID)
			<-ctx.Done()
			return ctx.Err()
		})
	}
	cancel()
	fmt.Println("not killed:", err)
	os.Exit(1)
}

// subject is an empty queue under test.
type subject struct {
	*testing.T
	backend Backend
	ctx     context.Context
	address string
}

func (s subject) open(config inbound.QueueConfig) inbound.Queue {
	s.Helper()
	config.Logger = new(zerolog.Nop())
	q, err := s.backend.Open(s.ctx, s.address, config)
	require.NoError(s, err)
	s.Cleanup(q.Close)
	return q
}

func event(tenant, id string) inbound.Event {
	return inbound.Event{Source: "carrier", Tenant: tenant, ID: id}
}

func (s subject) publish(q inbound.Queue, tenant, id string) {
	s.Helper()
	require.NoError(s, q.Publish(s.ctx, event(tenant, id)))
}

// publishMany publishes n events at once, and returns their ids.
func (s subject) publishMany(q inbound.Queue, tenant string, n int) (ids []string) {
	s.Helper()
	var all errgroup.Group
	all.SetLimit(256)
	for i := range n {
		id := tenant + strconv.Itoa(i)
		ids = append(ids, id)
		all.Go(func() error { return q.Publish(s.ctx, event(tenant, id)) })
	}
	require.NoError(s, all.Wait())
	return ids
}

// fill publishes until a refusal, since a queue may overshoot its bound a little. It returns the accepted ids.
func (s subject) fill(q inbound.Queue, tenant string) (ids []string) {
	s.Helper()
	for i := range 100 {
		id := "filler" + strconv.Itoa(i)
		if err := q.Publish(s.ctx, event(tenant, id)); err != nil {
			require.ErrorIs(s, err, inbound.ErrQueueFull)
			return ids
		}
		ids = append(ids, id)
	}
	require.Fail(s, "the queue has no bound")
	return nil
}

// consume starts a consumer. stop waits for it.
func (s subject) consume(q inbound.Queue, handle inbound.EventFunc) (stop func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	done := make(chan error, 1)
	go func() { done <- q.Consume(ctx, handle) }()
	stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(s, <-done)
	})
	s.Cleanup(stop)
	return stop
}

// inbox is a handler that accepts every event.
type inbox chan inbound.Event

func newInbox() inbox { return make(inbox, 4096) }

func (in inbox) handle(_ context.Context, event inbound.Event) error {
	in <- event
	return nil
}

func (s subject) ids(in inbox, n int) (ids []string) {
	s.Helper()
	for range n {
		ids = append(ids, receive(s, in).ID)
	}
	return ids
}

func receive[T any](s subject, from <-chan T) (value T) {
	s.Helper()
	select {
	case value = <-from:
	case <-s.ctx.Done():
		require.Fail(s, "nothing arrived")
	}
	return value
}

// await blocks a handler until c is closed or the test is over.
func (s subject) await(c <-chan struct{}) {
	select {
	case <-c:
	case <-s.ctx.Done():
	}
}

func (s subject) list(q inbound.Queue) (letters []inbound.DeadLetter) {
	s.Helper()
	for letter, err := range q.DeadLetters(s.ctx) {
		require.NoError(s, err)
		letters = append(letters, letter)
	}
	return letters
}

// dead waits until there are n dead letters.
func (s subject) dead(q inbound.Queue, n int) []inbound.DeadLetter {
	s.Helper()
	for poll := time.Tick(20 * time.Millisecond); ; receive(s, poll) {
		if letters := s.list(q); len(letters) >= n {
			require.Len(s, letters, n)
			return letters
		}
	}
}

// bury turns the n events that are queued into dead letters.
func (s subject) bury(q inbound.Queue, n int) []inbound.DeadLetter {
	s.Helper()
	defer s.consume(q, func(context.Context, inbound.Event) error { return inbound.ErrDeadLetter })()
	return s.dead(q, n)
}

func all(inbound.DeadLetter) bool { return true }
