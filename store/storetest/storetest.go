// Package storetest is the one suite that every [store.Store] passes.
package storetest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/store"
)

// Run checks s against the contract. It uses ids of its own, so s may hold other entries.
func Run(t *testing.T, s store.Store) {
	t.Helper()
	for _, test := range []struct {
		name string
		run  func(subject)
	}{
		{"AbsentIdHoldsNothing", absent},
		{"CreateKeepsTheFirstValueAndItsExpiry", createKeepsFirst},
		{"SwapNeedsTheExactValue", swapNeedsExactValue},
		{"WritesMayArriveTwice", writesArriveTwice},
		{"ExpiredValueIsAbsent", expired},
		{"ValuesAreOpaqueBytes", opaqueBytes},
		{"ConcurrentCreatesHaveOneWinner", oneWinner},
		{"ConcurrentSwapsHaveOneWinner", oneSwapWinner},
		{"ConcurrentSwapsLoseNoUpdate", noLostUpdate},
		{"ConcurrentCallsGetTheirOwnResults", ownResults},
		{"ScanFindsEveryEntry", scanFindsAll},
		{"SkimCountsOrShortensEveryEntry", skimSifts},
		{"MemoryCoversWhatIsKept", remembers},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(subject{t, s, rand.Text()}) })
	}
}

// subject is a store under test, with an id that nothing else uses.
type subject struct {
	*testing.T
	store store.Store
	id    string
}

func (s subject) numbered(n int) subject {
	s.id += strconv.Itoa(n)
	return s
}

func (s subject) timed() context.Context {
	ctx, cancel := context.WithTimeout(s.Context(), 30*time.Second)
	s.Cleanup(cancel)
	return ctx
}

func (s subject) create(value string, ttl time.Duration) string {
	holds, err := s.store.Create(s.timed(), s.id, []byte(value), ttl)
	assert.NoError(s, err)
	return string(holds)
}

func (s subject) swap(old, value string, ttl time.Duration) []byte {
	holds, err := s.store.Swap(s.timed(), s.id, []byte(old), []byte(value), ttl)
	assert.NoError(s, err)
	return holds
}

func (s subject) get() store.Entry {
	entry, err := s.store.Get(s.timed(), s.id)
	assert.NoError(s, err)
	return entry
}

func (s subject) holds(value string, ttl time.Duration) {
	s.Helper()
	entry := s.get()
	assert.Equal(s, value, string(entry.Value))
	assert.LessOrEqual(s, entry.TTL, ttl)
	assert.Greater(s, entry.TTL, ttl-time.Minute)
}

func together(n int, f func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { f(i) })
	}
	all.Wait()
}

func absent(s subject) {
	assert.Nil(s, s.get().Value)
	assert.Nil(s, s.swap("old", "new", time.Hour))
	assert.Nil(s, s.swap("", "new", time.Hour))
	assert.Nil(s, s.get().Value)
}

func createKeepsFirst(s subject) {
	assert.Equal(s, "first", s.create("first", time.Hour))
	assert.Equal(s, "first", s.create("second", 400*24*time.Hour))
	s.holds("first", time.Hour)
}

func swapNeedsExactValue(s subject) {
	s.create("first", time.Hour)
	for _, wrong := range []string{"FIRST", "firs", "first ", "first\x00"} {
		assert.Equal(s, "first", string(s.swap(wrong, "second", 9*time.Hour)))
	}
	s.holds("first", time.Hour)
	assert.Equal(s, "second", string(s.swap("first", "second", 400*24*time.Hour)))
	s.holds("second", 400*24*time.Hour)
}

func writesArriveTwice(s subject) {
	s.create("first", time.Hour)
	assert.Equal(s, "first", s.create("first", 9*time.Hour))
	s.holds("first", time.Hour)
	s.swap("first", "second", 2*time.Hour)
	assert.Equal(s, "second", string(s.swap("first", "second", 9*time.Hour)))
	s.holds("second", 2*time.Hour)
	s.swap("second", "third", 3*time.Hour)
	assert.Equal(s, "third", string(s.swap("first", "second", 9*time.Hour)))
	s.holds("third", 3*time.Hour)
}

func expired(s subject) {
	s.create("first", time.Hour)
	s.swap("first", "brief", 30*time.Millisecond)
	require.Eventually(s, func() bool { return s.get().Value == nil }, 10*time.Second, 5*time.Millisecond)
	assert.Nil(s, s.swap("brief", "revived", time.Hour))
	assert.NotContains(s, s.scan(), s.id)
	assert.Equal(s, "second", s.create("second", time.Hour))
	s.holds("second", time.Hour)
}

