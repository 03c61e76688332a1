package databases_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/store/sqlstore"
)

func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func create(ctx context.Context, s *sqlstore.Store, id string) error {
	_, err := s.Create(ctx, id, []byte("claim"), time.Hour)
	return err
}

func TestCallsEndAtTheirDeadlineOnASilentNetworkAndThenRecover(t *testing.T) {
	server := testserver.NewPostgres(t)
	onEachDriver(t, server, func(t *testing.T, driver string) {
		link := newLink(t, server)
		s := newStore(t, open(t, driver, link.url))
		require.NoError(t, create(t.Context(), s, "before"))

		link.down.Store(true)
		returns(t, func() {
			assert.Error(t, create(briefly(t), s, "during"))
			_, err := s.Get(briefly(t), "before")
			assert.Error(t, err)
			_, _, err = s.Scan(briefly(t), "", 10)
			assert.Error(t, err)
		})

		link.down.Store(false)
		require.Eventually(t, func() bool { return create(briefly(t), s, "after") == nil }, patience, time.Millisecond)
		returns(t, s.Close)
	})
}

func TestASilentNetworkStrandsFewConnectionsAndDoesNotHoldUpStartOrClose(t *testing.T) {
	server := testserver.NewPostgres(t)
	onEachDriver(t, server, func(t *testing.T, driver string) {
		link := newLink(t, server)
		db := open(t, driver, link.url)
		db.SetMaxOpenConns(0)
		link.down.Store(true)
		returns(t, func() {
			s, err := sqlstore.New(t.Context(), db, sqlstore.PostgreSQL)
			if !assert.NoError(t, err) {
				return
			}
			defer s.Close()
			for i := range 100 {
				ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
				assert.Error(t, create(ctx, s, fmt.Sprint(i)))
				cancel()
			}
			assert.LessOrEqual(t, db.Stats().OpenConnections, 32)
		})
	})
}

func TestALargeValueThatIsStuckDoesNotHoldUpSmallCalls(t *testing.T) {
	large := make([]byte, 3<<20)
	_, _ = rand.Read(large)
	server := testserver.NewPostgres(t)
	onEachDriver(t, server, func(t *testing.T, driver string) {
		_, err := newStore(t, open(t, driver, server.URL())).Create(t.Context(), "large", large, time.Hour)
		require.NoError(t, err)
		for name, slow := range map[string]func(context.Context, *sqlstore.Store){
			"write":  func(ctx context.Context, s *sqlstore.Store) { _, _ = s.Create(ctx, "another", large, time.Hour) },
			"read":   func(ctx context.Context, s *sqlstore.Store) { _, _ = s.Get(ctx, "large") },
			"replay": func(ctx context.Context, s *sqlstore.Store) { _ = create(ctx, s, "large") },
		} {
			t.Run(name, func(t *testing.T) {
				link := newLink(t, server)
				db := open(t, driver, link.url)
				db.SetMaxOpenConns(4)
				s := newStore(t, db)
				defer link.cut()
				link.budget.Store(1 << 20)
				for range 8 {
					go slow(t.Context(), s)
				}
				require.Eventually(t, func() bool { return link.silent.Load() > 0 }, patience, time.Millisecond)
				together(t, 100, func(ctx context.Context, i int) error {
					if _, err := s.Get(ctx, name); err != nil {
						return err
					}
					return create(ctx, s, fmt.Sprint(name, i))
				})
			})
		}
	})
}

func TestAWriteOrAReplayIsOneRoundTripWithPgx(t *testing.T) {
	server := testserver.NewPostgres(t, "synchronous_commit=off")
	proxy := testserver.NewProxy(t, server.Addr())
	db := open(t, "pgx", testserver.PostgresURL(proxy.Addr))
	exec(t, db, sqlstore.DDL(sqlstore.PostgreSQL))
	s := newStore(t, db)
	for range 4 { // Each connection prepares the statement once.
		require.NoError(t, create(t.Context(), s, "warm"))
	}
	before := proxy.RoundTrips()
	require.NoError(t, create(t.Context(), s, "key"))
	require.NoError(t, create(t.Context(), s, "key"))
	assert.Equal(t, 2, proxy.RoundTrips()-before)
}
