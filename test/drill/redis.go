package drill

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/test/drill/internal/app"
)

const (
	// lostTail is how much of the primary's last moments misses the replica in a failover, or the disk in a power cut.
	lostTail = 500 * time.Millisecond
	// noticeReplica is how long a write may still be acknowledged without a replica that has just joined:
	// the store looks for replicas each second, and a call lasts two at most.
	noticeReplica = 3 * time.Second
)

type redisNode struct {
	*testserver.RedisServer
	admin *redis.Client
	dir   string
}

// redisGroup is a primary, and perhaps a replica, behind addresses that follow a failover as a managed service's do.
// It takes one fault at a time.
type redisGroup struct {
	t                *testing.T
	setup            Setup
	primary, replica *redisNode
	links            []*link
	replication      *link
	inStepSince      time.Time

	snapshot, olderSnapshot []byte
	tail                    struct {
		file string
		from int64
	}
}

func startRedis(t *testing.T, setup Setup) *redisGroup {
	args := []string{"--save", "", "--repl-diskless-sync-delay", "0", "--repl-ping-replica-period", "1"}
	if setup.fsync != "" {
		args = append(args, "--appendonly", "yes", "--appendfsync", setup.fsync)
	}
	if setup.powerCut || setup.losses { // There must be one file to cut.
		args = append(args, "--auto-aof-rewrite-percentage", "0")
	}
	start := func() *redisNode {
		dir := t.TempDir()
		s := testserver.StockRedis(t, append(args, "--dir", dir)...)
		return &redisNode{s, s.Client(), dir}
	}
	g := &redisGroup{t: t, setup: setup, primary: start()}
	if setup.replica {
		g.replica, g.replication = start(), g.newLink()
		g.attachReplica()
	}
	if setup.losses {
		g.age(slowestClock / 2)
		g.takeSnapshot()
	}
	return g
}

func (g *redisGroup) newLink() *link {
	l := newLink(g.t, g.primary.Addr)
	g.links = append(g.links, l)
	return l
}

// command runs an administrator's command, which may be repeated, until it succeeds.
func (g *redisGroup) command(n *redisNode, args ...any) {
	await(g.t, "Redis to take a command", func() bool { return n.admin.Do(g.t.Context(), args...).Err() == nil })
}

func (g *redisGroup) attachReplica() {
	host, port, _ := net.SplitHostPort(g.replication.addr)
	g.command(g.replica, "replicaof", host, port)
	g.awaitReplica()
	g.inStepSince = time.Now()
}

// awaitReplica returns once the replica, if there is one, has all that the primary has now, on its own disk too.
func (g *redisGroup) awaitReplica() {
	await(g.t, "the replica to be in step", func() bool {
		if !g.setup.replica {
			return true
		}
		if !g.write(g.t.Context(), g.primary.admin) {
			return false
		}
		info := g.replica.admin.Info(g.t.Context(), "persistence").Val()
		return strings.Contains(info, "aof_rewrite_in_progress:0") && strings.Contains(info, "aof_rewrite_scheduled:0")
	})
}

// write reports whether a write went as far as the set-up can take it.
func (g *redisGroup) write(ctx context.Context, client *redis.Client) bool {
	pipe := client.Pipeline()
	pipe.Incr(ctx, "probe")
	if !g.setup.replica {
		_, err := pipe.Exec(ctx)
		return err == nil
	}
	confirmed := pipe.Do(ctx, "wait", 1, 1000)
	_, err := pipe.Exec(ctx)
	return err == nil && confirmed.Val() == int64(1)
}

// watch notes when the disk, Redis or the proxies' own process was too slow for leases to be renewed.
func (g *redisGroup) watch(ctx context.Context, through *link, tl *timeline) {
	client := redis.NewClient(&redis.Options{Addr: through.addr, MaxRetries: -1, DialerRetries: 1})
	defer client.Close()
	app.WatchPauses(ctx, func() { g.write(ctx, client) }, func(d time.Duration) { tl.add(pause(everyServer, time.Now(), d)) })
}

// restart kills the primary, and starts it again from whatever it kept.
func (g *redisGroup) restart(down time.Duration) {
	damage := func() {}
	if g.setup.powerCut {
		g.markTail()
		time.Sleep(lostTail)
		damage = g.cutTail
	}
	g.restartAfter(damage, down)
}

// restartAfter lets damage change the primary's files while it is down.
func (g *redisGroup) restartAfter(damage func(), down time.Duration) {
	g.primary.Kill()
	damage()
	time.Sleep(down)
	g.primary.Restart()
	g.awaitReplica()
	g.inStepSince = time.Now()
}

// awaitConfirming returns once the replica has been confirming writes, which makes it fit to promote.
func (g *redisGroup) awaitConfirming() {
	time.Sleep(time.Until(g.inStepSince.Add(noticeReplica)))
	g.awaitReplica()
}

// failOver promotes a replica that has missed the primary's last writes. The old primary returns as its replica.
func (g *redisGroup) failOver() {
	open := g.replication.replies.block(true)
	time.Sleep(lostTail)
	g.primary.Kill()
	g.primary, g.replica = g.replica, g.primary
	g.command(g.primary, "replicaof", "no", "one")
	open()
	for _, l := range g.links {
		require.NoError(g.t, l.redirect(g.primary.Addr))
	}
	g.replica.Restart()
	g.attachReplica()
}

func (g *redisGroup) fillFor(d time.Duration) {
	g.command(g.primary, "config", "set", "maxmemory", 1)
	time.Sleep(d)
	g.command(g.primary, "config", "set", "maxmemory", 0)
}

// listStates returns the state of every record by its id, as an operator would list them.
func (g *redisGroup) listStates() map[string]guard.State {
	ctx := g.t.Context()
	store, err := app.OpenStore(ctx, app.Config{AllowDataLoss: g.setup.allowsDataLoss()}, g.primary.admin)
	require.NoError(g.t, err)
	operator, err := guard.New(guard.Config{Store: store, Scope: func(context.Context) string { return "" }})
	require.NoError(g.t, err)
	states := map[string]guard.State{}
	for cursor, more := "", true; more; more = cursor != "" {
		var page []guard.Record
		page, cursor, err = operator.Admin().List(ctx, cursor, 500)
		require.NoError(g.t, err)
		for _, record := range page {
			require.NoError(g.t, record.Err)
			states[record.RecordID] = record.State
		}
	}
	return states
}

func await(t *testing.T, what string, done func() bool) {
	for limit := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(limit), "gave up waiting for %s", what)
	}
}
