// Package inbound_test runs gateways and workers as processes, on Redis and RabbitMQ.
package inbound_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/database"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/test/e2e/harness"
)

const (
	patience = 4 * time.Minute
	secret   = "secret"
	senders  = 32
)

var (
	full = flag.Bool("full", false, "send 10,000 events through the kills, and queue a backlog of 20,000")

	binary = sync.OnceValues(exec.Command("go", "tool", "-n", "gqlonce").Output)
	client = &http.Client{Timeout: 15 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: senders}}
)

// size is a tenth of the full size, unless that is asked for.
func size(fullSize int) int {
	if *full {
		return fullSize
	}
	return fullSize / 10
}

// rig is a deployment: its servers, and the settings that its processes share.
type rig struct {
	*testing.T
	broker *testserver.RabbitMQServer
	shop   *database.DB
	dir    string
	env    []string
}

// newRig keeps the shop in PostgreSQL, or in SQLite if databaseURL is empty.
func newRig(t *testing.T, databaseURL string) *rig {
	r := &rig{T: t, broker: testserver.RabbitMQ(t), dir: t.TempDir()}
	r.env = []string{
		"DATA_DIR=" + r.dir, "DATABASE_URL=" + databaseURL, "REDIS_URL=" + testserver.Redis(t).URL(), "AMQP_URL=" + r.broker.URL(),
		"WORKER=false", "WEBHOOK_ALLOW_PRIVATE=true", "IDEMPOTENCY_LEASE=3s",
	}
	var err error
	if databaseURL == "" {
		r.shop, err = database.OpenSQLite(t.Context(), filepath.Join(r.dir, "shop.db"))
	} else {
		r.shop, err = database.OpenPostgres(t.Context(), databaseURL)
	}
	require.NoError(t, err)
	t.Cleanup(func() { r.shop.Close() })
	return r
}

func (r *rig) gateway() *harness.Storefront { return harness.Start(r.T, r.env...) }

func (r *rig) worker() *testserver.Process {
	worker := testserver.Start(r.T, r.command("worker"), func() bool { return true })
	r.Cleanup(func() {
		if r.Failed() {
			r.Logf("a worker printed:\n%.4000s", worker.Output())
		}
	})
	r.await("the worker's banner", func() bool { return strings.Contains(worker.Output(), "RabbitMQ "+r.broker.Addr) })
	return worker
}

func (r *rig) command(line string) *exec.Cmd {
	path, err := binary()
	require.NoError(r, err)
	cmd := exec.Command(strings.TrimSpace(string(path)), strings.Fields(line)...)
	cmd.Env, cmd.Stdin = r.env, strings.NewReader(secret+"\n")
	return cmd
}

func (r *rig) run(line string) string {
	cmd, complaint := r.command(line), new(strings.Builder)
	cmd.Stderr = complaint
	out, err := cmd.Output()
	require.NoError(r, err, complaint)
	return string(out)
}

// tenant makes a workspace with a source of the same name, and returns its token.
func (r *rig) tenant(name string) string {
	token := r.run("workspace create " + name)
	r.run("source add " + name + " --workspace " + name +
		" --provider hmac --header X-Signature --id-path sms.0.id --from-path sms.0.from --to-path to --text-path sms.0.text")
	return strings.TrimSpace(token)
}

// line is what the tests read of an exported message or duplicate.
type line struct {
	ID, EventID, LockKey, Debit, ReplyStatus, Forward, ForwardFailure string
	ReceivedAt, FirstAt, At                                           time.Time
}

func (r *rig) export(what, workspace string) (lines []line) {
	for text := range strings.Lines(r.run(what + " list --json --workspace " + workspace)) {
		var l line
		require.NoError(r, json.Unmarshal([]byte(text), &l), text)
		lines = append(lines, l)
	}
	return lines
}

func (r *rig) count(from string) (n int) {
	assert.NoError(r, r.shop.QueryRowContext(r.Context(), "SELECT count(*) FROM "+from).Scan(&n))
	return n
}

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	require.Eventually(r, done, patience, 20*time.Millisecond, "waiting for %s", what)
}

// queued counts the events in the tenants' and the retry queues, those with a worker included. It asks each queue
// itself, since the figures of list_queues are seconds old.
func (r *rig) queued() (events int) {
	const lengths = `lists:sum([begin
			{ok, {_, N}, _} = ra:leader_query(amqqueue:get_pid(Q), fun rabbit_fifo:query_messages_total/1), N
		end || Q <- rabbit_amqqueue:list(), re:run(element(4, amqqueue:get_name(Q)), "[.](tenant|retry)[.]") =/= nomatch]).`
	_, err := fmt.Sscan(r.broker.Control("eval", lengths), &events)
	assert.NoError(r, err)
	return events
}

func (r *rig) query(gateway *harness.Storefront, token, document string) string {
	body, err := json.Marshal(map[string]string{"query": document})
	require.NoError(r, err)
	response, err := (&http.Client{Transport: harness.Bearer(token)}).Post(gateway.URL+"/query", "application/json", strings.NewReader(string(body)))
	require.NoError(r, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(r, err)
	require.NotContains(r, string(answer), `"errors"`)
	return string(answer)
}

const replyToYes = `mutation { keywordUpsert(input: {keyword: "yes", reply: "Thanks"}) { reply } }`

// sms is an item of a delivery.
type sms struct {
	id   int
	text string
}

// deliver posts a signed batch, and returns the answer's status, or 0 if there was none.
func deliver(ctx context.Context, gatewayURL, source string, batch ...sms) int {
	var items []string
	for _, m := range batch {
		items = append(items, fmt.Sprintf(`{"id": %d, "from": "+14155550123", "text": %q}`, m.id, m.text))
	}
	body := `{"to": "12345", "sms": [` + strings.Join(items, ", ") + `]}`
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, gatewayURL+"/inbound/"+source, strings.NewReader(body))
	if err != nil {
		return 0
	}
	request.Header.Set("X-Signature", hex.EncodeToString(mac.Sum(nil)))
	response, err := client.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

// insist delivers as a carrier does, until it gets 200. It takes the gateways in turn, and returns the failures.
func insist(ctx context.Context, gatewayURLs []string, source string, batch ...sms) (failures int) {
	for ; deliver(ctx, gatewayURLs[failures%len(gatewayURLs)], source, batch...) != http.StatusOK; failures++ {
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return failures
		}
	}
	return failures
}

// sendAll calls send for each number below n, several at once. The wait that it returns fails the test after patience.
func (r *rig) sendAll(n int, send func(ctx context.Context, i int)) (wait func()) {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	r.Cleanup(cancel)
	var running sync.WaitGroup
	for sender := range senders {
		running.Go(func() {
			for i := sender; i < n && ctx.Err() == nil; i += senders {
				send(ctx, i)
			}
		})
	}
	return func() {
		running.Wait()
		require.NoError(r, ctx.Err())
	}
}
