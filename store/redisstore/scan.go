package redisstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gqlonce/gqlonce/store"
)

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// skimKeys is how many keys one script looks at. The server runs nothing else meanwhile, which is about 3 ms.
const skimKeys = 1000

// skimScript returns the next position, the number of values that it skipped, and then each other's key, head and TTL.
// A user who may not run GETRANGE gets the same result, at the cost of copying whole values within the server.
var skimScript = newScript(" flags=no-writes,allow-cross-slot-keys", `
local position, pattern, count, own, head = unpack(ARGV, 1, 5)
local skip, sizes, longest = {}, {}, 1
for i = 6, #ARGV do
  skip[ARGV[i]], sizes[#ARGV[i]], longest = true, true, math.max(longest, #ARGV[i])
end
local start = function(key, last) return redis.call('GETRANGE', key, '0', last) end
local found = redis.call('SCAN', position, 'MATCH', pattern, 'COUNT', count)
if found[2][1] and not redis.acl_check_cmd('GETRANGE', found[2][1], '0', '0') then
  start = function(key, last) return (redis.call('GET', key) or ''):sub(1, last + 1) end
end
local page, skipped, prefixEnd, headEnd = {found[1], 0}, 0, tostring(longest - 1), tostring(head - 1)
for _, key in ipairs(found[2]) do
  if key:find(own, 1, true) ~= 1 then
    local read, first = pcall(start, key, prefixEnd)
    local skips = read and skip[first]
    if not read then
      local why = type(first) == 'table' and first.err or first
      if not why:find('WRONGTYPE', 1, true) then return redis.error_reply(why) end
    elseif not skips then
      for size in pairs(sizes) do skips = skips or skip[first:sub(1, size)] end
    end
    if skips then
      skipped = skipped + 1
    elseif read then
      page[#page + 1] = {key, start(key, headEnd), redis.call('PTTL', key)}
    end
  end
end
page[2] = skipped
return page`)

var _ store.Skimmer = (*Store)(nil)

// scanPlace is where a scan has come to: a primary, and that primary's own cursor.
type scanPlace struct {
	*node
	index, primaries, position uint64
}

func (s *Store) scanPlace(ctx context.Context, cursor string) (scanPlace, error) {
	primaries, err := s.primaries(ctx)
	if err != nil {
		return scanPlace{}, fmt.Errorf("redis: %w", err)
	}
	at := scanPlace{primaries: uint64(len(primaries))}
	if cursor != "" {
		_, err = fmt.Sscanf(cursor, "%d-%d", &at.index, &at.position)
	}
	if err != nil || at.index >= at.primaries {
		return at, fmt.Errorf("redis: %q is not a cursor of this store", cursor)
	}
	at.node = primaries[at.index]
	// One node of a cluster would list its own share of the keys as if they were all.
	if _, err := at.inspect(ctx); err != nil {
		return at, fmt.Errorf("redis: %w", err)
	}
	return at, nil
}

// next returns the cursor that follows a page, given the position that the primary returned with it.
func (at scanPlace) next(position uint64) string {
	if position == 0 {
		at.index++
	}
	if at.index == at.primaries {
		return ""
	}
	return fmt.Sprintf("%d-%d", at.index, position)
}

func (o *options) pattern() string { return globEscaper.Replace(o.prefix) + "*" }

// Scan implements [store.Store]. On a cluster it takes the primaries in turn, and may miss entries whose slots move.
func (s *Store) Scan(ctx context.Context, cursor string, limit int) ([]store.Entry, string, error) {
	at, err := s.scanPlace(ctx, cursor)
	if err != nil {
		return nil, "", err
	}
	keys, position, err := at.client.ScanType(ctx, at.position, s.pattern(), int64(limit), "string").Result()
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
	return page, at.next(position), errors.Join(errs...)
}

// Skim implements [store.Skimmer], with a script that sifts the keys inside the server. That is unsupported behind a
// sharding proxy, which would send the script to one shard, and wherever the server refuses the script.
func (s *Store) Skim(ctx context.Context, cursor string, sieve store.Sieve) (store.Skimmed, error) {
	at, err := s.scanPlace(ctx, cursor)
	if err != nil {
		return store.Skimmed{}, err
	}
	if at.sharded.Load() && !at.clustered {
		return store.Skimmed{}, errors.ErrUnsupported
	}
	args := []any{at.position, s.pattern(), skimKeys, s.prefix + memoryID, sieve.Head}
	for _, prefix := range sieve.Skip {
		args = append(args, prefix)
	}
	reply, err := at.client.Eval(ctx, skimScript.source, nil, args...).Slice()
	if rejected(err) {
		err = fmt.Errorf("%w (%w)", err, errors.ErrUnsupported)
	}
	if err != nil {
		return store.Skimmed{}, fmt.Errorf("redis: %w", err)
	}
	position, err := strconv.ParseUint(reply[0].(string), 10, 64)
	page := store.Skimmed{Skipped: int(reply[1].(int64)), Next: at.next(position)}
	for _, item := range reply[2:] {
		fields := item.([]any)
		ttl := fields[2].(int64)
		page.Entries = append(page.Entries, store.Entry{
			ID:    strings.TrimPrefix(fields[0].(string), s.prefix),
			Value: []byte(fields[1].(string)),
			TTL:   time.Duration(ttl) * time.Millisecond,
		})
	}
	return page, err
}
