package databases_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/store/sqlstore"
	"github.com/gqlonce/gqlonce/store/storetest"
)

func TestAcknowledgedWritesSurviveCrashesWhereCommitsAreAsynchronous(t *testing.T) {
	server := testserver.NewPostgres(t, "synchronous_commit=off", "wal_writer_delay=10s")
	onEachDriver(t, server, func(t *testing.T, driver string) {
		// Each part has a crash to itself, since one synchronous commit saves all before it.
		for table, write := range writers(t, open(t, driver, server.URL())) {
			for i := range 20 {
				require.NoError(t, write(t.Context(), fmt.Sprint(i)), "the connections that the last crash broke are replaced")
			}
			server.Kill()
			server.Start()
			query := "SELECT count(*) FROM " + table
			if table == "gqlonce_outbox" {
				query += " WHERE state = 'committed'"
			}
			assert.Equal(t, 20, ask[int](t, open(t, "pgx", server.URL()), query), table)
		}
	})
}

func TestCommitsAreRaisedToOnButNeverLoweredAndNoSettingOutlivesThem(t *testing.T) {
	const settings = `SELECT concat_ws(' ', current_setting('synchronous_commit'), current_setting('lock_timeout'),
		current_setting('transaction_isolation'), current_setting('idle_in_transaction_session_timeout'))`
	server := testserver.NewPostgres(t, "default_transaction_isolation=serializable")
	admin := open(t, "pgx", server.URL())
	exec(t, admin, `CREATE TABLE seen (setting TEXT);
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
		$$ BEGIN INSERT INTO seen VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$`)
	for given, want := range map[string]string{"off": "on", "local": "on", "remote_apply": "remote_apply"} {
		exec(t, admin, "ALTER DATABASE postgres SET synchronous_commit = "+given)
		onEachDriver(t, server, func(t *testing.T, driver string) {
			db := open(t, driver, server.URL())
			db.SetMaxIdleConns(16)
			t.Run(given, func(t *testing.T) {
				for table, write := range writers(t, db) {
					exec(t, admin, `TRUNCATE seen; CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT OR UPDATE ON `+table+`
						INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()`)
					require.NoError(t, write(t.Context(), "key"))
					assert.Equal(t, want, ask[string](t, admin, "SELECT string_agg(DISTINCT setting, ' ') FROM seen"), table)
				}
			})
			for range db.Stats().OpenConnections {
				conn, err := db.Conn(t.Context())
				require.NoError(t, err)
				defer conn.Close()
				var got string
				require.NoError(t, conn.QueryRowContext(t.Context(), settings).Scan(&got))
				assert.Equal(t, given+" 0 serializable 0", got)
			}
		})
	}
}

func TestConcurrentDuplicatesGetNoErrorAtAnyIsolationLevel(t *testing.T) {
	for _, level := range []string{"repeatable read", "serializable"} {
		t.Run(level, func(t *testing.T) {
			server := testserver.NewPostgres(t, "default_transaction_isolation="+level)
			onEachDriver(t, server, func(t *testing.T, driver string) {
				instances := []map[string]func(context.Context, string) error{
					writers(t, open(t, driver, server.URL())), writers(t, open(t, driver, server.URL())),
				}
				for table := range instances[0] {
					t.Run(table, func(t *testing.T) {
						for round := range 5 {
							together(t, 200, func(ctx context.Context, i int) error { return instances[i%2][table](ctx, fmt.Sprint(round)) })
						}
					})
				}
				storetest.Run(t, newStore(t, open(t, driver, server.URL())))
			})
		})
	}
}

func TestEveryPartWorksBehindPgBouncerInTransactionMode(t *testing.T) {
	server := testserver.NewPostgres(t, "synchronous_commit=off")
	onEachDriver(t, server, func(t *testing.T, driver string) {
		url := testserver.PgBouncer(t, server)
		for range 2 { // The second instance meets what the first has left in the sessions.
			for table, write := range writers(t, open(t, driver, url)) {
				t.Run(table, func(t *testing.T) {
					together(t, 250, func(ctx context.Context, i int) error { return write(ctx, fmt.Sprint(t.Name(), i)) })
				})
			}
		}
		storetest.Run(t, newStore(t, open(t, driver, url)))

		ctx, stop := context.WithTimeout(t.Context(), patience)
		defer stop()
		require.NoError(t, newQueue(t, open(t, driver, url)).Consume(ctx, func(context.Context, inbound.Event) error { stop(); return nil }))
		require.ErrorIs(t, ctx.Err(), context.Canceled, "an event was delivered")

		neighbour := open(t, "postgres", url)
		for range 8 {
			assert.Equal(t, "off", ask[string](t, neighbour, "SHOW synchronous_commit"))
		}
	})
}

func TestALockedRowHoldsUpOnlyItsOwnKey(t *testing.T) {
	server := testserver.NewPostgres(t)
	onEachDriver(t, server, func(t *testing.T, driver string) {
		s := newStore(t, open(t, driver, server.URL()))
		admin := open(t, "pgx", server.URL())
		tx, err := admin.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		_, err = tx.Exec(`INSERT INTO gqlonce_records VALUES ('locked', '', 0)`)
		require.NoError(t, err)

		waiting := make(chan error, 4)
		for range cap(waiting) {
			go func() { waiting <- create(t.Context(), s, "locked") }()
		}
		require.Eventually(t, func() bool {
			return ask[bool](t, admin, "SELECT count(*) > 0 FROM pg_locks WHERE NOT granted")
		}, patience, time.Millisecond)
		together(t, 50, func(ctx context.Context, i int) error { return create(ctx, s, fmt.Sprint(i)) })

		require.NoError(t, tx.Rollback())
		for range cap(waiting) {
			assert.NoError(t, <-waiting)
		}
	})
}

func TestInstancesThatWriteTheSameKeysInOtherOrdersHaveOneWinnerForEach(t *testing.T) {
	const keys = 500
	server := testserver.NewPostgres(t)
	onEachDriver(t, server, func(t *testing.T, driver string) {
		stores := []*sqlstore.Store{newStore(t, open(t, driver, server.URL())), newStore(t, open(t, driver, server.URL()))}
		var seen [2][keys][]byte
		together(t, 2*keys, func(ctx context.Context, i int) (err error) {
			side, key := i%2, []int{i / 2, keys - 1 - i/2}[i%2]
			seen[side][key], err = stores[side].Create(ctx, fmt.Sprint(key), fmt.Append(nil, side), time.Hour)
			return err
		})
		assert.Equal(t, seen[0], seen[1])
	})
}
