// Package redisstore keeps records in Redis 7 or later, or Valkey: standalone, Sentinel or Cluster.
//
// A first call costs two round trips and a replay one, and concurrent calls share pipelines.
// Where the primary has replicas, a write counts only once a replica has it. A server that may forget or evict records
// is refused: docs/redis.md gives the settings that it needs.
package redisstore

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"
	"github.com/rs/zerolog/log"

	"github.com/gqlonce/gqlonce/store"
)

// Store is a [store.Store] on Redis. It borrows its client's connections and has nothing to close:
// the little that it does in the background ends when the client is closed.
type Store struct {
	options
	single  *node   // unless the client is a cluster's
	cluster cluster // otherwise
	nodes   sync.Map
	routed  atomic.Bool // whether the cluster's layout has been loaded
}

var _ store.Store = (*Store)(nil)

type options struct {
	prefix        string
	allowEviction bool
	allowDataLoss bool
	skipReplicas  bool
	skipStartup   bool
	failoverTime  time.Duration
	logger        zerolog.Logger
	recollection  *recollection
}

// Option changes a default of [New].
type Option func(*options)

// WithPrefix replaces "gqlonce:" at the start of every Redis key. Records under another prefix are not seen.
func WithPrefix(prefix string) Option { return func(o *options) { o.prefix = prefix } }

// WithLogger replaces zerolog's global logger for warnings about the server's settings.
func WithLogger(logger zerolog.Logger) Option { return func(o *options) { o.logger = logger } }

// AllowEviction accepts a server that may evict records, or that does not say whether it may. An evicted key runs again.
func AllowEviction() Option { return func(o *options) { o.allowEviction = true } }

// AllowDataLoss accepts a server that a restart or a failover would cost records, such as a stock redis-server.
// A forgotten key runs again, so it is for development.
func AllowDataLoss() Option { return func(o *options) { o.allowDataLoss = true } }

// WithoutReplicaWait stops waiting for replicas. A failover may then lose a claim, and its key runs again,
// so a primary that has replicas also needs [AllowDataLoss].
func WithoutReplicaWait() Option { return func(o *options) { o.skipReplicas = true } }

// WithoutStartupCheck leaves the check of the server to the first call. A server that fails it takes no claims and can
// still be read, which suits a tool that inspects records.
func WithoutStartupCheck() Option { return func(o *options) { o.skipStartup = true } }

// WithFailoverTime sets how long a primary that has lost its replicas refuses claims, in case one of them is
// being promoted. It must exceed the time that a failover takes. The default is a minute.
func WithFailoverTime(d time.Duration) Option { return func(o *options) { o.failoverTime = d } }

const startTimeout = 2 * time.Second

// New returns a store on client. It fails if the server answers and is unfit: it rejects the login or one of the store's
// commands, is too old, is a replica, or may evict records ([ErrEvicts]) or forget them ([ErrForgets]).
// A server that does not answer is checked on first contact.
func New(ctx context.Context, client redis.UniversalClient, opts ...Option) (*Store, error) {
	s := &Store{options: options{prefix: "gqlonce:", failoverTime: time.Minute, logger: log.Logger}}
	for _, opt := range opts {
		opt(&s.options)
	}
	heart := &heart{store: s}
	// Without the start-up check the heart waits for a first write, so that a tool which only reads changes nothing.
	s.recollection = newRecollection(heart.start)
	switch c := client.(type) {
	case nil:
		return nil, errors.New("redisstore: the client is nil")
	case *redis.Ring:
		return nil, errors.New("redisstore: a Ring moves keys when a shard is down, which forgets their records; use Cluster")
	case cluster:
		s.cluster = c
	default:
		anchor := s.anchorName(0)
		s.single = newNode(client, &s.options, false, func() string { return anchor })
	}

	if s.skipStartup {
		return s, nil
	}
	if err := s.check(ctx); err != nil {
		return nil, fmt.Errorf("redisstore: %w", err)
	}
	heart.start()
	return s, nil
}

// check returns the fault of the first primary that answers and is unfit.
func (s *Store) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	primaries, err := s.primaries(ctx)
	if hasCode(err, "NOPERM", "unknown command", "This instance has cluster support disabled") {
		return lacking("CLUSTER SLOTS", err)
	}
	errs := make([]error, len(primaries))
	var all sync.WaitGroup
	for i, n := range primaries {
		all.Go(func() {
			server, err := n.inspect(ctx)
			errs[i] = errors.Join(err, server.refusal)
		})
	}
	all.Wait()
	errs = append(errs, err)
	for _, err := range errs {
		if errors.Is(err, ErrEvicts) || errors.Is(err, ErrForgets) || errors.Is(err, errUnfit) || redis.IsAuthError(err) || hasCode(err, "DB index") {
			return err
		}
	}
	if err = errors.Join(errs...); err == nil {
		_, err = s.Recall(ctx)
	}
	if err != nil {
		s.recollection.awayAtStart.Store(true)
		s.logger.Warn().Err(err).Msg("Redis does not answer; keyed calls are refused until it does")
	}
	return nil
}

// Create implements [store.Store].
func (s *Store) Create(ctx context.Context, id string, value []byte, ttl time.Duration) ([]byte, error) {
	c, err := s.do(ctx, command{kind: create, key: s.prefix + id, value: value, ttl: ttl})
	return c.Value, err
}

// Swap implements [store.Store].
func (s *Store) Swap(ctx context.Context, id string, old, value []byte, ttl time.Duration) ([]byte, error) {
	c, err := s.do(ctx, command{kind: swap, key: s.prefix + id, old: old, value: value, ttl: ttl})
	return c.Value, err
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, id string) (store.Entry, error) {
	entry, err := s.do(ctx, command{kind: get, key: s.prefix + id})
	entry.ID = id
	return entry, err
}
