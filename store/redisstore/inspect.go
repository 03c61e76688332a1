package redisstore

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/gqlonce/gqlonce/store"
)

var _ store.Inspector = (*Store)(nil)

// Inspect implements [store.Inspector]. A cluster is durable if each of its primaries is.
func (s *Store) Inspect(ctx context.Context) (store.Durability, error) {
	var (
		mu      sync.Mutex // guards the two below
		durable = true
		details []string
	)
	err := s.eachPrimary(ctx, func(n *node) error {
		pipe := n.client.Pipeline()
		survey := queueSurvey(ctx, pipe, true)
		if err := n.exec(ctx, pipe); err != nil {
			return err
		}
		found, err := survey.result()
		own := found.durability(s.skipReplicas)
		mu.Lock()
		defer mu.Unlock()
		durable, details = durable && own.Durable, append(details, own.Detail)
		return err
	})
	if err != nil {
		return store.Durability{}, fmt.Errorf("redis: %w", err)
	}
	slices.Sort(details)
	return store.Durability{Durable: durable, Detail: strings.Join(slices.Compact(details), " ")}, nil
}

func (s settings) durability(skipReplicas bool) store.Durability {
	switch forgets, evicts := s.whyForgets(skipReplicas), s.whyEvicts(); {
	case forgets != "":
		return store.Durability{Detail: "Redis may forget records: " + forgets + "."}
	case evicts != "":
		return store.Durability{Detail: "Redis may evict records: " + evicts + "."}
	case s.hasReplica():
		return store.Durability{Durable: true, Detail: "Redis has a replica to confirm each write."}
	case s.showsFsync():
		return store.Durability{Durable: true, Detail: "Redis syncs each write to its append-only file."}
	default:
		return store.Durability{Durable: true, Detail: "Redis has an append-only file, but does not show how often it is synced."}
	}
}
