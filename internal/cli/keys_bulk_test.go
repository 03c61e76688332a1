package cli_test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/internal/testserver"
)

// confirmation returns the flag with which a command asks to be run again.
func (r keysResult) confirmation(t *testing.T) []string {
	t.Helper()
	require.Equal(t, 1, r.code, r.stdout)
	flag := strings.Fields(regexp.MustCompile(`--confirm \S+`).FindString(r.stderr))
	require.NotEmpty(t, flag, r.stderr)
	return flag
}

func TestManyKeysAreDecidedOnlyOnceTheirListIsConfirmed(t *testing.T) {
	t.Parallel()
	a := applications["SQLite"](t)
	for i := range 40 {
		a.claim(fmt.Sprint(i)).Close()
	}
	a.claim("failed").Settle(adapter.Result{Failed: true})
	release := append([]string{"release", "--state", "Unknown", "--operation", "SHIP", "--scope", hostile, "--since", "1h", "--reason", "failover"}, a.flags...)
	for _, more := range [][]string{nil, {"--confirm", "40"}} {
		asked := a.keys(append(release, more...)...)
		assert.Equal(t, 1, asked.code)
		assert.Equal(t, 40, strings.Count(asked.stdout, " unknown "))
		assert.Contains(t, asked.stderr, "--confirm 40")
	}
	assert.Empty(t, a.listed("--state", "released"))

	done := a.keys(append(release, a.keys(release...).confirmation(t)...)...)
	require.Zero(t, done.code, done.stderr)
	assert.Equal(t, 40, strings.Count(done.stderr, `"reason":"failover"`))
	assert.Len(t, a.listed("--state", "released"), 40)
	assert.Len(t, a.listed("--state", "unknown,failed"), 1)
	assert.Empty(t, a.listed("--until", "1h"))

	for args, want := range map[string]string{
		"release --state unknown":                    "needs a --reason",
		"release --state running --reason r":         "only an unknown or failed key",
		"release --state failed --reason r --key k":  "either one key",
		"release --scope s --key k --operation ship": "add --state",
		"list --since noon":                          "give an age",
	} {
		result := a.keys(strings.Fields(args)...)
		assert.Equal(t, 2, result.code, args)
		assert.Contains(t, result.stderr, want)
	}
}

func TestAConfirmationReachesOnlyTheAttemptsThatWereListed(t *testing.T) {
	t.Parallel()
	a := applications["SQLite"](t)
	a.claim("first").Close()
	release := append([]string{"release", "--state", "unknown", "--reason", "failover"}, a.flags...)
	confirmed := slices.Concat(release, a.keys(release...).confirmation(t))
	assert.Equal(t, 1, a.keys(append([]string{"resolve"}, confirmed[1:]...)...).code, "it confirmed another verdict")
	require.Zero(t, a.keys(confirmed...).code)

	a.claim("first").Close()
	assert.Equal(t, 1, a.keys(confirmed...).code, "the key has a later attempt")
	resolve := append([]string{"resolve", "--scope", hostile, "--key", "first"}, a.flags...)
	a.keys(append(resolve, a.keys(resolve...).confirmation(t)...)...)

	a.claim("second").Close()
	assert.Equal(t, 1, a.keys(confirmed...).code, "another key has taken its place")
	assert.Len(t, a.listed("--state", "unknown"), 1)
}

func TestAReleaseThatIsRepeatedDoesNotFreeALaterAttempt(t *testing.T) {
	t.Parallel()
	a := applications["SQLite"](t)
	release := append([]string{"release", "--scope", hostile, "--key", "k", "--reason", "no parcel"}, a.flags...)
	a.claim("k").Close()
	require.Zero(t, a.keys(release...).code)
	a.claim("k").Close()

	asked := a.keys(release...)
	confirmed := slices.Concat(release, asked.confirmation(t))
	assert.Contains(t, asked.stderr, "has run again since")
	require.Zero(t, a.keys(confirmed...).code)
	a.claim("k").Close()
	assert.Equal(t, 1, a.keys(confirmed...).code)
	assert.Len(t, a.listed("--state", "unknown"), 1)
}

func TestStorefrontKeysAreFoundByItsOwnIdsAndNamesWithTheirSteps(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]func(*testing.T) []string{
		"SQLite":     func(*testing.T) []string { return nil },
		"PostgreSQL": func(t *testing.T) []string { return []string{"DATABASE_URL=" + testserver.Postgres(t)} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := deploy(t, settings(t)...)
			s := d.serve().as(d.token("demo"))
			placed := s.query(orderCreate("order", "TEST_SUCCEEDS"))
			byKey := d.keys("show", "--scope", "Demo", "--key", "order").stdout
			assert.Regexp(t, `state +completed\n(.*\n)+step +"order" finished`, byKey)
			ids := regexp.MustCompile(`(order|payment)_[\w-]+`).FindAllString(placed.body, -1)
			require.Len(t, ids, 2)
			for _, id := range ids {
				assert.Contains(t, d.keys("show", id).stdout, regexp.MustCompile(`id +\w{32}`).FindString(byKey))
			}
			assert.Contains(t, d.keys("show", "order_"+strings.Repeat("0", 36)).stderr, "has no order")
			assert.Contains(t, d.keys("show", ids[0], "--journal", d.dir+"/absent.db").stderr, "--journal")

			failed := s.query(orderReceiptSend("receipt", ids[0], "lost@example.com")).field("recordId")
			assert.Contains(t, d.keys("list", "--scope", "demo").stdout, failed+"  failed ")
			assert.Regexp(t, `reference +"`+ids[0], d.keys("show", failed).stdout, "the key leads back to its order")
			assert.Regexp(t, `"level":"warn","outcome":"failed","operation":"orderReceiptSend","record":"`+failed, s.Output())
		})
	}
}

func TestConsoleAnswersOnlyItsOwnLinkAndHost(t *testing.T) {
	t.Parallel()
	a := applications["PostgreSQL"](t)
	a.claim("lost").Close()
	process := testserver.Start(t, a.command("console", "--read-only"), func() bool { return true })
	printed := regexp.MustCompile(`(http://127\.0\.0\.1:\d+)/\w{26}/`)
	require.Eventually(t, func() bool { return printed.MatchString(process.Output()) }, time.Minute, 10*time.Millisecond)
	link := printed.FindStringSubmatch(process.Output())
	get := func(url, host string) (int, string) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		require.NoError(t, err)
		request.Host = host
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return response.StatusCode, string(text)
	}
	for _, host := range []string{"", "localhost:9000", "[::1]:9000"} {
		_, page := get(link[0], host)
		assert.Regexp(t, `(?s)Read-only.*1 that no retry will finish.*commits each write`, page)
	}
	for _, c := range [][2]string{{link[0], "rebound.example"}, {link[0], "127.0.0.1.rebound.example"}, {link[1] + "/keys", ""}} {
		status, _ := get(c[0], c[1])
		assert.Equal(t, http.StatusForbidden, status, c)
	}
}
