package bench_test

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/inbound/amqpqueue"
	"github.com/gqlonce/gqlonce/inbound/sqlqueue"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/store/sqlstore"
)

// tally counts the events that a queue has taken. With no queue it takes them itself.
type tally struct {
	queue  inbound.Publisher
	events atomic.Int64
}

func (p *tally) Publish(ctx context.Context, event inbound.Event) (err error) {
	if p.queue != nil {
		err = p.queue.Publish(ctx, event)
	}
	if err == nil {
		p.events.Add(1)
	}
	return err
}

func TestWebhookBatches(t *testing.T) {
	const secret = "a secret of the benchmark"
	sender, err := inbound.HMAC(inbound.HMACConfig{Header: "Signature", IDPath: "messages.0.id"}, secret)
	require.NoError(t, err)
	inSQL := func(dialect sqlstore.Dialect) inbound.Publisher {
		db := openSQL(t, dialect)
		execute(t, db, sqlqueue.DDL(sqlqueue.Dialect(dialect)))
		queue, err := sqlqueue.New(t.Context(), db, sqlqueue.Dialect(dialect), inbound.QueueConfig{})
		require.NoError(t, err)
		t.Cleanup(queue.Close)
		return queue
	}
	names := []string{"No queue", "SQLite", "PostgreSQL"}
	queues := map[string]*tally{names[0]: {}, names[1]: {queue: inSQL(sqlstore.SQLite)}, names[2]: {queue: inSQL(sqlstore.PostgreSQL)}}
	if *full { // The broker is slow to start.
		broker, err := amqpqueue.New(t.Context(), testserver.RabbitMQ(t).URL(), inbound.QueueConfig{})
		require.NoError(t, err)
		t.Cleanup(broker.Close)
		names, queues["RabbitMQ"] = append(names, "RabbitMQ"), &tally{queue: broker}
	}
	records := onRedis(t, testserver.Redis(t).Client())

	row := table("One delivery of webhook events, with records in Redis, ms", append([]string{"Events"}, append(names, "All duplicates")...)...)
	for _, size := range []int{1, sized(10, 1000), sized(20, 10_000)} {
		r := interleave(names, func(name string) sample {
			items := make([]string, size)
			for i := range items {
				items[i] = fmt.Sprintf(`{"id":%q,"from":"+14155550123","text":"Where is my parcel?"}`, rand.Text())
			}
			body, signature := `{"messages":[`+strings.Join(items, ",")+`]}`, hmac.New(sha256.New, []byte(secret))
			signature.Write([]byte(body))

			figures, before := sample{}, queues[name].events.Load()
			for _, figure := range []string{"new", "again"} {
				gateway, err := inbound.New(inbound.Config{ // A new guard has no answers in its cache.
					Guard: newGuard(t, records), Publisher: queues[name], Timeout: time.Minute,
					Source: func(*http.Request) (inbound.Source, error) {
						return inbound.Source{Name: "carrier", Tenant: "acme", Sender: sender}, nil
					},
				})
				require.NoError(t, err)
				r, w, began := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)), httptest.NewRecorder(), time.Now()
				r.Header = http.Header{"Content-Type": {"application/json"}, "Signature": {hex.EncodeToString(signature.Sum(nil))}}
				gateway.ServeHTTP(w, r)
				figures[figure] = milliseconds(time.Since(began))
				require.Equal(t, http.StatusOK, w.Code, w.Body)
				require.EqualValues(t, size, queues[name].events.Load()-before)
			}
			return figures
		})
		cells := []string{strconv.Itoa(size)}
		for _, name := range names {
			cells = append(cells, number(r.median(name, "new")))
		}
		row(append(cells, number(r.median(names[0], "again")))...)
	}
}
