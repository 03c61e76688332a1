package redisstore

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// cluster is the part of [redis.ClusterClient] that finds primaries. Its own pipelines will not do,
// because they cannot send WAIT on the connection that wrote.
type cluster interface {
	MasterForKey(ctx context.Context, key string) (*redis.Client, error)
	ForEachMaster(ctx context.Context, f func(context.Context, *redis.Client) error) error
	ReloadState(ctx context.Context)
}

// primary returns the node that holds key.
func (s *Store) primary(ctx context.Context, key string) (*node, error) {
	if s.cluster == nil {
		return s.single, nil
	}
	if !s.routed.Load() { // The first look-up calls the servers, and may outlast ctx.
		if _, err := s.primaries(ctx); err != nil {
			return nil, err
		}
	}
	client, err := s.cluster.MasterForKey(ctx, key)
	if err != nil {
		return nil, err
	}
	return s.nodeOf(client), nil
}

// primaries returns every node, ordered by address.
func (s *Store) primaries(ctx context.Context) ([]*node, error) {
	if s.cluster == nil {
		return []*node{s.single}, nil
	}
	var (
		mu    sync.Mutex
		nodes []*node
		err   error
	)
	if late := within(ctx, func() {
		err = s.cluster.ForEachMaster(ctx, func(_ context.Context, client *redis.Client) error {
			mu.Lock()
			defer mu.Unlock()
			nodes = append(nodes, s.nodeOf(client))
			s.routed.Store(true)
			return nil
		})
	}); late != nil {
		return nil, late
	}
	slices.SortFunc(nodes, func(a, b *node) int { return cmp.Compare(a.bounded.Options().Addr, b.bounded.Options().Addr) })
	return nodes, err
}

func (s *Store) nodeOf(client *redis.Client) *node {
	n, ok := s.nodes.Load(client)
	if !ok {
		n, _ = s.nodes.LoadOrStore(client, newNode(client, &s.options, true, s.anchorOn(client)))
	}
	return n.(*node)
}

// anchorOn returns a function that names a primary's anchor: the first of a fixed series of keys whose slot it has.
// So every instance picks the same one, and a slot that moves takes its anchor's history with it.
func (s *Store) anchorOn(client *redis.Client) func() string {
	const candidates = 100_000 // With this many, a primary of one slot almost surely has one.
	var (
		mu     sync.Mutex
		anchor string
		found  time.Time
	)
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(found) < recheckEvery {
			return anchor
		}
		anchor, found = "", time.Now()
		for i := 0; i < candidates && anchor == ""; i++ {
			key := s.anchorName(i)
			if owner, err := s.cluster.MasterForKey(context.Background(), key); owner == client {
				anchor = key
			} else if err != nil || strings.Contains(s.prefix, "}") { // A tag in the prefix puts every key in one slot.
				break
			}
		}
		return anchor
	}
}

func (o *options) anchorName(i int) string { return o.prefix + memoryID + "{" + strconv.Itoa(i) + "}" }

// sibling connects, for one redirected call, to a member that the cluster client may not know yet.
func (s *Store) sibling(n *node, addr string) (other *node, done func()) {
	settings := *n.bounded.Options()
	settings.Addr, settings.MinIdleConns, settings.PushNotificationProcessor = addr, 0, nil
	client := redis.NewClient(&settings)
	other = newNode(client, n.options, true, func() string { return "" })
	for _, known := range s.nodes.Range {
		if known := known.(*node); known.bounded.Options().Addr == addr {
			other.anchor = known.anchor
		}
	}
	other.warned, other.largeWrites, other.largeReads = true, n.largeWrites, n.largeReads
	return other, func() { _ = client.Close() }
}
