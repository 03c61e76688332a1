package redisstore_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/store/redisstore"
)

// refusal returns what start-up says of client.
func refusal(t *testing.T, client redis.UniversalClient, opts ...redisstore.Option) error {
	_, err := redisstore.New(t.Context(), client, append(opts, redisstore.WithLogger(zerolog.Nop()))...)
	return err
}

// awaitRefusal returns once new claims are refused for the given cause, with nothing written.
func awaitRefusal(t *testing.T, s store.Store, cause error) {
	t.Helper()
	eventually(t, func() bool {
		err := create(t, s, rand.Text())
		return errors.Is(err, cause) && errors.Is(err, store.ErrNotWritten)
	})
}

// split turns flags into arguments, with "" for an empty one.
func split(flags string) []string {
	args := strings.Fields(flags)
	for i := range args {
		args[i] = strings.Trim(args[i], `"`)
	}
	return args
}

func TestServerThatIsKnownToForgetIsRefused(t *testing.T) {
	t.Parallel()
	const noConfig = ` --rename-command CONFIG ""`
	for _, c := range []struct {
		name     string
		replicas int
		flags    string
		cause    string // empty if it is accepted
	}{
		{"Synced", 0, "", ""},
		{"NoFile", 0, "--appendonly no", "appendonly is off"},
		{"EverySecond", 0, "--appendfsync everysec", "appendfsync is everysec"},
		{"NeverSynced", 0, "--appendfsync no", "appendfsync is no"},
		{"NotSyncedDuringRewrites", 0, "--no-appendfsync-on-rewrite yes", "no-appendfsync-on-rewrite is yes"},
		{"EverySecondWithAReplica", 1, "--appendfsync everysec", ""},
		{"NoFileWithAReplica", 1, "--appendonly no", ""},
		{"HiddenWithAFile", 0, "--appendfsync everysec" + noConfig, ""},
		{"HiddenWithAReplica", 1, "--appendonly no" + noConfig, ""},
		{"HiddenWithNeither", 0, "--appendonly no" + noConfig, "add a replica"},
	} {
		t.Run(c.name, func(t *testing.T) {
			client := testserver.Replicated(t, c.replicas, split(c.flags)...)[0].Client()
			if c.cause == "" {
				require.NoError(t, create(t, open(t, client), "id"))
				return
			}
			err := refusal(t, client, redisstore.AllowEviction())
			require.ErrorIs(t, err, redisstore.ErrForgets)
			require.ErrorContains(t, err, c.cause)
			require.ErrorContains(t, err, "AllowDataLoss")

			var log bytes.Buffer
			require.NoError(t, create(t, open(t, client, redisstore.AllowDataLoss(), redisstore.WithLogger(zerolog.New(&log))), "id"))
			assert.Contains(t, log.String(), c.cause)
		})
	}
}

func TestReplicaThatIsNotWaitedForIsRefused(t *testing.T) {
	t.Parallel()
	for _, fsync := range []string{"everysec", "always"} {
		err := refusal(t, testserver.Replicated(t, 1, "--appendfsync", fsync)[0].Client(), redisstore.WithoutReplicaWait())
		require.ErrorIs(t, err, redisstore.ErrForgets)
		require.ErrorContains(t, err, "remove WithoutReplicaWait")
	}
	open(t, testserver.Redis(t).Client(), redisstore.WithoutReplicaWait())
}

func TestCureForAStockServerLosesNothing(t *testing.T) {
	t.Parallel()
	server := testserver.StockRedis(t)
	client := server.Client()
	require.NoError(t, client.Set(t.Context(), "someone else's", "data", 0).Err())
	err := refusal(t, client)
	require.ErrorIs(t, err, redisstore.ErrForgets)

	cure := regexp.MustCompile("`(.*)`.* INFO shows (\\S+), .* (CONFIG REWRITE)").FindStringSubmatch(err.Error())
	require.NotNil(t, cure, err)
	run := func(command string) {
		var args []any
		for word := range strings.FieldsSeq(command) {
			args = append(args, word)
		}
		require.NoError(t, client.Do(t.Context(), args...).Err())
	}
	run(cure[1])
	eventually(t, func() bool { return strings.Contains(client.Info(t.Context()).Val(), cure[2]) })
	run(cure[3])
	s := open(t, client)
	for i := range 50 {
		require.NoError(t, create(t, s, strconv.Itoa(i)))
	}

	server.Restart()
	s = open(t, client)
	for i := range 50 {
		requireHolds(t, s, strconv.Itoa(i), claim)
	}
	assert.Equal(t, "data", client.Get(t.Context(), "someone else's").Val())
}

