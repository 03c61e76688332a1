package databases_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/client/outbox"
	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/inbound/sqlqueue"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/store"
	"github.com/gqlonce/gqlonce/store/sqlstore"
)

func assertRefused(t *testing.T, driver, url, cure string) {
	t.Helper()
	db := open(t, driver, url)
	_, err := sqlstore.New(t.Context(), db, sqlstore.PostgreSQL)
	assert.ErrorContains(t, err, cure)
	_, err = sqlqueue.New(t.Context(), db, sqlqueue.PostgreSQL, inbound.QueueConfig{})
	assert.ErrorContains(t, err, cure)
	_, err = newOutbox(t, db).Drain(t.Context())
	assert.ErrorContains(t, err, cure)
	assert.Zero(t, db.Stats().InUse)
}

func TestAServerWithoutFsyncIsRefusedUnlessThatIsAllowed(t *testing.T) {
	server := testserver.NewPostgres(t, "fsync=off")
	onEachDriver(t, server, func(t *testing.T, driver string) {
		assertRefused(t, driver, server.URL(), "fsync=on")
		q, err := sqlqueue.New(t.Context(), open(t, driver, server.URL()), sqlqueue.PostgreSQL, inbound.QueueConfig{}, sqlqueue.AllowDataLoss())
		require.NoError(t, err)
		defer q.Close()
		assert.NoError(t, q.Publish(t.Context(), inbound.Event{}))
	})
}

func TestATableThatIsUnloggedOrMissingIsRefused(t *testing.T) {
	server := testserver.NewPostgres(t)
	onEachDriver(t, server, func(t *testing.T, driver string) {
		admin := open(t, "pgx", server.URL())
		exec(t, admin, `ALTER TABLE gqlonce_records SET UNLOGGED; ALTER TABLE gqlonce_queues SET UNLOGGED; ALTER TABLE gqlonce_outbox SET UNLOGGED`)
		assertRefused(t, driver, server.URL(), "SET LOGGED")
		exec(t, admin, "DROP TABLE "+allTables)
		assertRefused(t, driver, server.URL(), ".DDL creates")
	})
}

func TestAStandbyIsRefusedAtStartUpAndWhenItIsMetLater(t *testing.T) {
	server := testserver.NewPostgres(t)
	db := open(t, "pgx", server.URL())
	exec(t, db, sqlstore.DDL(sqlstore.PostgreSQL)+sqlqueue.DDL(sqlqueue.PostgreSQL)+outbox.DDL(outbox.PostgreSQL))
	running := newStore(t, db)
	server.Kill()
	startedInOutage := newStore(t, open(t, "postgres", server.URL()))
	server.RestartAsStandby()

	assertRefused(t, "pgx", server.URL(), "connect to the primary")
	_, err := running.Get(t.Context(), "key")
	assert.ErrorContains(t, err, "connect to the primary", "a standby's answer may be stale")
	err = create(t.Context(), startedInOutage, "key")
	assert.ErrorContains(t, err, "connect to the primary")
	assert.ErrorIs(t, err, store.ErrNotWritten)

	exec(t, open(t, "pgx", server.URL()), "SELECT pg_promote()")
	require.NoError(t, create(t.Context(), running, "key"))
}
