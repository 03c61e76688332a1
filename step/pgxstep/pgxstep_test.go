package pgxstep_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/step"
	"github.com/gqlonce/gqlonce/step/pgxstep"
	"github.com/gqlonce/gqlonce/store/memstore"
)

func TestRowCommitsOnceInEveryQueryMode(t *testing.T) {
	url := testserver.Postgres(t)
	for _, mode := range []string{"cache_statement", "exec", "simple_protocol"} {
		t.Run(mode, func(t *testing.T) {
			pool, err := pgxpool.New(t.Context(), url+"&default_query_exec_mode="+mode)
			require.NoError(t, err)
			defer pool.Close()
			_, err = pool.Exec(t.Context(), step.DDL(step.PostgreSQL)+`CREATE TABLE IF NOT EXISTS orders (id SERIAL)`)
			require.NoError(t, err)
			journal, err := step.New(t.Context(), stdlib.OpenDBFromPool(pool), step.PostgreSQL)
			require.NoError(t, err)
			defer journal.Close()

			order := func() (id int) {
				g, err := guard.New(guard.Config{Store: memstore.New(), Scope: func(context.Context) string { return mode }})
				require.NoError(t, err)
				attempt, refused := g.Adapter().Begin(t.Context(), adapter.Request{Key: "k"})
				require.NoError(t, refused)
				defer attempt.Settle(adapter.Result{})
				ctx := attempt.Context()
				require.NoError(t, pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
					id, err = pgxstep.Tx(ctx, journal, tx, "order", func() (id int, err error) {
						err = tx.QueryRow(ctx, `INSERT INTO orders DEFAULT VALUES RETURNING id`).Scan(&id)
						return id, err
					})
					return err
				}))
				return id
			}
			first := order()
			assert.Positive(t, first)
			assert.Equal(t, first, order())
		})
	}
}
