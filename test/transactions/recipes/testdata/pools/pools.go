// Package pools must fail to compile, on exactly the lines that say "refused".
package pools

import (
	"context"
	"database/sql"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"gorm.io/gorm"

	"github.com/gqlonce/gqlonce/step"
	"github.com/gqlonce/gqlonce/step/pgxstep"
	"github.com/gqlonce/gqlonce/test/transactions/entshop/ent"
)

func _(ctx context.Context, j *step.Journal, work func() (int, error)) {
	step.Tx(ctx, j, new(sql.Tx), "order", work)
	step.Tx(ctx, j, new(sql.DB), "order", work)   // refused
	step.Tx(ctx, j, new(sql.Conn), "order", work) // refused

	step.Tx(ctx, j, new(ent.Tx), "order", work)
	step.Tx(ctx, j, new(ent.Client), "order", work) // refused
	step.Tx(ctx, j, new(gorm.DB), "order", work)    // refused

	pgxstep.Tx(ctx, j, new(pgxpool.Tx), "order", work)
	pgxstep.Tx(ctx, j, new(pgxpool.Pool), "order", work) // refused
	pgxstep.Tx(ctx, j, new(pgx.Conn), "order", work)     // refused
	step.Tx(ctx, j, new(pgxpool.Pool), "order", work)    // refused
}
