package canon

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/vektah/gqlparser/v2/ast"
)

// maxCachedDocument keeps the cache from pinning large documents in memory.
const maxCachedDocument = 16 << 10

// selectionCache remembers the digests of root selections that read no variable. gqlgen's query cache hands out
// the same syntax tree for the same text, so the field's address identifies it. A collision replaces the entry.
type selectionCache [512]atomic.Pointer[cachedSelection]

type cachedSelection struct {
	field *ast.Field
	sum   Sums
}

var cacheSeed = maphash.MakeSeed()

func (c *selectionCache) slot(field *ast.Field) *atomic.Pointer[cachedSelection] {
	return &c[maphash.Comparable(cacheSeed, field)%uint64(len(c))]
}

func (c *selectionCache) get(field *ast.Field) (Sums, bool) {
	if found := c.slot(field).Load(); found != nil && found.field == field {
		return found.sum, true
	}
	return Sums{}, false
}

func (c *selectionCache) add(field *ast.Field, sum Sums) {
	if field.Position != nil && field.Position.Src != nil && len(field.Position.Src.Input) <= maxCachedDocument {
		c.slot(field).Store(&cachedSelection{field, sum})
	}
}
