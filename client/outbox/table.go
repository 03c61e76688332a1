package outbox

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/gqlonce/gqlonce/internal/sqldb"
)

func (o *Outbox) get(ctx context.Context, businessKey string) (row, error) {
	return only(sqldb.Read(ctx, o.db, (*row).columns, getSQL, o.config.Name, businessKey))
}

// claim takes an entry that is due. Its commit also puts on disk every earlier one, so an entry that the application
// committed without waiting is safe before it is sent.
func (o *Outbox) claim(ctx context.Context, businessKey string) (row, error) {
	var rows []row
	err := o.db.Write(ctx, func(tx *sqldb.Tx) (err error) {
		rows, err = sqldb.Select(tx, (*row).columns, claimSQL, o.config.Name, businessKey, o.config.lease().Milliseconds())
		return err
	})
	if err != nil {
		return only(nil, err)
	}
	return only(rows, nil)
}

func (o *Outbox) write(ctx context.Context, statement string, args ...any) (changed bool, err error) {
	var rows int
	err = o.db.Write(ctx, func(tx *sqldb.Tx) (err error) {
		rows, err = tx.Exec(statement, append([]any{o.config.Name}, args...)...)
		return err
	})
	if err != nil {
		return false, fmt.Errorf("outbox: write gqlonce_outbox: %w", err)
	}
	return rows > 0, nil
}

// getOn is get on what the application gave, which may be a transaction of its own.
func (o *Outbox) getOn(ctx context.Context, q Querier, businessKey string) (row, error) {
	if q == o.config.DB {
		return o.get(ctx, businessKey)
	}
	var r row
	err := q.QueryRowContext(ctx, sqldb.Dialect(o.config.Dialect).SQL(getSQL), o.config.Name, businessKey).Scan(r.columns()...)
	if errors.Is(err, sql.ErrNoRows) {
		return only(nil, nil)
	}
	return only([]row{r}, err)
}

// writeOn is write on what the application gave. How a transaction of its own commits is left to it.
func (o *Outbox) writeOn(ctx context.Context, q Querier, statement string, args ...any) (changed bool, err error) {
	if q == o.config.DB {
		return o.write(ctx, statement, args...)
	}
	result, err := q.ExecContext(ctx, sqldb.Dialect(o.config.Dialect).SQL(statement), append([]any{o.config.Name}, args...)...)
	var rows int64
	if err == nil {
		rows, err = result.RowsAffected()
	}
	if err != nil {
		return false, fmt.Errorf("outbox: write gqlonce_outbox: %w", err)
	}
	return rows > 0, nil
}
