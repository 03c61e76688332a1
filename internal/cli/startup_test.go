package cli_test

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
)

func TestHelpAndVersionTouchNoData(t *testing.T) {
	t.Parallel()
	d := deploy(t, "REDIS_URL=redis://:hunter2@127.0.0.1:1")
	for flag, want := range map[string]string{"--help": "workspace create", "--version": "gqlonce "} {
		out, err := d.command(flag).Output()
		require.NoError(t, err)
		assert.Contains(t, string(out), want)
		assert.NotContains(t, string(out), "hunter2")
	}
	assert.NoDirExists(t, d.dir)
}

func TestFailedStartNamesItsCauseAndNoPassword(t *testing.T) {
	t.Parallel()
	taken, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer taken.Close()
	evicting := testserver.Redis(t, "--maxmemory", "10mb", "--maxmemory-policy", "allkeys-lru")
	stock := testserver.StockRedis(t)
	closed := fmt.Sprintf("127.0.0.1:%d", testserver.FreePort(t))

	for _, c := range []struct{ setting, want string }{
		{fmt.Sprint("PORT=", taken.Addr().(*net.TCPAddr).Port), "address already in use; set PORT"},
		{"PORT=eighty", "PORT"},
		{"DATA_DIR=" + os.Args[0], "set DATA_DIR"},
		{"IDEMPOTENCY_LEASE=10ms", "IDEMPOTENCY_LEASE is 10ms: it must be from 1s"},
		{"CORS_ORIGINS=shop.example.com", "a scheme and a host"},
		{"PUBLIC_URL=shop.example.com", "PUBLIC_URL must be"},
		{"AMQP_URL=http://me:hunter2@" + closed, "must start with amqp://"},
		{"AMQP_URL=amqp://me:1/hunter2@" + closed, "percent-encode"},
		{"LOG_LEVEL=loud", "use debug"},
		{"REDIS_URL=" + closed, "REDIS_URL"},
		{"REDIS_URL=http://:hunter2@" + closed, "must start with redis://"},
		{"REDIS_URL=redis://:1/hunter2@" + closed, "percent-encode"},
		{"REDIS_URL=redis://:hunter2@" + closed + "?colour=red", "colour"},
		{"REDIS_URL=" + evicting.URL(), "--redis-allow-eviction"},
		{"REDIS_URL=" + stock.URL(), "REDIS_ALLOW_DATA_LOSS=true"},
		{"REDIS_URL=" + testserver.Redis(t, "--appendfsync", "everysec").URL(), "CONFIG SET appendonly yes appendfsync always"},
		{"DATABASE_URL=postgres://me:hunter2%@" + closed, "percent-encode"},
		{"DATABASE_URL=postgres://me:hunter2@" + closed + "?sslmode=maybe", "sslmode"},
		{"DATABASE_URL=postgres://me:hunter2@" + closed, "PostgreSQL is running"},
	} {
		out, err := deploy(t, c.setting).command().CombinedOutput()
		require.Error(t, err, c.setting)
		assert.Contains(t, string(out), c.want)
		assert.NotContains(t, string(out), "hunter2")
	}
	deploy(t, "REDIS_URL="+evicting.URL()).serve("--redis-allow-eviction")
}

func TestStockRedisServesOnlyByTheOverride(t *testing.T) {
	t.Parallel()
	s := deploy(t, "REDIS_URL="+testserver.StockRedis(t).URL(), "REDIS_ALLOW_DATA_LOSS=true").serve()
	assert.Contains(t, s.Output(), "REDIS_ALLOW_DATA_LOSS is set")
	document := orderCreate("k", "TEST_SUCCEEDS")
	requireReplay(t, s.query(document), s.query(document))
}

func TestKeysInspectsARedisThatStopsStartUp(t *testing.T) {
	t.Parallel()
	servers := testserver.Replicated(t, 1)
	onRedis(t, servers[0].URL(), servers[0].Client()).claim("lost").Close()
	primary := servers[0].Client()
	require.NoError(t, primary.Do(t.Context(), "CONFIG", "SET", "maxmemory", "1gb", "maxmemory-policy", "volatile-lru").Err())
	require.NoError(t, primary.ACLSetUser(t.Context(), "reader", "on", ">secret", "~*", "+@read", "+@scripting").Err())

	for _, url := range []string{servers[0].URL(), servers[1].URL(), "redis://reader:secret@" + servers[0].Addr} {
		d := deploy(t, "REDIS_URL="+url)
		require.Error(t, d.command().Run(), url)
		result := d.keys("list", "--json", "--redis-prefix", "app[1]:")
		assert.Zero(t, result.code, result.stderr)
		assert.Equal(t, 1, strings.Count(result.stdout, "\n"), result.stdout)
	}
}

func TestURLInTheWrongPlaceIsNotEchoed(t *testing.T) {
	t.Parallel()
	out, err := deploy(t).command("keys", "list", "redis://:hunter2@127.0.0.1:1").CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(out), "unexpected argument redis://")
	assert.NotContains(t, string(out), "hunter2")
}

func TestBlankSettingsMeanTheDefaults(t *testing.T) {
	t.Parallel()
	s := deploy(t, "HOST=", "REDIS_URL= ", "IDEMPOTENCY_LEASE=").serve()
	assert.Equal(t, "127.0.0.1", s.link.Hostname())
}

func TestSandboxTokenCanBeWithheld(t *testing.T) {
	t.Parallel()
	s := deploy(t).serve("--no-sandbox-token")
	assert.Empty(t, s.token)
	assert.Contains(t, s.Output(), "workspace create")
}

func TestServerStartsWithoutItsRedisAndRefusesKeys(t *testing.T) {
	t.Parallel()
	s := deploy(t, fmt.Sprint("REDIS_URL=redis://:hunter2@127.0.0.1:", testserver.FreePort(t))).serve()
	assert.Equal(t, "IDEMPOTENCY_UNAVAILABLE", s.query(orderCreate("k", "TEST_SUCCEEDS")).field("code"))
	assert.Zero(t, s.orderCount())
	assert.NotContains(t, s.Output(), "hunter2")
}

func TestRedisURLReachesSentinelAndCluster(t *testing.T) {
	t.Parallel()
	for name, redisURL := range map[string]func(*testing.T) string{"Sentinel": sentinel, "Cluster": cluster} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, document := deploy(t, "REDIS_URL="+redisURL(t)).serve(), orderCreate("k", "TEST_SUCCEEDS")
			require.Contains(t, s.Output(), "Redis "+name)
			requireReplay(t, s.query(document), s.query(document))
		})
	}
}

func sentinel(t *testing.T) string { return testserver.Sentinel(t, 0).URL() }

func cluster(t *testing.T) string { return testserver.Cluster(t, 1, 0).URL() }
