package console_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/console"
	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/store/memstore"
	"github.com/gqlonce/gqlonce/store/redisstore"
)

var (
	answer  = adapter.Result{Answer: []byte("secret answer")}
	failure = adapter.Result{Answer: []byte("secret answer"), Failed: true}
)

func TestNewNamesEachWrongSetting(t *testing.T) {
	_, err := console.New(console.Config{Prefix: "https://example.com/admin"})
	for _, name := range []string{"Guard is required", "Operator is required", "Prefix is"} {
		assert.ErrorContains(t, err, name)
	}
}

func TestPrefixMayBeStrippedOrLeft(t *testing.T) {
	r := newRig(t, memstore.New())
	for _, pages := range []http.Handler{r.pages, http.StripPrefix(prefix, r.pages), http.StripPrefix(prefix+"/", r.pages)} {
		r.pages = pages
		assert.Contains(t, r.send("/", nil).Body.String(), `href="/admin/keys/style.css"`)
		assert.Contains(t, r.send("/keys", nil).text(), "No key matches")
		assert.Contains(t, r.send("/style.css", nil).Header().Get("Content-Type"), "text/css")
		assert.Equal(t, http.StatusNotFound, r.send("/decide", nil).Code)
	}
}

func TestOnlyANamedOperatorOnThisSiteCanDecide(t *testing.T) {
	records := memstore.New()
	r := newRig(t, records)
	id := r.leave("acme", "k", "ship")
	confirmed := r.confirmation(id, "release")

	for _, header := range [][]string{
		{"Operator", " "}, {"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"},
		{"Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "document"}, {"Origin", "https://other.example"},
	} {
		assert.Equal(t, http.StatusForbidden, r.send("/decide", confirmed, header...).Code, header)
	}
	assert.Equal(t, http.StatusForbidden, r.send("/", nil, "Operator", "").Code)
	assert.Equal(t, http.StatusForbidden, r.send("/", nil, "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "image").Code)
	assert.Equal(t, http.StatusOK, r.send("/", nil, "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document").Code, "an alert's link")
	assert.Equal(t, http.StatusNotFound, r.send("/decide?"+confirmed.Encode(), nil).Code)

	readOnly := newRig(t, records, func(c *console.Config) { c.ReadOnly = true })
	for _, path := range []string{"/review", "/decide", "/loss"} {
		assert.Equal(t, http.StatusForbidden, readOnly.send(path, confirmed).Code)
	}
	for _, path := range []string{"/keys", "/key?id=" + id} {
		assert.Contains(t, readOnly.send(path, nil).text(), id)
		assert.NotContains(t, readOnly.send(path, nil).Body.String(), `name="verdict"`)
	}
	require.Equal(t, guard.Unknown, r.state(id))

	assert.Equal(t, prefix+"/key?id="+id, r.send("/decide", confirmed, "Sec-Fetch-Site", "same-origin").Header().Get("Location"))
	assert.Regexp(t, `on-call released it at .* checked`, r.send("/key?id="+id, nil).text())
	assert.Contains(t, r.log.String(), `"operator":"on-call","reason":"checked"`)
}

func TestVerdictNeedsAReasonAndAConfirmation(t *testing.T) {
	r := newRig(t, memstore.New())
	id := r.leave("acme", "k", "ship")
	unconfirmed := r.send("/key?id="+id, nil).form("verdict", "resolve", "reason", "checked")
	assert.Equal(t, http.StatusBadRequest, r.send("/decide", unconfirmed).Code)
	confirmed := r.send("/review", unconfirmed)
	assert.Contains(t, r.send("/decide", confirmed.form("reason", " \t")).text(), "Give a reason")
	assert.Contains(t, r.send("/decide", confirmed.form("reason", strings.Repeat("x", 501))).text(), "may have 500")
	assert.Contains(t, r.send("/decide", confirmed.form("confirmed", id)).text(), "reload the page")
	require.Equal(t, guard.Unknown, r.state(id))
	r.send("/decide", confirmed.form("reason", strings.Repeat("📦", 500)))
	assert.Equal(t, guard.Completed, r.state(id))
}

func TestResentReleaseDoesNotFreeALaterAttempt(t *testing.T) {
	r := newRig(t, memstore.New())
	id := r.leave("acme", "k", "ship")
	stale, confirmed := r.send("/key?id="+id, nil), r.confirmation(id, "release")
	require.Equal(t, http.StatusSeeOther, r.send("/decide", confirmed).Code)
	r.leave("acme", "k", "ship")

	assert.Contains(t, r.send("/decide", confirmed).text(), "The key changed meanwhile")
	assert.Empty(t, r.send("/review", stale.form("verdict", "release", "reason", "checked")).form())
	assert.Equal(t, guard.Unknown, r.state(id))
	assert.Contains(t, r.send("/key?id="+id, nil).text(), "on-call released an earlier attempt")
}

func TestBulkVerdictReachesOnlyTheListedKeysThatHaveNotChanged(t *testing.T) {
	r := newRig(t, memstore.New())
	for i := range 510 {
		r.leave("acme", fmt.Sprint(i), "ship")
	}
	other := r.leave("acme", "other", "pay")
	listed := r.send("/keys?operation=ship", nil)
	assert.Contains(t, listed.text(), "the newest 500 of 510 keys")
	review := r.send("/review", listed.form("which", "listed", "verdict", "release", "reason", "failover"))
	raced := review.ids()[7]
	_, err := r.guard.Admin().Resolve(t.Context(), raced, "a colleague", "")
	require.NoError(t, err)

	assert.Regexp(t, `Released 499 keys .* Left out: 1 key `+raced, r.send("/decide", review.form()).text())
	assert.Equal(t, guard.Completed, r.state(raced))
	assert.Equal(t, guard.Unknown, r.state(other))
	assert.Len(t, r.send("/keys?operation=ship", nil).ids(), 10)
	assert.Equal(t, 499, strings.Count(r.log.String(), `"outcome":"released"`))
}

func TestKeysAreCountedChartedAndFiltered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // Its clock starts at 2000-01-01 00:00 UTC.
		records := memstore.New()
		r := newRig(t, records)
		old := r.leave("acme", "old", "ship")
		time.Sleep(6 * time.Hour)
		failed, done := r.leave("acme", "failed", "POST /pay & go", failure), r.leave("acme", "done", "ship", answer)
		time.Sleep(time.Minute)
		recent := r.leave("two words", "recent", "ship")

		overview := r.send("/", nil)
		for _, want := range []string{"Unknown 2 2 that", "Failed 1", "Completed 1", "ship 2 0 0 0", "each half hour", "1 key from 2000-01-01 06:00:00 UTC", "at risk"} {
			assert.Contains(t, overview.text(), want)
		}
		for query, want := range map[string][]string{
			"": {recent, failed, old}, "state=Failed": {failed}, "state=completed": {done}, "operation=+SHIP+": {recent, old},
			"operation=POST+%2Fpay+%26+go": {failed}, "scope=%22two+words%22": {recent}, "scope=two": nil,
			"since=2H+ago": {recent, failed}, "since=1d&until=2000-01-01+06:00": {old}, "since=2000-01-01T07:01:00%2B01:00": {recent},
			"since=2000-01-01+06:00:00+UTC&until=2000-01-01+06:01:00+UTC": {failed},
			"since=2000-01-01++07:01+%2B01:00":                            {recent}, "since=2000-01-01+01:01:00-05": {recent}, "since=2000-01-01+07:01:00.000+%2B0100": {recent},
			"since=2+hours+ago": {recent, failed}, "since=90+min": {recent, failed}, "since=1+Day": {recent, failed, old},
		} {
			listed := r.send("/keys?"+query, nil)
			assert.Equal(t, http.StatusOK, listed.Code, query)
			assert.Equal(t, want, listed.ids(), query)
		}
		for query, want := range map[string]string{"state=lost": "must be one of", "since=noon": "give an age", "since=1h&until=2h": "must be earlier"} {
			assert.Contains(t, r.send("/keys?"+query, nil).text(), want)
		}

		damaged := strings.Repeat("d", 32)
		_, err := records.Create(t.Context(), damaged, []byte{9}, time.Hour)
		require.NoError(t, err)
		assert.Contains(t, r.send("/", nil).text(), "1 key cannot be read")
		assert.Contains(t, r.send("/key?id="+damaged, nil).text(), "has format 9")
	})
}

