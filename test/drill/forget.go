package drill

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"
)

// This file makes a Redis lose what it has confirmed.

// appendOnlyDir holds all that a server loads when it starts.
const appendOnlyDir = "appendonlydir"

// age makes a new store look as if it had been opened a while ago. Otherwise it would refuse every key that is dated by
// a client's own clock, and only their replacements would ever run. The key and its form are private to redisstore,
// so the test fails a run in which no first key ran.
func (g *redisGroup) age(by time.Duration) {
	g.command(g.primary, "set", "gqlonce:memory:{0}", fmt.Sprint("aged ", time.Now().Add(-by).UnixMilli(), 0, 0))
}

// path returns the name of a file in the primary's folder.
func (g *redisGroup) path(names ...string) string {
	return filepath.Join(g.primary.dir, filepath.Join(names...))
}

// markTail makes all that is written from now on the tail that cutTail removes.
func (g *redisGroup) markTail() {
	files, _ := filepath.Glob(g.path(appendOnlyDir, "*.incr.aof"))
	require.Len(g.t, files, 1)
	file, err := os.Stat(files[0])
	require.NoError(g.t, err)
	g.tail.file, g.tail.from = files[0], file.Size()
}

// cutTail imitates a disk that had not stored the last writes, which a kill alone leaves intact.
func (g *redisGroup) cutTail() { require.NoError(g.t, os.Truncate(g.tail.file, g.tail.from)) }

func (g *redisGroup) wipe() { require.NoError(g.t, os.RemoveAll(g.path(appendOnlyDir))) }

// takeSnapshot keeps the newest two.
func (g *redisGroup) takeSnapshot() {
	g.command(g.primary, "save")
	snapshot, err := os.ReadFile(g.path("dump.rdb"))
	require.NoError(g.t, err)
	require.NoError(g.t, os.Remove(g.path("dump.rdb")))
	g.olderSnapshot, g.snapshot = g.snapshot, snapshot
}

// restoreOlderSnapshot leaves it under the name of a lone append-only file, which Redis adopts.
func (g *redisGroup) restoreOlderSnapshot() {
	g.wipe()
	require.NoError(g.t, os.WriteFile(g.path("appendonly.aof"), g.olderSnapshot, 0o600))
}
