package journal

import (
	"context"

	"github.com/gqlonce/gqlonce/internal/sqldb"
)

const listSQL = `SELECT name, result IS NOT NULL FROM gqlonce_steps WHERE record = $1 ORDER BY result IS NULL, retained, name`

// List reads each step of a record into the two columns: its name, and whether it has a result.
func List[T any](ctx context.Context, j *Journal, record string, columns func(*T) []any) ([]T, error) {
	return sqldb.Read(ctx, j.db, columns, listSQL, record)
}
