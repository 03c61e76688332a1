// Package memstore keeps records in the process's memory, for tests.
// It forgets them on exit and shares them with no other process, so it protects nothing in production.
package memstore

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gqlonce/gqlonce/store"
)

// Store is a [store.Store] in memory.
type Store struct {
	made    time.Time
	mu      sync.Mutex
	items   map[string]item
	sweepAt int // the size at which expired items are next removed
}

var (
	_ store.Store      = (*Store)(nil)
	_ store.Rememberer = (*Store)(nil)
	_ store.Inspector  = (*Store)(nil)
)

type item struct {
	value   []byte
	expires time.Time
}

// New returns an empty store.
func New() *Store {
	return &Store{made: time.Now(), items: map[string]item{}}
}

// Create implements [store.Store].
func (s *Store) Create(_ context.Context, id string, value []byte, ttl time.Duration) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if held := s.read(id).Value; held != nil {
		return held, nil
	}
	now := time.Now()
	if len(s.items) >= s.sweepAt {
		maps.DeleteFunc(s.items, func(_ string, it item) bool { return !it.expires.After(now) })
		s.sweepAt = 2*len(s.items) + 64
	}
	s.items[id] = item{value, now.Add(ttl)}
	return value, nil
}

// Swap implements [store.Store].
func (s *Store) Swap(_ context.Context, id string, old, value []byte, ttl time.Duration) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if held := s.read(id).Value; held == nil || !bytes.Equal(held, old) {
		return held, nil
	}
	s.items[id] = item{value, time.Now().Add(ttl)}
	return value, nil
}

// Get implements [store.Store].
func (s *Store) Get(_ context.Context, id string) (store.Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.read(id), nil
}

// Scan implements [store.Store].
func (s *Store) Scan(_ context.Context, cursor string, limit int) ([]store.Entry, string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var page []store.Entry
	for _, id := range slices.Sorted(maps.Keys(s.items)) {
		if entry := s.read(id); id > cursor && entry.Value != nil {
			if page = append(page, entry); len(page) == limit {
				return page, id, nil
			}
		}
	}
	return page, "", nil
}

// Memory implements [store.Rememberer].
func (s *Store) Memory(ctx context.Context, _ string) (store.Memory, error) { return s.Recall(ctx) }

// Recall implements [store.Rememberer].
func (s *Store) Recall(context.Context) (store.Memory, error) {
	return store.Memory{Now: time.Now(), Since: s.made}, nil
}

// Inspect implements [store.Inspector].
func (*Store) Inspect(context.Context) (store.Durability, error) {
	return store.Durability{Detail: "The records are in the memory of one process, and end with it."}, nil
}

func (s *Store) read(id string) store.Entry {
	it := s.items[id]
	if ttl := time.Until(it.expires); ttl > 0 {
		return store.Entry{ID: id, Value: it.value, TTL: ttl}
	}
	return store.Entry{ID: id}
}
