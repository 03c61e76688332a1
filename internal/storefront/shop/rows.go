package shop

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"iter"

	"github.com/gqlonce/gqlonce/internal/database"
)

// stream is database.Select for any number of rows. It holds a connection, so the loop must not call the shop.
func stream[T any](ctx context.Context, q database.Querier, columns func(*T) []any, query string, args ...any) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		rows, err := q.QueryContext(ctx, query, args...)
		if err != nil {
			yield(nil, err)
			return
		}
		defer rows.Close()
		for rows.Next() {
			row := new(T)
			if err := rows.Scan(columns(row)...); !yield(row, err) || err != nil {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(nil, err)
		}
	}
}

// one returns the first row of a database.Select, or nil.
func one[T any](rows []*T, err error) (*T, error) {
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	return rows[0], nil
}

// changed returns how many rows a statement wrote.
func changed(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// jsonColumn scans JSON text into a T.
type jsonColumn[T any] struct{ into *T }

func (c jsonColumn[T]) Scan(column any) error {
	text, ok := column.(string)
	if !ok {
		return fmt.Errorf("JSON is stored as %T", column)
	}
	return json.Unmarshal([]byte(text), c.into)
}
