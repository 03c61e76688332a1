package cli_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
)

// with returns the same deployment under other settings.
func (d *deployment) with(env ...string) *deployment {
	return &deployment{t: d.t, dir: d.dir, env: slices.Concat(d.env, env)}
}

func (d *deployment) requireRefused(line, cause string) {
	d.t.Helper()
	_, err := d.try("", line)
	require.ErrorContains(d.t, err, cause)
}

func TestShopRemembersWhichStoreHasItsKeys(t *testing.T) {
	t.Parallel()
	redis := testserver.Redis(t)
	blank := deploy(t, "REDIS_URL=")
	blank.with("REDIS_URL="+testserver.StockRedis(t).URL()).requireRefused("serve", "REDIS_ALLOW_DATA_LOSS")
	d := blank.with("REDIS_URL=" + redis.URL())
	document := orderCreate("k", "TEST_SUCCEEDS")
	first := d.serve().query(document)

	blank.requireRefused("serve", "keeps its idempotency keys in Redis "+redis.Addr)
	assert.NoFileExists(t, filepath.Join(d.dir, "records.db"))
	d.with("REDIS_URL=redis://"+redis.Addr+"/1").requireRefused("serve", "database 1")
	blank.requireRefused("stores move --same", "cannot be the same store")

	renamed := d.with("REDIS_URL=" + strings.Replace(redis.URL(), "127.0.0.1", "localhost", 1))
	renamed.requireRefused("serve", "gqlonce stores move")
	renamed.run("", "stores move --same")
	requireReplay(t, first, renamed.serve().query(document))
	requireReplay(t, first, d.serve().query(document))

	assert.Contains(t, blank.run("", "stores move"), "idempotency keys in its own SQL database")
	assert.Equal(t, first.field("id"), blank.serve().query(document).field("id"), "the journal still knows the order")
	d.requireRefused("serve", "keeps its idempotency keys in its own SQL database")
}

func TestCommandsRefuseAShopThatDoesNotExist(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *deployment) {
		for _, line := range []string{"dead-letters list", "dead-letters redrive", "inbox list --workspace demo", "stores move"} {
			d.requireRefused(line, "there is no shop in")
		}
		assert.NoDirExists(t, d.dir)
		d.token("demo")
		d.requireRefused("dead-letters list", "there is no queue in")
		d.serve()
		assert.Empty(t, d.run("", "dead-letters list"))
	})
}

func TestShopRemembersThatItsQueueIsInRabbitMQ(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	d.with("AMQP_URL=" + testserver.RabbitMQ(t).URL()).serve()
	for _, line := range []string{"dead-letters list", "worker", "serve"} {
		d.requireRefused(line, "keeps its queued events in RabbitMQ")
	}
	assert.NoFileExists(t, filepath.Join(d.dir, "queue.db"))
}
