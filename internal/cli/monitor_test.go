package cli_test

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/database"
	"github.com/gqlonce/gqlonce/internal/testserver"
)

func TestEveryMetricThatAlertsAndTheRunbookNameIsServed(t *testing.T) {
	t.Parallel()
	s := deploy(t).serve()
	slow := orderCreate("secret-key", "TEST_SLOW")
	twin := s.inBackground(t.Context(), slow)
	s.query(slow)
	<-twin
	s.query(orderCreate("secret-key", "TEST_SUCCEEDS"))
	served := s.metrics()
	assert.Contains(t, served, `gqlonce_calls_total{operation="orderCreate",outcome="replayed"} 1`)
	assert.NotContains(t, served, "secret-key")

	selector := regexp.MustCompile(`\b(gqlonce_\w+)(?:\{([^}]*)\})?`)
	for _, file := range []string{"../../deploy/alerts.yml", "../../docs/operating.md"} {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		named := selector.FindAllStringSubmatch(strings.ReplaceAll(string(text), "gqlonce_records", ""), -1)
		require.NotEmpty(t, named)
		for _, match := range named {
			assert.Regexp(t, `(?m)^(# TYPE )?`+match[1]+`[ {]`, served, file)
			for label := range strings.SplitSeq(match[2], ", ") {
				assert.Regexp(t, match[1]+`.*`+regexp.QuoteMeta(label), served, file)
			}
		}
	}
}

func TestStoreOutageIsCountedAndLeavesTheServerReady(t *testing.T) {
	t.Parallel()
	redis := testserver.Redis(t)
	s := deploy(t, "REDIS_URL="+redis.URL()).serve()
	assert.Contains(t, s.metrics(), `gqlonce_incidents_total{kind="unavailable"} 0`)
	redis.Kill()
	require.Equal(t, "IDEMPOTENCY_UNAVAILABLE", s.query(orderCreate("k", "TEST_SUCCEEDS")).field("code"))
	assert.Contains(t, s.metrics(), `gqlonce_incidents_total{kind="unavailable"} 1`)
	assert.Equal(t, http.StatusOK, s.do(http.MethodGet, "/readyz", "").status)
}

func TestServerIsNotReadyWithoutTheShopsDatabase(t *testing.T) {
	t.Parallel()
	url := testserver.Postgres(t)
	db, err := database.OpenPostgres(t.Context(), url)
	require.NoError(t, err)
	defer db.Close()
	run := func(statement string) {
		_, err := db.ExecContext(t.Context(), statement)
		require.NoError(t, err)
	}
	run(`CREATE DATABASE shop`)
	s := deploy(t, "DATABASE_URL="+regexp.MustCompile(`(:\d+)/\w*`).ReplaceAllString(url, "$1/shop")).serve()
	assert.Equal(t, http.StatusOK, s.do(http.MethodGet, "/readyz", "").status)
	run(`DROP DATABASE shop WITH (FORCE)`)
	assert.Equal(t, http.StatusServiceUnavailable, s.do(http.MethodGet, "/readyz", "").status)
	assert.Equal(t, http.StatusOK, s.do(http.MethodGet, "/healthz", "").status)
}

func TestMetricsNeedTheirOwnTokenEvenOnLoopback(t *testing.T) {
	t.Parallel()
	closed := deploy(t, "METRICS_TOKEN=").serve().as("").do(http.MethodGet, "/metrics", "")
	assert.Equal(t, http.StatusForbidden, closed.status)
	assert.Contains(t, closed.body, "set METRICS_TOKEN")

	s := deploy(t, "METRICS_TOKEN=hunter2").serve()
	assert.Equal(t, http.StatusUnauthorized, s.do(http.MethodGet, "/metrics", "").status, "a workspace's token")
	assert.Equal(t, http.StatusOK, s.as("hunter2").do(http.MethodGet, "/metrics", "", "X-Forwarded-For", "192.0.2.1").status)
	assert.NotContains(t, s.Output(), "hunter2")
}
