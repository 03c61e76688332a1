package redisstore_test

import (
	"context"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/store/redisstore"
	"github.com/gqlonce/gqlonce/store/storetest"
)

func create(t *testing.T, s store.Store, id string) error {
	holds, err := s.Create(t.Context(), id, claim, time.Hour)
	if err == nil {
		assert.Equal(t, claim, holds)
	}
	return err
}

func eventually(t *testing.T, done func() bool) {
	t.Helper()
	require.Eventually(t, done, time.Minute, 20*time.Millisecond)
}

// survivesFailover claims keys while primary is killed, and checks that each acknowledged claim is still there.
func survivesFailover(t *testing.T, s store.Store, primary *testserver.RedisServer, onPrimary string) {
	var acknowledged sync.Map
	var writers sync.WaitGroup
	for writer := range 8 {
		writers.Go(func() {
			for n := range 100 {
				if writer == 0 && n == 50 {
					primary.Kill()
				}
				id := strconv.Itoa(writer*100 + n)
				if create(t, s, id) != nil {
					return
				}
				acknowledged.Store(id, true)
			}
		})
	}
	writers.Wait()
	eventually(t, func() bool { return create(t, s, onPrimary) == nil })
	for id := range acknowledged.Range {
		eventually(t, func() bool {
			holds, err := s.Create(t.Context(), id.(string), []byte("duplicate"), time.Hour)
			return err == nil && assert.Equal(t, claim, holds)
		})
	}
}

func TestSentinel(t *testing.T) {
	t.Parallel()
	group := testserver.Sentinel(t, 1)
	// The promoted primary has no replica, and must not wait out this time.
	s := open(t, group.Client(), redisstore.WithFailoverTime(time.Hour))
	storetest.Run(t, s)
	survivesFailover(t, s, group.Servers[0], "after")
}

func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := testserver.Cluster(t, 3, 1)
	_, err := redisstore.New(t.Context(), cluster.Servers[1].Client(), redisstore.WithLogger(zerolog.Nop()))
	require.ErrorContains(t, err, "one node of a Cluster")
	s := open(t, cluster.Client(), redisstore.WithFailoverTime(time.Hour))
	storetest.Run(t, s)
	survivesFailover(t, s, cluster.Servers[0], "{b}") // slot 3300
}

// steadyScan scans between moves, since a scan may miss a key that moves behind its cursor.
type steadyScan struct {
	store.Store
	sync.Mutex
}

func (s *steadyScan) Scan(ctx context.Context, cursor string, limit int) (all []store.Entry, _ string, err error) {
	s.Lock()
	defer s.Unlock()
	for {
		var page []store.Entry
		page, cursor, err = s.Store.Scan(ctx, cursor, limit)
		if all = append(all, page...); cursor == "" || err != nil {
			return all, "", err
		}
	}
}

func TestClusterWhileSlotsMove(t *testing.T) {
	t.Parallel()
	cluster := testserver.Cluster(t, 3, 2)
	from, to := cluster.Servers[0].Client(), cluster.Servers[1].Client()
	const slot = 3300 // The prefix puts every record in it.
	s := open(t, cluster.Client(), redisstore.WithPrefix("{b}"))

	require.NoError(t, create(t, s, "before"))
	pass := 0
	require.NoError(t, testserver.MoveSlot(slot, from, to, func() {
		pass++
		t.Run("Paused", func(t *testing.T) { storetest.Run(t, s) })
		holds, err := s.Swap(t.Context(), "before", claim, answer, time.Hour)
		require.NoError(t, err)
		assert.Equal(t, answer, holds)
	}))
	require.Equal(t, 2, pass)

	steady := &steadyScan{Store: s}
	done, moves := make(chan struct{}), make(chan int)
	go func() {
		for n := 0; ; n++ {
			select {
			case <-done:
				moves <- n
				return
			case <-time.After(50 * time.Millisecond):
				from, to = to, from
				steady.Lock()
				assert.NoError(t, testserver.MoveSlot(slot, from, to, func() {}))
				steady.Unlock()
			}
		}
	}()
	for range 3 {
		t.Run("Moving", func(t *testing.T) { storetest.Run(t, steady) })
	}
	close(done)
	assert.Positive(t, <-moves)
}

func TestServerThatRefusesKeysOfSeveralSlotsInOneScript(t *testing.T) {
	t.Parallel()
	storetest.Run(t, open(t, testserver.Cluster(t, 1, 0).Servers[0].Client()))
}

func TestClaimThatNoReplicaConfirmsIsRefused(t *testing.T) {
	t.Parallel()
	// However slow the machine, the primary must not drop its stalled replica by itself.
	servers := testserver.Replicated(t, 1, "--appendfsync", "everysec", "--repl-timeout", "3600")
	proxy := testserver.NewProxy(t, servers[0].Addr)
	s := open(t, connect(t, &redis.Options{Addr: proxy.Addr}))
	eventually(t, func() bool {
		before := proxy.RoundTrips()
		return create(t, s, "confirmed") == nil && proxy.RoundTrips()-before == 1
	})
	assert.Equal(t, "claim", servers[1].Client().Get(t.Context(), "gqlonce:confirmed").Val())

	stall(t, servers[1])
	err := create(t, s, "unconfirmed")
	require.ErrorContains(t, err, "no replica confirmed")
	require.NotErrorIs(t, err, store.ErrNotWritten)
	_, err = s.Swap(t.Context(), "confirmed", claim, answer, time.Hour)
	require.ErrorContains(t, err, "no replica confirmed")
	reckless := open(t, servers[0].Client(), redisstore.WithoutReplicaWait(), redisstore.AllowDataLoss())
	require.NoError(t, create(t, reckless, "reckless"))

	// Sent again on a new connection, both find their own values and would write nothing for WAIT to cover.
	fresh := func() store.Store { return open(t, servers[0].Client()) }
	require.ErrorContains(t, create(t, fresh(), "unconfirmed"), "no replica confirmed")
	_, err = fresh().Swap(t.Context(), "confirmed", claim, answer, time.Hour)
	require.ErrorContains(t, err, "no replica confirmed")

	servers[1].Signal(syscall.SIGCONT)
	eventually(t, func() bool { return create(t, s, "unconfirmed") == nil })
}

