package inbound_test

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/store/memstore"
)

// part is a piece of a long SMS. All have one reference, as some phones' messages do.
func part(id string, number, total int, text string) *http.Request {
	return fromVonage(changed(vonageSMS(id, text),
		"concat", "true", "concat-ref", "7", "concat-part", strconv.Itoa(number), "concat-total", strconv.Itoa(total)))
}

func textsOf(events []inbound.Event) (texts []string) {
	for _, event := range events {
		texts = append(texts, event.SMS.Text)
	}
	return texts
}

func TestPartsThatReachSeveralGatewaysAtOnceAreOneMessage(t *testing.T) {
	server := testserver.Redis(t)
	rigs := []*rig{newRig(t, onRedis(t, server), vonageSender), newRig(t, onRedis(t, server), vonageSender)}
	texts := []string{"I ", "would ", "never ", "ever ", "say ", "yes"}
	var all sync.WaitGroup
	for i := range 3 * len(texts) {
		n := i / 3
		all.Go(func() {
			assert.Equal(t, http.StatusOK, rigs[i%2].status(part("m"+strconv.Itoa(n), n+1, len(texts), texts[n])))
		})
	}
	all.Wait()
	events := append(rigs[0].published(), rigs[1].published()...)
	require.Equal(t, []string{"I would never ever say yes"}, textsOf(events))
	assert.Equal(t, "m0:part:1:joined", events[0].ID)
	assert.Empty(t, events[0].Unreadable)
}

func TestPartIsAcknowledgedOnlyOnceItsMessageIsPublished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, memstore.New(), vonageSender, defaultTimeout)
		brokerIsBack := time.Now().Add(20 * time.Hour)
		r.publish = func(context.Context, inbound.Event) error {
			if time.Now().Before(brokerIsBack) {
				return errBroker
			}
			return nil
		}
		w := r.answer(part("b", 2, 2, "yes"))
		assert.Equal(t, http.StatusServiceUnavailable, w.Code)
		assert.Contains(t, w.Body.String(), "waiting for the others")

		assert.Equal(t, http.StatusServiceUnavailable, r.status(part("a", 1, 2, "I never said ")))
		time.Sleep(20 * time.Hour)
		events := r.accept(part("b", 2, 2, "yes"), part("a", 1, 2, "I never said "), part("b", 2, 2, "yes"))
		require.Equal(t, []string{"I never said yes"}, textsOf(events))
		assert.Contains(t, string(events[0].Body), "messageId=a")
	})
}

func TestPartsThatComeTogetherNeedNoRetryAndAreNoDuplicates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, memstore.New(), vonageSender, defaultTimeout)
		status := make(chan int)
		go func() { status <- r.status(part("a", 1, 2, "one ")) }()
		time.Sleep(time.Second)
		r.accept(part("b", 2, 2, "two"))
		assert.Equal(t, http.StatusOK, <-status)
		assert.Equal(t, []string{"one two"}, textsOf(r.published()))
		assert.Empty(t, r.dropped())
	})
}

func TestWhenAPartNeverComesTheRestIsPublishedAsIncomplete(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, memstore.New(), vonageSender, defaultTimeout)
		r.answer(part("a", 1, 3, "one "))
		r.answer(part("c", 3, 3, " three"))
		time.Sleep(4 * time.Minute)
		assert.Equal(t, http.StatusServiceUnavailable, r.status(part("a", 1, 3, "one ")))
		time.Sleep(time.Minute)
		events := r.accept(part("a", 1, 3, "one "), part("c", 3, 3, " three"))
		require.Equal(t, []string{"one \uFFFD three"}, textsOf(events))
		assert.Contains(t, events[0].Unreadable, "only 2 of its 3 parts")

		r.answer(part("b", 2, 3, "two"))
		time.Sleep(5 * time.Minute)
		events = r.accept(part("b", 2, 3, "two"))
		assert.Equal(t, "one two three", events[1].SMS.Text, "a late part completes its message")
		assert.Equal(t, "b:part:2:completed", events[1].ID)
		assert.Empty(t, events[1].Unreadable)

		r.answer(part("another", 2, 3, "2"))
		time.Sleep(5 * time.Minute)
		events = r.accept(part("another", 2, 3, "2"), part("a", 1, 3, "one "), part("b", 2, 3, "two"))
		assert.Equal(t, []string{"\uFFFD2\uFFFD"}, textsOf(events[2:]), "a message is completed once")
	})
}

