package redisstore

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/redis/go-redis/v9"
)

var (
	errOneNode = fmt.Errorf("%w: it is one node of a Cluster; connect with a cluster client, as redis.ParseClusterURL does for a URL with ?addr=HOST:PORT", errUnfit)

	severalShards = regexp.MustCompile(`cluster_size:([2-9]|\d\d)`)
)

// probe is every command and script that the store's calls need, given a key that is absent and stays so.
// It finds a server or a user that could claim keys and never settle them.
type probe struct {
	needed []*redis.Cmd
	wait   *redis.Cmd // needed only where there are replicas
	// These are nil under a cluster client. across fails behind a sharding proxy.
	layout, across *redis.Cmd
}

func (n *node) queueProbe(ctx context.Context, pipe redis.Pipeliner) *probe {
	key := n.prefix + "probe"
	p := &probe{needed: []*redis.Cmd{
		// go-redis drops a connection whose pipeline begins with READONLY, and the next may reach the new primary.
		// So a write comes first.
		pipe.Do(ctx, "set", key, "", "xx", "get", "px", 1),
		// Of a cluster's primaries only one has the key. The others check the user's rights before they redirect,
		// but run no script, so the commands inside the scripts are sent bare too.
		pipe.Do(ctx, "get", key),
		pipe.Do(ctx, "mget", key),
		pipe.Do(ctx, "pttl", key),
		pipe.Do(ctx, append(createScript.call(true, 1, 1), key)...),
		pipe.Do(ctx, append(swapScript.call(true, 1, 7), key, "old", "new", 1, "", "", 0)...),
		pipe.Do(ctx, append(getScript.call(true, 1, 1), key)...),
		pipe.Do(ctx, append(getScript.call(false, 1, 1), key)...),
	}}
	if n.clustered {
		p.needed = append(p.needed, pipe.Do(ctx, "asking"))
	} else {
		p.layout, p.across = pipe.Do(ctx, "cluster", "info"), pipe.Do(ctx, append(createScript.call(true, 2, 2), key, key+"2")...)
	}
	p.wait = pipe.Do(ctx, "wait", 0, 1)
	return p
}

// result returns as lacks the first command that the server rejects. An error means that not even reads can be relied on.
func (p *probe) result(replicated bool) (lacks, err error) {
	if p.layout != nil {
		if text, _ := p.layout.Text(); severalShards.MatchString(text) || hasCode(p.needed[0].Err(), "MOVED") {
			return nil, errOneNode
		}
	}
	for _, cmd := range append(p.needed, p.wait) {
		switch err := cmd.Err(); {
		case err != nil && (!replied(err) || notReady(err)):
			return nil, err
		case lacks == nil && rejected(err) && (cmd != p.wait || replicated):
			lacks = lacking(strings.ToUpper(cmd.Name()), err)
		}
	}
	return lacks, nil
}

func lacking(command string, reply error) error {
	cure := "the store needs a server that runs it"
	if redis.IsPermissionError(reply) {
		cure = "grant the user that, and all that docs/redis.md lists, on the keys under the store's prefix"
	}
	// The reply is not wrapped, since it must not be taken for the reply to a later call.
	return fmt.Errorf("%w: it answers %s with %q; %s", errUnfit, command, reply.Error(), cure)
}
