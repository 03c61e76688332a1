package redisstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/gqlonce/gqlonce/store"
)

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// Scan implements [store.Store]. On a cluster it takes the primaries in turn, and may miss entries whose slots move.
func (s *Store) Scan(ctx context.Context, cursor string, limit int) ([]store.Entry, string, error) {
	primaries, err := s.primaries(ctx)
	if err != nil {
		return nil, "", fmt.Errorf("redis: %w", err)
	}
	var index, position uint64
	if cursor != "" {
		_, err = fmt.Sscanf(cursor, "%d-%d", &index, &position)
	}
	if err != nil || index >= uint64(len(primaries)) {
		return nil, "", fmt.Errorf("redis: %q is not a cursor of this store", cursor)
	}
	// One node of a cluster would list its own share of the keys as if they were all.
	if _, err := primaries[index].inspect(ctx); err != nil {
		return nil, "", fmt.Errorf("redis: %w", err)
	}
	keys, position, err := primaries[index].client.ScanType(ctx, position, globEscaper.Replace(s.prefix)+"*", int64(limit), "string").Result()
	if err != nil {
		return nil, "", fmt.Errorf("redis: %w", err)
	}

	keys = slices.DeleteFunc(keys, func(key string) bool { return strings.HasPrefix(key, s.prefix+memoryID) })

	// Concurrent reads share pipelines.
	page, errs := make([]store.Entry, len(keys)), make([]error, len(keys))
	var reads sync.WaitGroup
	for i, key := range keys {
		reads.Go(func() { page[i], errs[i] = s.Get(ctx, strings.TrimPrefix(key, s.prefix)) })
	}
	reads.Wait()
	page = slices.DeleteFunc(page, func(e store.Entry) bool { return e.Value == nil })

	if position == 0 {
		index++
	}
	if cursor = ""; index < uint64(len(primaries)) {
		cursor = fmt.Sprintf("%d-%d", index, position)
	}
	return page, cursor, errors.Join(errs...)
}
