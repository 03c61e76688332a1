package drill

import (
	"context"
	"math"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/test/drill/internal/app"
	"github.com/gqlonce/gqlonce/test/drill/internal/ledger"
)

// patience bounds every wait. Only something that is stuck uses it up.
const patience = 2 * time.Minute

// Config describes one run. The seed fixes the faults and each key's script, but not the machine's timing.
type Config struct {
	Setup Setup
	Seed  uint64
	// Keys is the least number of (scope, key) pairs: new ones keep coming for as long as faults do.
	Keys int
	// Faults are spread over the keys. The closing rolling restart adds to them.
	Faults int
	// Rate is the most new keys in a second.
	Rate int
}

// run is a drill in progress.
type run struct {
	Config
	t        *testing.T
	redis    *redisGroup
	database *database // if the set-up has orders
	servers  []*server
	clients  *clients
	timeline timeline
}

// Run makes the faults, restarts every server by SIGTERM, retries every key once more, and reports what it found.
// It starts this test binary as its servers, so TestMain must call [ServeIfAsked].
func Run(t *testing.T, config Config) *Report {
	began, notes := time.Now(), filepath.Join(t.TempDir(), "ledger")
	r := &run{Config: config, t: t, redis: startRedis(t, config.Setup)}
	r.startServers(notes)
	r.clients = newClients(t, config, r.servers)

	var watching sync.WaitGroup
	ctx, stopWatching := context.WithCancel(t.Context())
	defer stopWatching()
	probe := r.redis.newLink()
	watching.Go(func() { r.redis.watch(ctx, probe, &r.timeline) })

	r.clients.loadDuring(r.mixFaults)
	r.redis.awaitReplica()
	rolling := time.Now()
	r.clients.loadDuring(r.rollingRestart)
	// The new processes have no answers in memory, so this finds what Redis has lost.
	r.clients.retryLast(math.MaxInt)
	for _, s := range r.servers {
		s.terminate()
	}
	stopWatching()
	watching.Wait()

	e := &evidence{attempts: r.clients.attempts, gaveUp: r.clients.gaveUp, faults: r.timeline.faults, rolling: rolling}
	require.NoError(t, ledger.Read(notes, e.add))
	if config.Setup.orders {
		r.database.readRows(e.attempts)
		e.states = r.redis.listStates()
	}
	return newReport(config, e, time.Since(began))
}

// startServers also starts what their work needs.
func (r *run) startServers(notes string) {
	setup := r.Setup
	config := app.Config{
		Ledger: notes, Plain: setup.plain, Steps: setup.steps,
		WithoutReplicaWait: setup.withoutReplicaWait, AllowDataLoss: setup.allowsDataLoss(),
		// A false loss would otherwise refuse every new key, and the run would stall where it should count.
		AcceptLosses: setup.Safe && !setup.dated(),
	}
	if setup.orders {
		r.database, config.Carrier = startDatabase(r.t), startCarrier(r.t, notes)
	}
	for i := range serverCount {
		if config.Server = i; setup.orders {
			config.Database = r.database.url(i)
		}
		r.servers = append(r.servers, startServer(r.t, config, r.redis.newLink()))
	}
}
