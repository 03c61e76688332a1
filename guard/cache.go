package guard

import (
	"sync"
	"time"
)

const (
	generationBytes = 8 << 20
	cacheOverhead   = 128 // the map's share of an entry
)

// answerCache holds this process's newest answers, still sealed, for no longer than the store does.
// Only whole answers are final, so nothing else may be cached. It has two generations, and drops the older one whole.
type answerCache struct {
	mu           sync.RWMutex
	newer, older map[recordID]cachedAnswer
	bytes        int // of newer
}

type cachedAnswer struct {
	value   []byte
	expires time.Time
}

func (c *answerCache) get(id recordID) []byte {
	c.mu.RLock()
	found, ok := c.newer[id]
	if !ok {
		found, ok = c.older[id]
	}
	c.mu.RUnlock()
	if !ok || time.Until(found.expires) <= 0 {
		return nil
	}
	return found.value
}

func (c *answerCache) add(id recordID, value []byte, expires time.Time) {
	if len(value) > generationBytes/8 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	size := cap(value) + cacheOverhead
	if c.bytes += size; c.newer == nil || c.bytes > generationBytes {
		c.newer, c.older, c.bytes = make(map[recordID]cachedAnswer, len(c.newer)), c.newer, size
	}
	c.newer[id] = cachedAnswer{value, expires}
}
