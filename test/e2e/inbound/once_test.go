package inbound_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/database"
)

func TestMessageSentTwiceIsQueuedKeptAndPaidForOnce(t *testing.T) {
	r := newRig(t, "")
	token, gateway := r.tenant("acme"), r.gateway()
	require.Contains(t, gateway.Output(), "RabbitMQ "+r.broker.Addr)
	require.NotContains(t, gateway.Output(), "guest")

	require.Equal(t, http.StatusOK, deliver(t.Context(), gateway.URL, "acme", sms{1, "hello"}))
	require.Equal(t, http.StatusOK, deliver(t.Context(), gateway.URL, "acme", sms{1, "hello"}))
	require.Equal(t, 1, r.queued())

	r.worker()
	r.await("the queue to empty", func() bool { return r.queued() == 0 })
	inbox, twins := r.export("inbox", "acme"), r.export("twins", "acme")
	require.Len(t, inbox, 1)
	require.JSONEq(t, `{"data": {"wallet": {"balance": "19.99", "debits": {"nodes": [{"eventId": "1"}]}}}}`,
		r.query(gateway, token, `{ wallet { balance debits { nodes { eventId } } } }`))
	require.Len(t, twins, 1)
	require.Equal(t, "1", twins[0].EventID)
	require.NotEmpty(t, twins[0].LockKey)
	require.Equal(t, inbox[0].ReceivedAt.UnixMicro(), twins[0].FirstAt.UnixMicro())
	require.True(t, twins[0].At.After(twins[0].FirstAt))
}

func TestWorkerKilledAfterItsCommitIsFinishedByTheNext(t *testing.T) {
	r := newRig(t, "")
	token, gateway, worker := r.tenant("acme"), r.gateway(), r.worker()
	var open atomic.Bool
	var accepted atomic.Int32
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if open.Load() {
			accepted.Add(1)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer hook.Close()
	r.query(gateway, token, replyToYes)
	r.query(gateway, token, fmt.Sprintf(`mutation { webhookCreate(input: {url: %q}) { id } }`, hook.URL))

	// While the test has the ledger's write lock, the carrier can send nothing.
	ledger, err := database.OpenSQLite(t.Context(), filepath.Join(r.dir, "sandbox.db"))
	require.NoError(t, err)
	defer ledger.Close()
	lock, err := ledger.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	insist(t.Context(), []string{gateway.URL}, "acme", sms{1, "Yes."})
	r.await("the commit, and a refused forward", func() bool { return r.count("forwards WHERE reason <> ''") == 1 })
	worker.Kill()
	require.NoError(t, lock.Rollback())
	sent := func() (n int) {
		require.NoError(t, ledger.QueryRowContext(t.Context(), `SELECT count(*) FROM sandbox_sms`).Scan(&n))
		return n
	}
	require.Zero(t, sent())

	open.Store(true)
	r.worker()
	r.await("the reply and the forward", func() bool {
		return r.count("sms_messages, forwards WHERE sms_messages.status = 'SENT' AND forwards.status = 'DELIVERED'") == 1
	})
	require.Len(t, r.export("inbox", "acme"), 1)
	require.Equal(t, 1, r.count("debits"))
	require.Equal(t, 1, sent())
	require.EqualValues(t, 1, accepted.Load())
}