// stall returns once the server has stopped, which a signal does not wait for.
func stall(t *testing.T, server *testserver.RedisServer) {
	client := connect(t, &redis.Options{Addr: server.Addr, ReadTimeout: 200 * time.Millisecond, MaxRetries: -1})
	server.Signal(syscall.SIGSTOP)
	eventually(t, func() bool { return client.Ping(t.Context()).Err() != nil })
}

func TestStoreOpenedAfterThePrimaryDroppedItsReplicaNeedsEachWriteSynced(t *testing.T) {
	t.Parallel()
	servers := testserver.Replicated(t, 1, "--appendfsync", "everysec")
	primary := servers[0].Client()
	stall(t, servers[1])
	require.EqualValues(t, 1, primary.ClientKillByFilter(t.Context(), "type", "replica").Val())
	require.ErrorIs(t, refusal(t, primary), redisstore.ErrForgets)

	require.NoError(t, primary.ConfigSet(t.Context(), "appendfsync", "always").Err())
	require.NoError(t, create(t, open(t, primary), "synced"))
}

func TestPromotedPrimaryThatDoesNotSyncTakesNoClaimsUntilItHasAReplica(t *testing.T) {
	t.Parallel()
	servers := testserver.Replicated(t, 1, "--appendfsync", "everysec")
	client, moveTo := movable(t, servers[0])
	s := open(t, client)
	eventually(t, func() bool { return create(t, s, "before") == nil })

	servers[0].Kill()
	require.NoError(t, servers[1].Client().Do(t.Context(), "replicaof", "no", "one").Err())
	moveTo(servers[1])
	awaitRefusal(t, s, redisstore.ErrForgets)
	requireHolds(t, s, "before", claim)

	testserver.Redis(t, append([]string{"--replicaof"}, strings.Split(servers[1].Addr, ":")...)...)
	eventually(t, func() bool { return create(t, s, "after") == nil })
}

// movable returns a client whose new connections go to the server last named, as a managed service's address does.
func movable(t *testing.T, first *testserver.RedisServer) (client *redis.Client, moveTo func(*testserver.RedisServer)) {
	var target atomic.Pointer[testserver.RedisServer]
	target.Store(first)
	return connect(t, &redis.Options{Dialer: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, target.Load().Addr)
	}}), target.Store
}

func TestConnectionToADemotedPrimaryIsGivenUp(t *testing.T) {
	t.Parallel()
	old, promoted := testserver.Redis(t), testserver.Redis(t)
	client, moveTo := movable(t, old)
	s := open(t, client)
	host, port, _ := net.SplitHostPort(promoted.Addr)
	require.NoError(t, old.Client().Do(t.Context(), "replicaof", host, port).Err())
	require.ErrorContains(t, create(t, s, "id"), "read-only replica")
	moveTo(promoted)
	eventually(t, func() bool { return create(t, s, "id") == nil })
}

func TestPrimaryThatDemandsAReplicaGoesOnReplaying(t *testing.T) {
	t.Parallel()
	client := testserver.Redis(t).Client()
	require.NoError(t, create(t, open(t, client), "before"))
	require.NoError(t, client.ConfigSet(t.Context(), "min-replicas-to-write", "1").Err())
	s := open(t, client)
	require.ErrorContains(t, create(t, s, "new"), "NOREPLICAS")
	requireHolds(t, s, "before", claim)
}

func TestReplicaThatJoinsLaterIsWaitedFor(t *testing.T) {
	t.Parallel()
	primary := testserver.Replicated(t, 0)[0]
	s := open(t, primary.Client())
	replica := testserver.Redis(t, append([]string{"--replicaof"}, strings.Split(primary.Addr, ":")...)...)
	primary.AwaitReplicas(1)
	replica.Signal(syscall.SIGSTOP)
	n := 0
	eventually(t, func() bool { n++; return create(t, s, strconv.Itoa(n)) != nil })
}

func TestPrimaryThatLostItsReplicasRefusesClaimsForAFailoversTime(t *testing.T) {
	t.Parallel()
	servers := testserver.Replicated(t, 1)
	patient := open(t, servers[0].Client(), redisstore.WithFailoverTime(time.Hour))
	brief := open(t, servers[0].Client(), redisstore.WithFailoverTime(500*time.Millisecond))
	require.NoError(t, create(t, patient, "before"))
	servers[1].Kill()

	require.Error(t, create(t, patient, "during"))
	err := create(t, patient, "refused")
	require.ErrorContains(t, err, "lost its replicas")
	require.ErrorIs(t, err, store.ErrNotWritten)
	holds, err := patient.Create(t.Context(), "before", []byte("duplicate"), time.Hour)
	require.NoError(t, err, "replays go on")
	assert.Equal(t, claim, holds)

	require.Error(t, create(t, brief, "brief"))
	eventually(t, func() bool { return create(t, brief, "later") == nil })
	require.Error(t, create(t, patient, "still refused"))
	servers[1].Restart()
	eventually(t, func() bool { return create(t, patient, "replicated again") == nil })
}