func TestPartIsPublishedEvenIfTheSenderGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, memstore.New(), vonageSender, defaultTimeout)
		r.answer(part("a", 1, 3, "one "))
		r.answer(part("c", 3, 3, " three"))
		r.answer(part("x", 1, 2, "whole "))
		r.accept(part("y", 2, 2, "text"))
		time.Sleep(6 * time.Minute)
		assert.Equal(t, []string{"whole text", "one \uFFFD three"}, textsOf(r.published()))
		assert.Empty(t, r.dropped())
		assert.Len(t, r.accept(part("a", 1, 3, "one "), part("c", 3, 3, " three")), 2)
	})
}

func TestRetryEndsTheWaitForPartsAfterARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		records := memstore.New()
		stopped, started := newRig(t, records, vonageSender, defaultTimeout), newRig(t, records, vonageSender, defaultTimeout)
		stopped.answer(part("a", 1, 2, "one "))
		require.NoError(t, stopped.guard.Shutdown(t.Context()))
		time.Sleep(6 * time.Minute)
		assert.Equal(t, []string{"one \uFFFD"}, textsOf(started.accept(part("a", 1, 2, "one "))))
		assert.Empty(t, stopped.published())
	})
}

func TestSenderThatWaitsForEachPartsAnswerStillMakesOneWholeMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, memstore.New(), vonageSender, defaultTimeout)
		for i, text := range []string{"I ", "never said ", "yes"} {
			for try := 0; r.status(part("m"+strconv.Itoa(i), i+1, 3, text)) != http.StatusOK; try++ {
				require.Less(t, try, 10)
				time.Sleep(time.Minute)
			}
		}
		whole := slices.DeleteFunc(r.published(), func(e inbound.Event) bool { return e.Unreadable != "" })
		assert.Equal(t, []string{"I never said yes"}, textsOf(whole))
	})
}

func TestMessagesWithOneReferenceAreNotMixed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, memstore.New(), vonageSender, defaultTimeout)
		r.answer(part("abandoned", 2, 2, "yes"))
		time.Sleep(2 * time.Hour)
		for _, name := range []string{"x", "y"} {
			r.answer(part(name+"1", 1, 2, name+" begins, "))
			r.answer(fromVonage(changed(vonageSMS(name, "from another phone"), "msisdn", "14155550111", "concat-ref", "7", "concat-part", "2", "concat-total", "2")))
			r.accept(part(name+"2", 2, 2, name+" ends"))
		}
		assert.Equal(t, []string{"\uFFFDyes", "x begins, x ends", "y begins, y ends"}, textsOf(r.accept(part("x1", 1, 2, "x begins, "))))
	})
}

func TestPartWithNoRoomToWaitIsPublishedAsIncomplete(t *testing.T) {
	r := newRig(t, memstore.New(), vonageSender, func(c *inbound.Config) {
		c.Guard = made(guard.New(guard.Config{Store: memstore.New(), Scope: func(context.Context) string { return "" }, MaxAnswerBytes: 1024}))
	})
	text := strings.Repeat("x", 1000)
	events := r.accept(part("a", 1, 2, text), part("a", 1, 2, text))
	require.Equal(t, []string{text + "\uFFFD"}, textsOf(events))
	assert.Contains(t, events[0].Unreadable, "incomplete")
}

func TestPartGets503WhileTheStoreIsDown(t *testing.T) {
	server := testserver.Redis(t)
	r := newRig(t, onRedis(t, server), vonageSender)
	r.source.FailOpen = true
	server.Kill()
	assert.Equal(t, http.StatusServiceUnavailable, r.status(part("b", 2, 2, "yes")))
	assert.Empty(t, r.published())
	assert.Contains(t, r.logged(), "UNAVAILABLE")
}

func TestPartThatCannotBePlacedIsKeptButNotPassedOffAsAMessage(t *testing.T) {
	r := newRig(t, memstore.New(), vonageSender)
	events := r.accept(part("a", 1, 1, "whole"), part("b", 3, 2, "yes"), part("c", 1, 256, "yes"), part("d", 0, 0, "yes"))
	require.Len(t, events, 4)
	for i, event := range events {
		assert.Equal(t, i > 0, event.Unreadable != "")
	}
}
