package guard

import (
	"sync"
	"time"
)

const (
	cacheBytes    = 16 << 20
	cacheOverhead = 128 // the map's and the queue's share of an entry
)

// answerCache holds this process's newest answers, still sealed, for no longer than the store does.
// Only whole answers are final, so nothing else may be cached.
type answerCache struct {
	mu    sync.RWMutex
	byID  map[recordID]cachedAnswer
	order []recordID // oldest first
	bytes int
}

type cachedAnswer struct {
	value   []byte
	expires time.Time
}

func (c *answerCache) get(id recordID) []byte {
	c.mu.RLock()
	found, ok := c.byID[id]
	c.mu.RUnlock()
	if !ok || time.Until(found.expires) <= 0 {
		return nil
	}
	return found.value
}

func (c *answerCache) add(id recordID, value []byte, expires time.Time) {
	if len(value) > cacheBytes/16 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	expired, ok := c.byID[id]
	if !ok {
		c.order = append(c.order, id)
		c.bytes += cacheOverhead
	}
	c.byID[id] = cachedAnswer{value, expires}
	c.bytes += cap(value) - cap(expired.value)
	for c.bytes > cacheBytes {
		oldest := c.order[0]
		c.bytes -= cap(c.byID[oldest].value) + cacheOverhead
		delete(c.byID, oldest)
		c.order = c.order[1:]
	}
}
