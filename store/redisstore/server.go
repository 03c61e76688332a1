package redisstore

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// recheckEvery is how stale the knowledge of a busy server's settings and replicas may be.
const recheckEvery = time.Second

var (
	errLoading      = errors.New("the server is loading its data")
	errReplicasLost = errors.New("the primary has lost its replicas, so a failover may be under way")
)

// server is what was last learnt about a primary.
type server struct {
	checked     time.Time // zero after an error, since the address may now lead to another server
	refusal     error     // why writes cannot be trusted to it
	replicated  bool      // it has replicas, or lost them too recently
	showsConfig bool      // CONFIG GET is worth asking again
	process     process
}

// process tells one run of a server from another.
type process struct {
	id    string    // changes with a restart or a failover
	began time.Time // by the server's clock, in whole seconds; zero if it does not say
}

func (s server) stale() bool { return time.Since(s.checked) > recheckEvery }

// inspect returns what is known of the server. It probes one that is unknown, or that was refused and may since
// have been mended. One that was accepted is surveyed again in the pipelines of calls, which costs no round trip.
func (n *node) inspect(ctx context.Context) (server, error) {
	n.mu.Lock()
	known := n.server
	n.mu.Unlock()
	if err := ctx.Err(); err != nil || !known.checked.IsZero() && (known.refusal == nil || !known.stale()) {
		return known, err
	}
	pipe := n.client.Pipeline()
	probe, survey := n.queueProbe(ctx, pipe), queueSurvey(ctx, pipe, true)
	if err := n.exec(ctx, pipe); err != nil {
		return server{}, err
	}
	return n.learn(survey, probe)
}

func (n *node) forget() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.server = server{}
}

// survey asks for a server's settings. INFO has all that matter but how often the append-only file is synced.
type survey struct {
	asked  time.Time
	info   *redis.Cmd
	config *redis.MapStringStringCmd // nil if it was not asked
}

func queueSurvey(ctx context.Context, pipe redis.Pipeliner, withConfig bool) *survey {
	s := &survey{asked: time.Now(), info: pipe.Do(ctx, "info")}
	if withConfig {
		s.config = pipe.ConfigGet(ctx, "*appendfsync*")
	}
	return s
}

// result leaves out what the server will not tell.
func (s *survey) result() (settings, error) {
	text, err := s.info.Text()
	if err != nil && !hasCode(err, "NOPERM", "unknown command") {
		return nil, err
	}
	found := settings{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		found[name] = value
	}
	if found["loading"] == "1" { // Until it has loaded, it reports that it has no append-only file.
		return nil, errLoading
	}
	if s.config != nil {
		if err := s.config.Err(); err != nil && !rejected(err) {
			return nil, err
		}
		maps.Copy(found, s.config.Val())
	}
	return found, nil
}

// learn judges the server by a survey, and by a probe if one went with it.
func (n *node) learn(survey *survey, probe *probe) (server, error) {
	var lacks error
	found, err := survey.result()
	if err == nil && probe != nil {
		lacks, err = probe.result(found.hasReplica() && !n.skipReplicas)
	}
	if err != nil {
		n.forget()
		return server{}, err
	}
	if probe != nil && probe.across != nil && hasCode(probe.across.Err(), "CROSSSLOT") {
		n.sharded.Store(true)
	}
	running := process{id: found["run_id"]}
	if micros, err := strconv.ParseInt(found["server_time_usec"], 10, 64); err == nil {
		n.recollection.setClock(time.UnixMicro(micros), survey.asked)
		if uptime, err := strconv.ParseInt(found["uptime_in_seconds"], 10, 64); err == nil {
			running.began = time.Unix(time.UnixMicro(micros).Unix()-uptime, 0)
		}
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	replicated, lost := n.replicas(found)
	n.server = server{
		checked: time.Now(), refusal: errors.Join(n.refusal(found, lacks), lost), replicated: replicated, showsConfig: found.showsFsync(),
		process: running,
	}
	if !n.warned && n.server.refusal == nil {
		n.warned = true
		n.warn(found)
	}
	return n.server, nil
}

// replicas decides whether writes wait for a replica. A primary that had some and has none may be the losing side
// of a partition, so it is refused until a failover would have ended. A promotion or a restart changes its id.
func (n *node) replicas(found settings) (bool, error) {
	id := found["master_replid"]
	if found.hasReplica() && !n.skipReplicas {
		n.replicated[id] = time.Time{}
		return true, nil
	}
	lostAt, had := n.replicated[id]
	switch {
	case !had:
		return false, nil
	case lostAt.IsZero():
		n.replicated[id] = time.Now()
	case time.Since(lostAt) >= n.failoverTime:
		delete(n.replicated, id)
		return false, nil
	}
	return true, errReplicasLost
}
