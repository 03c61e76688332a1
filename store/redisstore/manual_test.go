package redisstore_test

import (
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/store/redisstore"
	"github.com/gqlonce/gqlonce/store/storetest"
)

// documented returns the one line of docs/redis.md that starts with start.
func documented(t *testing.T, start string) string {
	page, err := os.ReadFile("../../docs/redis.md")
	require.NoError(t, err)
	lines := regexp.MustCompile(`(?m)^`+start+`.*$`).FindAllString(string(page), -1)
	require.Len(t, lines, 1)
	return lines[0]
}

func TestDocumentedCommandLineStartsAServerThatKeepsItsKeys(t *testing.T) {
	testserver.SkipIfShort(t)
	t.Parallel()
	port, dir := strconv.Itoa(testserver.FreePort(t)), t.TempDir()
	line := documented(t, "redis-server ")
	require.Contains(t, line, "--port 6379")
	client := connect(t, &redis.Options{Addr: net.JoinHostPort("127.0.0.1", port)})
	start := func() *testserver.Process {
		cmd := exec.Command("sh", "-c", "exec "+strings.Replace(line, "6379", port, 1))
		cmd.Dir = dir
		return testserver.Start(t, cmd, func() bool { return client.Ping(t.Context()).Err() == nil })
	}
	server := start()
	require.NoError(t, create(t, open(t, client), "id"))
	server.Kill()
	start()
	requireHolds(t, open(t, client), "id", claim)
}

// addUser makes the documented user, less the given rights, on each server.
func addUser(t *testing.T, servers []*testserver.RedisServer, without ...string) {
	rules := strings.Fields(documented(t, "ACL SETUSER gqlonce "))[3:]
	require.Subset(t, rules, without)
	rules = slices.DeleteFunc(rules, func(rule string) bool { return slices.Contains(without, rule) })
	for _, server := range servers {
		require.NoError(t, server.Client().ACLSetUser(t.Context(), "gqlonce", append([]string{"reset"}, rules...)...).Err())
	}
}

func TestDocumentedUserOnOnePrimary(t *testing.T) {
	t.Parallel()
	servers := testserver.Replicated(t, 1, "--appendfsync", "everysec")
	addUser(t, servers)
	client := connect(t, &redis.Options{Addr: servers[0].Addr, Username: "gqlonce", Password: "PASSWORD", DB: 1})
	storetest.Run(t, open(t, client))

	servers[1].Kill()
	eventually(t, func() bool { return refusal(t, client) != nil })
	require.ErrorContains(t, refusal(t, client), "appendfsync is everysec")
}

func TestDocumentedUserOnACluster(t *testing.T) {
	t.Parallel()
	cluster := testserver.Cluster(t, 3, 1)
	client := func() *redis.ClusterClient {
		c := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{cluster.Servers[0].Addr}, Username: "gqlonce", Password: "PASSWORD"})
		t.Cleanup(func() { c.Close() })
		return c
	}
	for right, want := range map[string]string{"+cluster|slots": "answers CLUSTER SLOTS", "+mget": "answers MGET", "+wait": "answers WAIT"} {
		addUser(t, cluster.Servers, right)
		require.ErrorContains(t, refusal(t, client()), want)
	}
	addUser(t, cluster.Servers, "+asking")
	require.ErrorContains(t, refusal(t, client()), "answers ASKING")

	addUser(t, cluster.Servers)
	for _, server := range cluster.Servers[:3] {
		node := connect(t, &redis.Options{Addr: server.Addr, Username: "gqlonce", Password: "PASSWORD"})
		require.ErrorContains(t, refusal(t, node), "one node of a Cluster")
	}
	s := open(t, client())
	storetest.Run(t, s)
	require.NoError(t, testserver.MoveSlot(3300, cluster.Servers[0].Client(), cluster.Servers[1].Client(), func() {
		require.NoError(t, create(t, s, "{b}")) // It is in that slot, and so follows ASK.
	}))
}

func TestManagedServerWithoutConfig(t *testing.T) {
	t.Parallel()
	managed := func(policy string) *redis.Client {
		servers := testserver.Replicated(t, 1, split(`--appendonly no --rename-command CONFIG "" --maxmemory 64mb --maxmemory-policy `+policy)...)
		addUser(t, servers, "+config|get", "+select", "+cluster|info", "+cluster|slots", "+asking")
		return connect(t, &redis.Options{Addr: servers[0].Addr, Username: "gqlonce", Password: "PASSWORD"})
	}
	err := refusal(t, managed("volatile-lru"))
	require.ErrorIs(t, err, redisstore.ErrEvicts)
	require.ErrorContains(t, err, "volatile-lru; set maxmemory-policy to noeviction, or pass redisstore.AllowEviction()")

	s := open(t, managed("noeviction"))
	require.NoError(t, create(t, s, "id"))
	_, err = s.Swap(t.Context(), "id", claim, answer, time.Hour)
	require.NoError(t, err)
	requireHolds(t, s, "id", answer)
}