func TestSearchTakesWhatPeoplePaste(t *testing.T) {
	r := newRig(t, memstore.New())
	attempt, err := r.begin("two words", "a key", "ship")
	require.NoError(t, err)
	defer attempt.Close()
	id := attempt.RecordID()
	for _, text := range []string{
		id, ` "` + strings.ToUpper(id) + `" `, guard.DownstreamKey(attempt.Context(), "charge"), "two words a key", `'two words'   "a key"`,
		"two words\u00a0a key", `"recordId": "` + id + `",`, "record=" + id, "Idempotency-Record-Id: " + id,
	} {
		assert.Equal(t, prefix+"/key?id="+id, r.send("/search", url.Values{"q": {text}}).Header().Get("Location"), text)
	}
	assert.Contains(t, r.send("/search", url.Values{"q": {"order-1"}}).text(), "scope, a space, and the key")
}

// outage is a directory whose database is down.
type outage struct{}

func (outage) Record(context.Context, string) (string, error) { return "", errors.New("down") }
func (outage) Scope(context.Context, string) (string, error)  { return "", errors.New("down") }

func TestSearchOutlivesTheDirectoryAndNeverShowsTheKey(t *testing.T) {
	r := newRig(t, memstore.New(), func(c *console.Config) { c.Directory = outage{} })
	id := r.leave("two words", "k", "ship")
	assert.Equal(t, prefix+"/key?id="+id, r.send("/search", url.Values{"q": {"two words k"}}).Header().Get("Location"))

	failed := r.send("/search", url.Values{"q": {"acme private-key"}})
	assert.Equal(t, http.StatusServiceUnavailable, failed.Code, "the directory might have known it, so it is not unseen")
	assert.NotContains(t, failed.text(), "private-key")
}

