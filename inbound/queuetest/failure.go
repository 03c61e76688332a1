package queuetest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/inbound"
)

func backOff(s subject) {
	const delay = 150 * time.Millisecond
	q := s.open(inbound.QueueConfig{Attempts: 3, RetryDelay: delay, Timeout: 10 * time.Millisecond})
	reasons := map[string]string{"fails": "shop is down", "panics": "panic", "hangs": "deadline exceeded"}
	calls := map[string]chan time.Time{}
	for id := range reasons {
		calls[id] = make(chan time.Time, 100)
		s.publish(q, "acme", id)
	}
	s.consume(q, func(ctx context.Context, event inbound.Event) error {
		calls[event.ID] <- time.Now()
		switch event.ID {
		case "panics":
			panic("the private body")
		case "hangs":
			<-ctx.Done()
			return ctx.Err()
		}
		return errors.New("shop is down \x00\xff" + strings.Repeat("!", 1<<20))
	})

	for _, letter := range s.dead(q, len(reasons)) {
		assert.Contains(s, letter.Reason, reasons[letter.Event.ID])
		assert.NotContains(s, letter.Reason, "private")
		assert.Equal(s, 3, letter.Attempts)
		assert.WithinDuration(s, time.Now(), letter.At, patience)
		times := calls[letter.Event.ID]
		require.Len(s, times, 3)
		first, second, third := <-times, <-times, <-times
		const rounding = 2 * time.Millisecond
		assert.Greater(s, second.Sub(first), delay-rounding)
		assert.Greater(s, third.Sub(second), 2*delay-rounding)
	}
}

func giveUp(s subject) {
	q := s.open(inbound.QueueConfig{})
	s.publish(q, "acme", "hopeless")
	s.consume(q, func(context.Context, inbound.Event) error {
		return fmt.Errorf("no such workspace: %w", inbound.ErrDeadLetter)
	})
	letter := s.dead(q, 1)[0]
	assert.Equal(s, event("acme", "hopeless"), letter.Event)
	assert.Equal(s, 1, letter.Attempts)
	assert.Contains(s, letter.Reason, "no such workspace")
}

func redrive(s subject) {
	q := s.open(inbound.QueueConfig{})
	picked := s.publishMany(q, "picked", 70)
	s.publishMany(q, "left", 3)
	s.bury(q, 73)

	moved, err := q.Redrive(s.ctx, func(letter inbound.DeadLetter) bool { return letter.Event.Tenant == "picked" })
	require.NoError(s, err)
	assert.Equal(s, 70, moved)
	assert.Len(s, s.list(q), 3)

	var ids []string
	for _, letter := range s.bury(q, 73) {
		assert.Equal(s, 1, letter.Attempts, "attempts start afresh")
		ids = append(ids, letter.Event.ID)
	}
	assert.Subset(s, ids, picked)
}

func listingKeeps(s subject) {
	q := s.open(inbound.QueueConfig{})
	s.publishMany(q, "acme", 3)
	letters := s.bury(q, 3)
	for _, err := range q.DeadLetters(s.ctx) {
		require.NoError(s, err)
		break
	}
	var listers sync.WaitGroup
	for range 2 { // Together they pass RabbitMQ 4's default delivery limit.
		listers.Go(func() {
			for range 12 {
				var listed []inbound.DeadLetter
				for letter, err := range q.DeadLetters(s.ctx) {
					assert.NoError(s, err)
					listed = append(listed, letter)
				}
				assert.ElementsMatch(s, letters, listed)
			}
		})
	}
	listers.Wait()
}

func depth(s subject) {
	q, observer := s.open(inbound.QueueConfig{RetryDelay: time.Minute}), s.open(inbound.QueueConfig{})
	expect := func(waiting, dead int) {
		s.Helper()
		require.EventuallyWithT(s, func(c *assert.CollectT) {
			gotWaiting, gotDead, err := observer.Depth(s.ctx)
			require.NoError(c, err)
			assert.Equal(c, []int{waiting, dead}, []int{gotWaiting, gotDead})
		}, patience/4, 20*time.Millisecond)
	}
	expect(0, 0)
	s.publishMany(q, "acme", 2)
	expect(2, 0)
	s.bury(q, 2)

	s.publish(q, "acme", "retried")
	in := newInbox()
	stop := s.consume(q, func(_ context.Context, event inbound.Event) error {
		in <- event
		return errors.New("not yet")
	})
	receive(s, in)
	stop()
	s.publishMany(q, "acme", 3)
	s.publishMany(q, "other", 4)
	for range 40 { // Looking changes nothing, however often.
		expect(8, 2)
	}

	observer.Close()
	_, _, err := observer.Depth(s.ctx)
	assert.ErrorIs(s, err, inbound.ErrQueueClosed)
}

func outlastFull(s subject) {
	q := s.open(inbound.QueueConfig{MaxEvents: 3, Workers: 1, RetryDelay: time.Millisecond})
	s.publish(q, "acme", "dead")
	s.bury(q, 1)

	s.publish(q, "acme", "retried")
	in, started, full, release := newInbox(), make(chan struct{}), make(chan struct{}), make(chan struct{})
	var failed atomic.Bool
	s.consume(q, func(ctx context.Context, event inbound.Event) error {
		if !failed.Swap(true) {
			close(started)
			s.await(full)
			return errors.New("not yet")
		}
		s.await(release)
		return in.handle(ctx, event)
	})
	receive(s, started)
	fillers := s.fill(q, "acme")
	moved, err := q.Redrive(s.ctx, all)
	assert.ErrorIs(s, err, inbound.ErrQueueFull)
	assert.Zero(s, moved)

	close(full)
	assert.Len(s, s.list(q), 1)
	close(release)
	assert.ElementsMatch(s, append(fillers, "retried"), s.ids(in, len(fillers)+1))
	require.Eventually(s, func() bool {
		moved, _ := q.Redrive(s.ctx, all)
		return moved == 1
	}, patience, 10*time.Millisecond)
	assert.Equal(s, "dead", receive(s, in).ID)
}

func formats(s subject) {
	q := s.open(inbound.QueueConfig{})
	in := newInbox()
	s.consume(q, in.handle)
	s.publish(q, "acme", "own")
	receive(s, in)

	// This is what the first release stored. It must never be edited.
	s.backend.Inject(s.T, s.address, "acme", []byte(`{"format":1,"event":{"source":"carrier","id":"SM1","tenant":"acme",`+
		`"receivedAt":"2027-01-02T03:04:05Z","contentType":"text/plain","body":"aGk=","sms":{"from":"+1","to":"+2","text":"hi"}}}`))
	assert.Equal(s, inbound.Event{
		Source: "carrier", ID: "SM1", Tenant: "acme", ReceivedAt: time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC),
		ContentType: "text/plain", Body: []byte("hi"), SMS: &inbound.SMS{From: "+1", To: "+2", Text: "hi"},
	}, receive(s, in))

	reasons := map[string]string{"\x00 not JSON": "cannot be decoded", `{"format":1}`: "cannot be decoded", `{"format":99}`: "later release"}
	for message := range reasons {
		s.backend.Inject(s.T, s.address, "acme", []byte(message))
	}
	for _, letter := range s.dead(q, len(reasons)) {
		require.Contains(s, reasons, string(letter.Undecoded))
		assert.Contains(s, letter.Reason, reasons[string(letter.Undecoded)])
	}
	assert.Empty(s, in)
}
