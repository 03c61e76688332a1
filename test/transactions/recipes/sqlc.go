package recipes

import (
	"context"
	"database/sql"

	"github.com/gqlonce/gqlonce/step"
	"github.com/gqlonce/gqlonce/test/transactions/recipes/queries"
)

// SQLC places orders through sqlc's queries.
type SQLC struct {
	DB      *sql.DB
	Queries *queries.Queries
	Journal *step.Journal
}

// Inside begins and commits its own transaction.
func (r SQLC) Inside(ctx context.Context, customer string) (int, error) {
	tx, err := r.DB.BeginTx(ctx, nil)
	if err != nil {
		return 0, err
	}
	defer func() { _ = tx.Rollback() }()
	id, err := step.Tx(ctx, r.Journal, tx, "order", func() (int, error) {
		return r.Queries.WithTx(tx).CreateOrder(ctx, customer)
	})
	if err != nil {
		return 0, err
	}
	return id, tx.Commit()
}

// Around joins the transaction of [InTransaction].
func (r SQLC) Around(ctx context.Context, customer string) (int, error) {
	tx := ctx.Value(txKey{}).(*sql.Tx)
	return step.Tx(ctx, r.Journal, tx, "order", func() (int, error) {
		return r.Queries.WithTx(tx).CreateOrder(ctx, customer)
	})
}