func TestUsersTextStaysTextAndNoAnswerIsShown(t *testing.T) {
	const hostile = "<script>\"\u202e"
	r := newRig(t, memstore.New(), func(c *console.Config) { c.Name = hostile })
	id, done := r.leave(hostile, "k", hostile, failure), r.leave("acme", "done", "ship", answer)
	key := r.send("/key?id="+id, nil)
	review := r.send("/review", key.form("verdict", "resolve", "reason", hostile))
	pages := []page{r.send("/", nil), r.send("/keys", nil), key, review, r.send("/key?id="+done, nil)}
	require.Equal(t, http.StatusSeeOther, r.send("/decide", review.form(), "Operator", hostile).Code)
	for _, p := range append(pages, r.send("/key?id="+id, nil)) {
		assert.Contains(t, p.text(), `<script>"\u202e`)
		assert.NotContains(t, p.text(), "\u202e")
		assert.NotContains(t, p.Body.String(), "<script")
		assert.NotContains(t, p.Body.String(), "secret answer")
		assert.Contains(t, p.Header().Get("Content-Security-Policy"), "default-src 'none'")
	}
}

func TestLossAndOutageOfRedisAreShownAndTheLossAccepted(t *testing.T) {
	server := testserver.Redis(t)
	client := server.Client()
	records, err := redisstore.New(t.Context(), client, redisstore.WithLogger(zerolog.Nop()))
	require.NoError(t, err)
	r := newRig(t, records)
	r.leave("acme", "first", "ship", answer)
	assert.Contains(t, r.send("/", nil).text(), "durable Redis syncs each write")
	assert.Equal(t, http.StatusConflict, r.send("/loss", nil).Code)

	require.NoError(t, client.FlushAll(t.Context()).Err())
	_, err = r.begin("acme", "k", "ship")
	require.ErrorContains(t, err, "lost some of its records")
	assert.Contains(t, r.send("/", nil).text(), "The store lost records")
	asked := r.send("/loss", nil)
	assert.Equal(t, http.StatusBadRequest, r.send("/loss", asked.form()).Code)
	assert.Equal(t, http.StatusConflict, r.send("/loss", asked.form("reason", "over", "lost", "1")).Code)
	assert.Equal(t, http.StatusSeeOther, r.send("/loss", asked.form("reason", "over")).Code)
	assert.Contains(t, r.log.String(), "loss_accepted")
	r.leave("acme", "k", "ship", answer)

	require.NoError(t, client.ConfigSet(t.Context(), "appendfsync", "everysec").Err())
	assert.Regexp(t, `at risk .*appendfsync is everysec.*, accepted`, r.send("/", nil).text())
	server.Kill()
	assert.Contains(t, r.send("/", nil).text(), "The store does not answer")
}
