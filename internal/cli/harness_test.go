package cli_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/cli"
	"github.com/gqlonce/gqlonce/internal/database"
	"github.com/gqlonce/gqlonce/internal/testserver"
)

const (
	patience     = time.Minute
	metricsToken = "a-token-for-the-metrics"
)

// TestMain lets the test binary stand in for gqlonce, so that the servers under test have its race detector.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_AS_GQLONCE") != "" {
		os.Exit(cli.Run(os.Args[1:]))
	}
	os.Exit(m.Run())
}

// deployment is the data and the environment that its processes share.
type deployment struct {
	t   *testing.T
	dir string
	env []string
}

func deploy(t *testing.T, env ...string) *deployment {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "my data? 100% #1")
	base := []string{"RUN_AS_GQLONCE=1", "GORACE=halt_on_error=1 atexit_sleep_ms=0", "PORT=0", "DATA_DIR=" + dir, "METRICS_TOKEN=" + metricsToken}
	return &deployment{t: t, dir: dir, env: append(base, env...)}
}

func (d *deployment) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(d.t.Context(), os.Args[0], args...)
	cmd.Env = d.env
	return cmd
}

func (d *deployment) token(workspace string) string {
	out, err := d.command("workspace", "create", workspace).Output()
	require.NoError(d.t, err)
	require.Regexp(d.t, `^gqlonce_\w+\n$`, string(out))
	return strings.TrimSpace(string(out))
}

// ledger counts rows in a table of the sandboxes' ledger.
func (d *deployment) ledger(table string) (rows int) {
	db := d.openLedger()
	defer db.Close()
	require.NoError(d.t, db.QueryRowContext(d.t.Context(), "SELECT count(*) FROM sandbox_"+table).Scan(&rows))
	return rows
}

func (d *deployment) openLedger() *database.DB { return d.open("sandbox.db") }

// open connects to the deployment's PostgreSQL, or else to one of its SQLite files.
func (d *deployment) open(file string) *database.DB {
	open, location := database.OpenSQLite, filepath.Join(d.dir, file)
	for _, setting := range d.env {
		if url, found := strings.CutPrefix(setting, "DATABASE_URL="); found {
			open, location = database.OpenPostgres, url
		}
	}
	db, err := open(d.t.Context(), location)
	require.NoError(d.t, err)
	return db
}

func (d *deployment) awaitLedger(table string, rows int) {
	require.Eventually(d.t, func() bool { return d.ledger(table) == rows }, patience, 10*time.Millisecond)
}

// server is a running process, called with token.
type server struct {
	*testserver.Process
	t     *testing.T
	link  *url.URL
	token string
}

var playgroundLine = regexp.MustCompile(`Playground +(\S+)\n`)

// serve starts a server, and takes its address and token from the link that it prints.
func (d *deployment) serve(args ...string) *server {
	s := &server{t: d.t, Process: testserver.Start(d.t, d.command(args...), func() bool { return true })}
	var line []string
	require.Eventually(d.t, func() bool {
		line = playgroundLine.FindStringSubmatch(s.Output())
		return line != nil || strings.Contains(s.Output(), "gqlonce: error")
	}, patience, 10*time.Millisecond)
	require.NotNil(d.t, line, s.Output())

	var err error
	s.link, err = url.Parse(line[1])
	require.NoError(d.t, err)
	if headers := s.link.Query().Get("headers"); headers != "" {
		s.token = strings.TrimPrefix(decode[map[string]string](d.t, headers)["Authorization"], "Bearer ")
	}
	return s
}

func (s *server) as(token string) *server {
	other := *s
	other.token = token
	return &other
}

type reply struct {
	status int
	header http.Header
	body   string
}

// send makes a request. The headers are pairs of name and value, which override the defaults.
func (s *server) send(ctx context.Context, method, path, body string, headers ...string) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+s.link.Host+path, strings.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+s.token)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(text)}, err
}

func (s *server) do(method, path, body string, headers ...string) reply {
	r, err := s.send(s.t.Context(), method, path, body, headers...)
	require.NoError(s.t, err)
	return r
}

func (s *server) query(document string, headers ...string) reply {
	return s.do(http.MethodPost, "/query", request(document), headers...)
}

// inBackground sends a document whose reply may never come; the channel then gets an empty one.
func (s *server) inBackground(ctx context.Context, document string) <-chan reply {
	replies := make(chan reply, 1)
	go func() {
		r, _ := s.send(ctx, http.MethodPost, "/query", request(document))
		replies <- r
	}()
	return replies
}

func (s *server) metrics() string {
	return s.as(metricsToken).do(http.MethodGet, "/metrics", "").body
}

func (s *server) state(key string) string {
	return s.query(fmt.Sprintf(`{ idempotencyStatus(key: %q) { state } }`, key)).field("state")
}

func (s *server) orderCount() int {
	return strings.Count(s.query(`{ orders(first: 100) { nodes { id } } }`).body, `"id"`)
}

// field returns the first string in the reply that has this name, or the whole reply, for the failure's message.
func (r reply) field(name string) string {
	if match := regexp.MustCompile(`"` + name + `":"([^"]*)"`).FindStringSubmatch(r.body); match != nil {
		return match[1]
	}
	return r.body
}

func request(document string) string {
	text, _ := json.Marshal(map[string]string{"query": document})
	return string(text)
}

func orderCreate(key, method string) string {
	return fmt.Sprintf(`mutation { orderCreate(idempotencyKey: %q, input: {currencyCode: USD, grandTotal: 20, paymentMethod: %s}) {
		id status charges { id } } }`, key, method)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

func requireReplay(t *testing.T, first, second reply) {
	t.Helper()
	type response = map[string]json.RawMessage
	original, replay := decode[response](t, first.body), decode[response](t, second.body)
	require.NotContains(t, original, "extensions")
	require.Equal(t, string(original["data"]), string(replay["data"]))
	require.Contains(t, string(replay["extensions"]), `"replayed":true`)
	require.Equal(t, "true", second.header.Get("Idempotency-Replay"))
}
