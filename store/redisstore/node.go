package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gqlonce/gqlonce/internal/batch"
	"github.com/gqlonce/gqlonce/store"
)

const (
	// replicaTimeout leaves time, within a store call, to try again on a newly promoted primary.
	replicaTimeout = 750 * time.Millisecond
	// socketTimeout ends a small call on a dead connection, however far off its deadline is.
	socketTimeout = 5 * time.Second
	// slowestLink, in bytes a second, sets the time that a large value is given where no deadline does.
	slowestLink = 256 << 10
	// maxPipelines of small calls, with a large write and a large read, fit go-redis's default pool for pipelines.
	maxPipelines = 8
)

var (
	errUnconfirmed = errors.New("no replica confirmed the write")
	errNoReply     = errors.New("the command got no reply")
)

// node sends pipelines to one primary.
type node struct {
	*options
	// client is for small calls. patient is for large ones, and has no time-out but a context's deadline.
	client, patient redis.Cmdable
	// bounded is the client, if it gives up at a context's deadline.
	bounded   *redis.Client
	clustered bool // it was reached through a cluster client
	// anchor names the keys that show whether the primary has lost anything. It is "" if the primary has none.
	anchor func() string
	// sharded says that one script cannot take several keys, as in a cluster or behind a sharding proxy.
	sharded atomic.Bool

	small                   *batch.Queue[*call]
	largeWrites, largeReads *lane

	mu         sync.Mutex // guards the fields below
	server     server
	warned     bool
	replicated map[string]time.Time // the replication ids that have had replicas, and since when they have none
}

func newNode(client redis.Cmdable, o *options, clustered bool, anchor func() string) *node {
	n := &node{
		options: o, anchor: anchor, client: client, patient: client, clustered: clustered,
		largeWrites: &lane{}, largeReads: &lane{}, replicated: map[string]time.Time{},
	}
	if c, ok := client.(*redis.Client); ok {
		// The clones share the user's connections, and from go-redis v9.24 its hooks, but have options of their own.
		n.bounded = c.WithTimeout(socketTimeout)
		n.bounded.Options().ContextTimeoutEnabled = true
		n.bounded.Options().MaxRetries = 0
		n.client, n.patient = n.bounded, n.bounded.WithTimeout(0)
	}
	n.sharded.Store(clustered)
	n.small = batch.New(func(ctx context.Context, calls []*call) bool { return n.run(ctx, n.client, replicaTimeout, calls) }, maxPipelines)
	return n
}

// do runs c once: with other small calls, or alone if it is large. Its errors are those of [batch.Queue.Do].
func (n *node) do(ctx context.Context, c *call) error {
	if c.size() <= largeBytes {
		return n.small.Do(ctx, c, c.size())
	}
	lane := n.largeWrites
	if c.kind == get {
		lane = n.largeReads
	}
	if err := lane.enter(ctx); err != nil {
		return fmt.Errorf("%w (%w)", err, store.ErrNotWritten)
	}
	c.source = true // The script is small, and learning that the server lacks it would take a second crossing.
	crossing := time.Duration(c.size()) * time.Second / slowestLink
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, socketTimeout+crossing)
		defer cancel()
	}
	return within(ctx, func() {
		defer lane.leave()
		// The value must cross to the replica too, over a link that we take to be ten times the slowest.
		n.run(ctx, n.patient, replicaTimeout+crossing/10, []*call{c})
	})
}

// run sends calls in one pipeline, followed by WAIT where there are replicas, and now and then by INFO.
// It reports whether the first call succeeded.
func (n *node) run(ctx context.Context, client redis.Cmdable, forReplica time.Duration, calls []*call) bool {
	server, err := n.inspect(ctx)
	if err != nil {
		for _, c := range calls {
			c.err = err
		}
		return false
	}

	var (
		pipe    = client.Pipeline()
		wait    *redis.Cmd
		recheck *survey
	)
	before, sharded := n.recollection.knowledge(n.anchor()), n.sharded.Load()
	memory := []any{before.anchor, n.recollection.instance, before.own()}
	if sharded && !n.clustered { // A proxy might give a script the wrong shard's keys.
		memory[0] = ""
	}
	if writes := queue(ctx, pipe, calls, server.refusal, sharded, memory); writes && server.replicated && server.refusal == nil {
		wait = pipe.Do(ctx, "wait", 1, forReplica.Milliseconds())
	}
	if server.refusal == nil && server.stale() {
		recheck = queueSurvey(ctx, pipe, server.showsConfig)
	}
	if err := n.exec(ctx, pipe); err != nil {
		for _, c := range calls {
			c.err, c.unsure = err, !c.reads()
		}
		n.forget()
		return false
	}
	// Only this connection's own INFO may change whether its writes count: another may lead to another server.
	if recheck != nil {
		if learnt, err := n.learn(recheck, nil); err == nil {
			server = learnt
		}
	}

	unconfirmed := n.confirmation(server, wait)
	for _, c := range calls {
		c.parse()
		switch {
		case c.unsure, errors.Is(c.err, errReplica), server.refusal == nil && rejected(c.err),
			hasCode(c.err, "NOSCRIPT"): // After a quick restart, this may be the only sign that the server is another.
			n.forget()
		case redis.HasErrorPrefix(c.err, "CROSSSLOT"):
			n.sharded.Store(true)
		case c.wrote:
			c.err = unconfirmed
		}
		// A server whose writes do not count may be the losing side of a failover, so what it shows does not either.
		if !c.reads() && c.index == 0 && c.cmd.Err() == nil && unconfirmed == nil {
			n.watch(&before, c.glimpse(), server.process)
		}
	}
	return calls[0].err == nil
}

// watch passes on a glimpse. If there is none, or it is damaged, [Store.Memory] goes and looks.
func (n *node) watch(before *knowledge, g *glimpse, running process) {
	if g == nil {
		n.recollection.update(before.anchor, func(k *knowledge) { k.settled = false })
		return
	}
	g.process = running
	_ = n.observe(before, g)
}

// confirmation says why the batch's writes cannot be relied on, or returns nil.
func (n *node) confirmation(server server, wait *redis.Cmd) error {
	if server.refusal != nil || !server.replicated {
		return server.refusal
	}
	if wait == nil {
		return errUnconfirmed
	}
	replicas, err := wait.Int()
	if replicas > 0 {
		return nil
	}
	n.forget()
	if err != nil {
		return fmt.Errorf("WAIT failed: %w", err)
	}
	return errUnconfirmed
}

// exec leaves a reply or an error in each command. If it fails, the pipeline was abandoned and they must not be read.
func (n *node) exec(ctx context.Context, pipe redis.Pipeliner) error {
	send := func() {
		cmds, failed := pipe.Exec(ctx)
		for _, cmd := range cmds {
			// A hook, such as a circuit breaker, may fail the pipeline and leave its commands blank.
			if cmd, ok := cmd.(*redis.Cmd); ok && cmd.Val() == nil && cmd.Err() == nil {
				cmd.SetErr(cmp.Or(failed, errNoReply))
			}
		}
	}
	if n.bounded == nil {
		return within(ctx, send)
	}
	send()
	return nil
}

// within runs f, which may ignore ctx, and gives up on it when ctx ends.
func within(ctx context.Context, f func()) error {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
