package redisstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gqlonce/gqlonce/store"
)

const (
	// memoryID starts the name of every key that is about the store's memory, after the prefix.
	memoryID = "memory:"
	// factsLife stands for ever. A server that evicts only keys with an expiry is refused anyway.
	factsLife   = 20 * 365 * 24 * time.Hour
	syncTimeout = 2 * time.Second
)

var (
	_ store.Rememberer   = (*Store)(nil)
	_ store.LossAccepter = (*Store)(nil)
)

// Memory implements [store.Rememberer]. The reply to a claim has already shown whether its primary has lost anything.
func (s *Store) Memory(ctx context.Context, id string) (store.Memory, error) {
	n, err := s.primary(ctx, s.prefix+id)
	if err != nil {
		return store.Memory{}, fmt.Errorf("redis: %w", err)
	}
	k := s.recollection.knowledge(n.anchor())
	restarted := !k.calmAt.IsZero() && !s.allowDataLoss
	if restarted {
		select {
		case <-time.After(time.Until(k.calmAt)):
		case <-ctx.Done():
			return store.Memory{}, fmt.Errorf("redis: waiting to hear whether a restart lost anything: %w", ctx.Err())
		}
	}
	if restarted || !k.settled {
		if s.recollection.memory().Since.IsZero() {
			return s.Recall(ctx)
		}
		err = s.sync(ctx, n, true)
	}
	if restarted && err == nil {
		s.recollection.update(k.anchor, func(now *knowledge) {
			if now.calmAt.Equal(k.calmAt) {
				now.calmAt = time.Time{}
			}
		})
	}
	return s.memory(), err
}

func (s *Store) memory() store.Memory {
	m := s.recollection.memory()
	m.Tolerated = s.allowDataLoss
	return m
}

// Recall implements [store.Rememberer].
func (s *Store) Recall(ctx context.Context) (store.Memory, error) {
	// All primaries are read first, so that one which lacks the facts takes the others' and does not start afresh.
	err := s.syncAll(ctx, false)
	if err == nil {
		err = s.syncAll(ctx, true)
	}
	return s.memory(), err
}

// AcceptLoss implements [store.LossAccepter]. It writes nothing unless there is a loss to accept.
func (s *Store) AcceptLoss(ctx context.Context) (store.Memory, error) {
	err := s.syncAll(ctx, false)
	was := s.memory()
	if err != nil || was.Lost.IsZero() {
		return was, err
	}
	s.recollection.accept()
	return was, s.syncAll(ctx, true)
}

func (s *Store) syncAll(ctx context.Context, mend bool) error {
	return s.eachPrimary(ctx, func(n *node) error { return s.sync(ctx, n, mend) })
}

func (s *Store) eachPrimary(ctx context.Context, do func(*node) error) error {
	primaries, err := s.primaries(ctx)
	errs := make([]error, len(primaries))
	var all sync.WaitGroup
	for i, n := range primaries {
		all.Go(func() { errs[i] = do(n) })
	}
	all.Wait()
	return errors.Join(append(errs, err)...)
}

// sync reads a primary's facts and, if mend is set, adds to them what the instance knows.
func (s *Store) sync(ctx context.Context, n *node, mend bool) error {
	anchor := n.anchor()
	// A swap that matches nothing is a read that a replica refuses. A replica's lag would look like a loss.
	next := command{kind: swap, key: anchor, old: []byte("-"), value: []byte("+"), ttl: factsLife}
	for range maxSends {
		if anchor == "" { // It holds no records.
			return nil
		}
		before := s.recollection.knowledge(anchor)
		entry, err := s.do(ctx, next)
		if err == nil {
			err = s.observe(&before, &glimpse{facts: entry.Value})
		}
		if err != nil || !mend {
			return err
		}
		found, _ := parseFacts(entry.Value)
		next.kind, next.old, next.value = swap, entry.Value, s.recollection.completed(found).encode()
		if bytes.Equal(next.old, next.value) {
			return nil
		}
		if entry.Value == nil {
			next.kind = create
		}
	}
	return fmt.Errorf("redis: %s: %w", anchor, errChanged)
}

func (o *options) observe(before *knowledge, g *glimpse) error {
	lost, err := o.recollection.observe(before, g)
	if lost {
		o.logger.Error().Str("key", before.anchor).Msg("Redis has lost records, so keys that were used before now may be forgotten")
	}
	return err
}

// heart looks at idle primaries, to learn of other instances' writes and to see whether any write has been lost.
// It is a chain of timers, which ends by itself once the client is closed.
type heart struct {
	store *Store
	once  sync.Once
}

func (h *heart) start() { h.once.Do(func() { time.AfterFunc(beatEvery, h.beat) }) }

func (h *heart) beat() {
	ctx, cancel := context.WithTimeout(context.Background(), syncTimeout)
	defer cancel()
	err := h.store.eachPrimary(ctx, func(n *node) error {
		if k := h.store.recollection.knowledge(n.anchor()); k.settled && time.Since(k.seen) < beatEvery/2 {
			return nil
		}
		return h.store.sync(ctx, n, true)
	})
	if !errors.Is(err, redis.ErrClosed) {
		time.AfterFunc(beatEvery, h.beat)
	}
}
