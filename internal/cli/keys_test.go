package cli_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/internal/database"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/store/redisstore"
	"github.com/gqlonce/gqlonce/store/sqlstore"
)

// hostile would clear a terminal, forge a line and turn the text round.
const hostile = "acme\x1b[2J\nforged\u009b\u202e"

// application is a program other than the storefront, and the command line of its operator.
type application struct {
	*deployment
	records store.Store
	guard   *guard.Guard
	flags   []string
}

func newApplication(d *deployment, records store.Store, flags ...string) *application {
	text := func(context.Context) string { return hostile }
	g, err := guard.New(guard.Config{Store: records, Scope: text, Reference: text, Logger: new(zerolog.Nop())})
	require.NoError(d.t, err)
	return &application{d, records, g, flags}
}

func onRedis(t *testing.T, url string, client redis.UniversalClient) *application {
	records, err := redisstore.New(t.Context(), client, redisstore.WithPrefix("app[1]:"), redisstore.WithLogger(zerolog.Nop()), redisstore.AllowEviction())
	require.NoError(t, err)
	return newApplication(deploy(t, "REDIS_URL="+url), records, "--redis-prefix", "app[1]:")
}

// onSQL leaves an expired row in the table, which must still be there when the test ends.
func onSQL(d *deployment, db *database.DB, dialect sqlstore.Dialect, flags ...string) *application {
	t := d.t
	_, err := db.ExecContext(t.Context(), sqlstore.DDL(dialect))
	require.NoError(t, err)
	records, err := sqlstore.New(t.Context(), db.DB, dialect)
	require.NoError(t, err)
	records.Close()
	_, err = db.ExecContext(t.Context(), `INSERT INTO gqlonce_records VALUES ('expired', '', 1)`)
	require.NoError(t, err)
	t.Cleanup(func() {
		defer db.Close()
		assert.NoError(t, db.QueryRow(`SELECT 1 FROM gqlonce_records WHERE id = 'expired'`).Scan(new(int)), "the table was swept")
	})
	return newApplication(d, records, flags...)
}

var applications = map[string]func(*testing.T) *application{
	"Redis": func(t *testing.T) *application {
		server := testserver.Redis(t, "--maxmemory", "100mb", "--maxmemory-policy", "volatile-lru")
		return onRedis(t, server.URL(), server.Client())
	},
	"Cluster": func(t *testing.T) *application {
		cluster := testserver.Cluster(t, 2, 0)
		return onRedis(t, cluster.URL(), cluster.Client())
	},
	"PostgreSQL": func(t *testing.T) *application {
		url := testserver.Postgres(t)
		db, err := database.OpenPostgres(t.Context(), url)
		require.NoError(t, err)
		return onSQL(deploy(t, "DATABASE_URL="+url), db, sqlstore.PostgreSQL)
	},
	"SQLite": func(t *testing.T) *application {
		file := filepath.Join(t.TempDir(), "app? #1.db")
		db, err := database.OpenSQLite(t.Context(), file)
		require.NoError(t, err)
		return onSQL(deploy(t), db, sqlstore.SQLite, "--sqlite", file)
	},
}

func (a *application) begin(key string) (adapter.Attempt, error) {
	return a.guard.Adapter().Begin(a.t.Context(), adapter.Request{Key: key, Operation: "ship"})
}

func (a *application) claim(key string) adapter.Attempt {
	attempt, refused := a.begin(key)
	require.NoError(a.t, refused)
	_, replayed := attempt.Replay()
	require.False(a.t, replayed)
	return attempt
}

type keysResult struct {
	stdout, stderr string
	code           int
}