func opaqueBytes(s subject) {
	large := make([]byte, 5<<20)
	_, _ = rand.Read(large)
	previous := "1"
	s.create(previous, time.Hour)
	for _, value := range []string{"1.0", "\x00", "\xff\xfe'\"\r\n", string(large), "end"} {
		assert.True(s, bytes.Equal([]byte(value), s.swap(previous, value, time.Hour)))
		assert.True(s, bytes.Equal([]byte(value), s.get().Value))
		previous = value
	}
}

func oneWinner(s subject) {
	seen := make([]string, 64)
	together(len(seen), func(i int) { seen[i] = s.create(strconv.Itoa(i), time.Hour) })
	winner := string(s.get().Value)
	for _, holds := range seen {
		assert.Equal(s, winner, holds)
	}
}

func oneSwapWinner(s subject) {
	s.create("first", time.Hour)
	seen := make([]string, 64)
	together(len(seen), func(i int) {
		s.numbered(i).create("so that the swaps set off together", time.Hour)
		seen[i] = string(s.swap("first", strconv.Itoa(i), time.Hour))
	})
	for _, holds := range seen {
		assert.Equal(s, string(s.get().Value), holds)
	}
}

func noLostUpdate(s subject) {
	const writers, each = 8, 10
	s.create("0", time.Hour)
	together(writers, func(writer int) {
		for done := 0; done < each && !s.Failed(); {
			old, count := string(s.get().Value), 0
			_, _ = fmt.Sscan(old, &count)
			if next := fmt.Sprint(count+1, writer); string(s.swap(old, next, time.Hour)) == next {
				done++
			}
		}
	})
	assert.Regexp(s, fmt.Sprintf("^%d ", writers*each), string(s.get().Value))
}

func ownResults(s subject) {
	together(200, func(i int) {
		own := s.numbered(i)
		assert.Equal(s, own.id, own.create(own.id, time.Hour))
		assert.Equal(s, own.id+"!", string(own.swap(own.id, own.id+"!", time.Hour)))
		own.holds(own.id+"!", time.Hour)
	})
}

func scanFindsAll(s subject) {
	const count = 75
	together(count, func(i int) { s.numbered(i).create(strconv.Itoa(i), time.Hour) })
	found := s.scan()
	for i := range count {
		entry := found[s.numbered(i).id]
		assert.Equal(s, strconv.Itoa(i), string(entry.Value))
		assert.InDelta(s, time.Hour, entry.TTL, float64(time.Minute))
	}
}

func skimSifts(s subject) {
	skimmer, ok := s.store.(store.Skimmer)
	if !ok {
		s.Skip("the store is not a store.Skimmer")
	}
	long, short := "\x00\xff"+s.id+"long", "\x01"+s.id
	values := []string{long, long + "!", short + "!", "\x00\xff" + s.id + " is kept, up to its head", "\x00"}
	for i, value := range values {
		s.numbered(i).create(value, time.Hour)
	}
	sieve := store.Sieve{Skip: [][]byte{[]byte(long), []byte(short)}, Head: len(long) + 4}
	found, skipped := map[string]string{}, 0
	for page, more := (store.Skimmed{}), true; more; more = page.Next != "" {
		var err error
		if page, err = skimmer.Skim(s.timed(), page.Next, sieve); errors.Is(err, errors.ErrUnsupported) {
			s.Skip(err)
		}
		require.NoError(s, err)
		skipped += page.Skipped
		for _, entry := range page.Entries {
			if strings.HasPrefix(entry.ID, s.id) {
				found[entry.ID] = string(entry.Value)
				assert.InDelta(s, time.Hour, entry.TTL, float64(time.Minute))
			}
		}
	}
	assert.Equal(s, map[string]string{s.numbered(3).id: values[3][:sieve.Head], s.numbered(4).id: values[4]}, found)
	assert.GreaterOrEqual(s, skipped, 3)
}

func remembers(s subject) {
	rememberer, ok := s.store.(store.Rememberer)
	if !ok {
		s.Skip("the store is not a store.Rememberer")
	}
	before, err := rememberer.Recall(s.timed())
	require.NoError(s, err)
	s.create("first", time.Hour)
	after, err := rememberer.Memory(s.timed(), s.id)
	require.NoError(s, err)
	assert.NotZero(s, after.Since)
	assert.Equal(s, before.Since, after.Since)
	assert.Equal(s, before.Lost, after.Lost)
	assert.WithinDuration(s, before.Now, after.Now, time.Minute)
}

func (s subject) scan() map[string]store.Entry {
	found := map[string]store.Entry{}
	for cursor := ""; ; {
		page, next, err := s.store.Scan(s.timed(), cursor, 20)
		require.NoError(s, err)
		for _, entry := range page {
			found[entry.ID] = entry
		}
		if cursor = next; cursor == "" {
			return found
		}
	}
}