func TestSettingsAreCheckedAtEveryStage(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		setting, bad, good string
		cause              error
		override           redisstore.Option
	}{
		{"appendfsync", "everysec", "always", redisstore.ErrForgets, redisstore.AllowDataLoss()},
		{"appendonly", "no", "yes", redisstore.ErrForgets, redisstore.AllowDataLoss()},
		{"maxmemory-policy", "volatile-lru", "noeviction", redisstore.ErrEvicts, redisstore.AllowEviction()},
	} {
		t.Run(c.setting, func(t *testing.T) {
			t.Parallel()
			server := testserver.Redis(t, "--maxmemory", "100mb", "--"+c.setting, c.bad)
			admin := server.Client()
			require.ErrorIs(t, refusal(t, admin), c.cause, "at start-up")
			open(t, admin, c.override)

			server.Kill()
			s := open(t, server.Client())
			require.ErrorIs(t, create(t, s, "id"), store.ErrNotWritten)
			server.Restart()
			awaitRefusal(t, s, c.cause)
			assert.Zero(t, admin.Exists(t.Context(), "gqlonce:id").Val(), "on first contact")

			require.NoError(t, admin.ConfigSet(t.Context(), c.setting, c.good).Err())
			eventually(t, func() bool { return create(t, s, "id") == nil })

			require.NoError(t, admin.ConfigSet(t.Context(), c.setting, c.bad).Err())
			awaitRefusal(t, s, c.cause)
			requireHolds(t, s, "id", claim)
		})
	}
}

func TestServerThatIsLoadingItsFileIsNotTakenForOneWithout(t *testing.T) {
	t.Parallel()
	server := testserver.Redis(t, "--enable-debug-command", "local", "--loading-process-events-interval-bytes", "1024")
	admin := server.Client()
	pipe := admin.Pipeline()
	for i := range 20_000 {
		pipe.Set(t.Context(), strconv.Itoa(i), "", 0)
	}
	pipe.ConfigSet(t.Context(), "key-load-delay", "100")
	_, err := pipe.Exec(t.Context())
	require.NoError(t, err)
	go connect(t, &redis.Options{Addr: server.Addr, ReadTimeout: time.Minute, MaxRetries: -1}).Do(t.Context(), "debug", "loadaof")
	eventually(t, func() bool { return strings.Contains(admin.Info(t.Context()).Val(), "\nloading:1") })
	open(t, admin)
}

// omitting is a hook that leaves lines out of a real server's replies to INFO and CONFIG GET, as some services do.
type omitting struct {
	breaker
	names *regexp.Regexp
}

func (o omitting) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		err := next(ctx, cmds)
		for _, cmd := range cmds {
			if info, ok := cmd.(*redis.Cmd); ok && cmd.Name() == "info" && cmd.Err() == nil {
				info.SetVal(o.names.ReplaceAllString(info.Val().(string), "omitted"))
			}
			if config, ok := cmd.(*redis.MapStringStringCmd); ok {
				maps.DeleteFunc(config.Val(), func(name, _ string) bool { return o.names.MatchString(name) })
			}
		}
		return err
	}
}

func TestWhatAServerDoesNotReportCountsAgainstIt(t *testing.T) {
	t.Parallel()
	server := testserver.Redis(t)
	for names, want := range map[string]error{
		"connected_slaves": redisstore.ErrForgets,
		"aof_enabled":      redisstore.ErrForgets,
		"maxmemory":        redisstore.ErrEvicts,
		"appendfsync":      nil,
	} {
		client := server.Client()
		hooked := withHook(client, omitting{names: regexp.MustCompile(names)})
		assert.ErrorIs(t, refusal(t, hooked), want, names)
		require.NoError(t, create(t, open(t, hooked, redisstore.AllowDataLoss(), redisstore.AllowEviction()), names))
	}
}