func (d *deployment) keys(args ...string) keysResult {
	var stdout, stderr strings.Builder
	cmd := d.command(append([]string{"keys"}, args...)...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	_ = cmd.Run()
	for _, raw := range []string{"\x1b", "\nforged", "\u009b", "\u202e", "hunter2"} {
		assert.NotContains(d.t, stdout.String()+stderr.String(), raw)
	}
	return keysResult{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (a *application) succeeds(args ...string) keysResult {
	result := a.keys(append(args, a.flags...)...)
	require.Zero(a.t, result.code, result.stderr)
	return result
}

// listed returns the state of each listed record, by id.
func (a *application) listed(args ...string) map[string]string {
	states := map[string]string{}
	for line := range strings.Lines(a.succeeds(append([]string{"list", "--json"}, args...)...).stdout) {
		r := decode[struct{ ID, State string }](a.t, line)
		require.NotContains(a.t, states, r.ID)
		states[r.ID] = r.State
	}
	return states
}

func TestKeysAreListedShownAndDecidedOnEveryStore(t *testing.T) {
	t.Parallel()
	for name, open := range applications {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := open(t)
			running, answered, failed, lost, freed := a.claim("running"), a.claim("answered"), a.claim("failed"), a.claim("lost"), a.claim("freed")
			defer running.Close()
			downstream, damaged := guard.DownstreamKey(lost.Context(), "parcel"), strings.Repeat("d", 32)
			answered.Settle(adapter.Result{Answer: []byte("ok")})
			failed.Settle(adapter.Result{Answer: []byte("no"), Failed: true})
			lost.Close()
			guard.NoEffect(freed.Context())
			freed.Close()
			_, err := a.records.Create(t.Context(), damaged, []byte("\x00"), time.Hour)
			require.NoError(t, err)

			assert.Equal(t, map[string]string{
				running.RecordID(): "running", answered.RecordID(): "completed", failed.RecordID(): "failed",
				lost.RecordID(): "unknown", damaged: "unreadable",
			}, a.listed())
			assert.Equal(t, map[string]string{lost.RecordID(): "unknown", damaged: "unreadable"}, a.listed("--state", "unknown"))
			plain := a.succeeds("list", "--state", "unknown,failed")
			assert.Contains(t, plain.stdout, fmt.Sprintf(`operation="ship"  scope=%q`, hostile))
			assert.Contains(t, plain.stderr, "Listed 3 of 6 records in "+strings.Replace(name, "Cluster", "Redis Cluster", 1))

			assert.Contains(t, a.succeeds("show", strings.ToUpper(downstream)).stdout, "A retry gets OUTCOME_UNKNOWN")
			shown := decode[struct{ ID, Scope string }](t, a.succeeds("show", "--json", "--scope", hostile, "--key", "lost").stdout)
			assert.Equal(t, []string{lost.RecordID(), hostile}, []string{shown.ID, shown.Scope})

			for _, c := range []struct{ verdict, id, reason string }{
				{"release", running.RecordID(), "this one is running"},
				{"resolve", answered.RecordID(), "this one is completed"},
				{"resolve", strings.Repeat("0", 32), "this one is unseen"},
				{"release", damaged, "damaged"},
			} {
				refused := a.keys(append([]string{c.verdict, c.id}, a.flags...)...)
				assert.Equal(t, 1, refused.code)
				assert.Contains(t, refused.stderr, c.reason)
			}

			logged := decode[map[string]string](t, a.succeeds("release", lost.RecordID(), "--reason", "no parcel", "--log-level", "error").stderr)
			assert.Subset(t, logged, map[string]string{
				"outcome": "released", "record": lost.RecordID(), "was": "unknown", "operation": "ship", "reason": "no parcel",
			})
			assert.Regexp(t, `.@.`, logged["operator"])
			a.claim("lost").Close()

			a.succeeds("resolve", "--scope", hostile, "--key", "failed")
			_, refused := a.begin("failed")
			assert.ErrorContains(t, refused, "its response was not kept")
			assert.NoDirExists(t, a.dir)
		})
	}
}

func TestLongListIsStreamedWithProgress(t *testing.T) {
	t.Parallel()
	const keys = 1500
	a := applications["Redis"](t)
	for i := range keys {
		a.claim(fmt.Sprint(i)).Close()
	}
	cmd := a.command(append([]string{"keys", "list"}, a.flags...)...)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())

	// The list is more than a pipe holds, so the scan lasts until it is read.
	progress, err := bufio.NewReader(stderr).ReadString('\n')
	require.NoError(t, err)
	assert.Regexp(t, `^Still scanning: \d+ records read`, progress)
	assert.NotContains(t, progress, fmt.Sprint(keys))
	list, err := io.ReadAll(stdout)
	require.NoError(t, err)
	require.NoError(t, cmd.Wait())
	assert.Equal(t, keys, strings.Count(string(list), "\n"))
}

func TestWrongStoreNeverLooksLikeNoUnknownKeys(t *testing.T) {
	t.Parallel()
	server := testserver.Redis(t)
	onRedis(t, server.URL(), server.Client()).claim("lost").Close()
	empty := filepath.Join(t.TempDir(), "empty.db")
	require.NoError(t, os.WriteFile(empty, nil, 0o600))

	for _, c := range []struct{ setting, flag, want string }{
		{"REDIS_URL=", "--json", "there is no record store"},
		{"REDIS_URL=", "--redis-prefix=app:", "set REDIS_URL"},
		{"REDIS_URL=" + server.URL(), "--sqlite=" + empty + "x", "there is no record store"},
		{"REDIS_URL=", "--sqlite=" + empty, "cannot read the table gqlonce_records"},
		{"DATABASE_URL=" + testserver.Postgres(t), "--json", "cannot read the table gqlonce_records"},
		{"REDIS_URL=" + server.URL(), "--json", "no records at all"},
		{"REDIS_URL=" + server.URL(), "--redis-prefix=app[1]", "no records at all"},
		{"REDIS_URL=redis://" + testserver.Cluster(t, 2, 0).Servers[0].Addr, "--json", "one node of a Cluster"},
		{"REDIS_URL=redis://nobody:hunter2@" + server.Addr, "--json", "WRONGPASS"},
		{fmt.Sprint("REDIS_URL=redis://:hunter2@127.0.0.1:", testserver.FreePort(t), "?max_retries=-1"), "--json", "that Redis is running"},
	} {
		d := deploy(t, c.setting)
		for _, result := range []keysResult{d.keys("list", "--state=unknown", c.flag), d.keys("show", strings.Repeat("a", 32), c.flag)} {
			assert.Equal(t, 1, result.code, c)
			assert.Contains(t, result.stderr, c.want)
			assert.Empty(t, result.stdout)
		}
		assert.NoDirExists(t, d.dir)
	}
	files, err := filepath.Glob(empty + "*")
	require.NoError(t, err)
	assert.Equal(t, []string{empty}, files)
}

func TestBadlyNamedKeyIsWrongUsage(t *testing.T) {
	t.Parallel()
	id := strings.Repeat("a", 32)
	for args, want := range map[string]string{
		"show":                            "either a record id, or both",
		"release --key k":                 "either a record id, or both",
		"resolve --scope s --key k " + id: "either a record id, or both",
		"show order-1":                    "use --scope and --key",
		"release " + id + "0":             "32 hex digits",
		"list --state lost":               "must be one of",
	} {
		result := deploy(t).keys(strings.Fields(args)...)
		assert.Equal(t, 2, result.code, args)
		assert.Contains(t, result.stderr, want)
	}
}
