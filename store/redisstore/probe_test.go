package redisstore_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/store/redisstore"
)

func TestUnfitClientsStopStartUp(t *testing.T) {
	t.Parallel()
	server := testserver.Redis(t, split(`--requirepass right --user blind on >right ~* +@all -info
		--user unsettling on >right ~* +@all -mget --user scriptless on >right ~* +@all -@scripting
		--user confined on >right ~app:* +@all`)...)
	as := func(user string) *redis.Client {
		return connect(t, &redis.Options{Addr: server.Addr, Username: user, Password: "right"})
	}
	ring := redis.NewRing(&redis.RingOptions{})
	defer ring.Close()
	cluster := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{server.Addr}, Password: "right"})
	defer cluster.Close()
	for want, client := range map[string]redis.UniversalClient{
		"WRONGPASS":                connect(t, &redis.Options{Addr: server.Addr, Password: "wrong"}),
		"DB index":                 connect(t, &redis.Options{Addr: server.Addr, Password: "right", DB: 99}),
		"NOAUTH":                   connect(t, &redis.Options{Addr: server.Addr}),
		"grant +info":              as("blind"),
		"answers MGET":             as("unsettling"),
		"answers EVAL":             as("scriptless"),
		"answers SET":              as("confined"),
		"cluster support disabled": cluster,
		"use Cluster":              ring,
		"is nil":                   nil,
	} {
		assert.ErrorContains(t, refusal(t, client), want)
	}
}

func TestMissingCommandIsNamedAtStartUpAndOnFirstContact(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"WAIT", "EVAL", "EVALSHA", "SET", "GET", "MGET", "PTTL"} {
		t.Run(command, func(t *testing.T) {
			primary := testserver.Replicated(t, 1, "--rename-command", command, "")[0]
			require.ErrorContains(t, refusal(t, primary.Client()), "answers "+command+" with")

			client, moveTo := movable(t, &testserver.RedisServer{Addr: "127.0.0.1:" + strconv.Itoa(testserver.FreePort(t))})
			s := open(t, client)
			moveTo(primary)
			eventually(t, func() bool {
				err := create(t, s, "id")
				return errors.Is(err, store.ErrNotWritten) && strings.Contains(err.Error(), "answers "+command+" with")
			})
			assert.Zero(t, primary.Client().DBSize(t.Context()).Val())
		})
	}
}

func TestServerWithoutReplicasNeedsNoWait(t *testing.T) {
	t.Parallel()
	require.NoError(t, create(t, open(t, testserver.Redis(t, "--rename-command", "WAIT", "").Client()), "id"))
}

// garbling is a hook that has a real server fail to compile any script, as one that does not know "#!lua" does.
type garbling struct{ breaker }

func (garbling) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		for _, cmd := range cmds {
			if args := cmd.Args(); cmd.Name() == "eval" {
				args[1] = " " + args[1].(string)
			}
		}
		return next(ctx, cmds)
	}
}

func TestServerThatCannotCompileTheScriptsStopsStartUp(t *testing.T) {
	t.Parallel()
	client := testserver.Redis(t).Client()
	hooked := withHook(client, garbling{})
	require.ErrorContains(t, refusal(t, hooked), "Error compiling script")
}

func TestRightThatIsRevokedLaterStopsClaims(t *testing.T) {
	t.Parallel()
	client := testserver.Redis(t).Client()
	s := open(t, client)
	require.NoError(t, create(t, s, "id"))
	require.NoError(t, client.ACLSetUser(t.Context(), "default", "-mget").Err())
	_, err := s.Swap(t.Context(), "id", claim, answer, time.Hour)
	require.Error(t, err)
	require.ErrorContains(t, create(t, s, "new"), "answers MGET")
	requireHolds(t, s, "id", claim)

	require.NoError(t, client.ACLSetUser(t.Context(), "default", "+mget").Err())
	eventually(t, func() bool { return create(t, s, "new") == nil })
}

func TestReplicaStopsStartUpAndCanBeInspected(t *testing.T) {
	t.Parallel()
	servers := testserver.Replicated(t, 1)
	primary, replica := open(t, servers[0].Client()), servers[1].Client()
	eventually(t, func() bool { return create(t, primary, "id") == nil })
	for _, readOnly := range []string{"yes", "no"} {
		require.NoError(t, replica.ConfigSet(t.Context(), "replica-read-only", readOnly).Err())
		require.ErrorContains(t, refusal(t, replica, redisstore.AllowDataLoss()), "connect to its primary")

		s := open(t, replica, redisstore.WithoutStartupCheck())
		require.ErrorIs(t, create(t, s, "new"), store.ErrNotWritten)
		page, _, err := s.Scan(t.Context(), "", 100)
		require.NoError(t, err)
		require.Len(t, page, 1)
	}
}

func TestStartUpLeavesNoRecord(t *testing.T) {
	t.Parallel()
	client := testserver.Redis(t).Client()
	page, _, err := open(t, client).Scan(t.Context(), "", 100)
	require.NoError(t, err)
	assert.Empty(t, page)
	assert.Equal(t, client.Keys(t.Context(), "gqlonce:memory:*").Val(), client.Keys(t.Context(), "*").Val())
}
