// Package pgxstep is step.Tx for applications that use pgx's own transactions.
//
// Make the journal from the same pool: step.New(ctx, stdlib.OpenDBFromPool(pool), step.PostgreSQL).
package pgxstep

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/gqlonce/gqlonce/step"
	"github.com/gqlonce/gqlonce/step/internal/journal"
)

// Tx is [step.Tx] in a [pgx.Tx].
func Tx[T any](ctx context.Context, j *step.Journal, tx pgx.Tx, name string, work func() (T, error)) (T, error) {
	return journal.Tx(ctx, (*journal.Journal)(j), transaction{tx}, name, work)
}

// transaction implements [journal.Transaction].
type transaction struct{ tx pgx.Tx }

func (t transaction) Exec(ctx context.Context, statement string, args []any) (int64, error) {
	tag, err := t.tx.Exec(ctx, statement, args...)
	return tag.RowsAffected(), err
}

func (t transaction) QueryRow(ctx context.Context, statement string, args, columns []any) error {
	return t.tx.QueryRow(ctx, statement, args...).Scan(columns...)
}
