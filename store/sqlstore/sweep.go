package sqlstore

import (
	"context"
	"time"

	"github.com/gqlonce/gqlonce/internal/sqldb"
)

const (
	sweepEvery   = time.Minute
	sweepTimeout = 5 * time.Second
	// Short deletes with pauses between them let claims through, since SQLite has one writer.
	sweepRows  = 1000
	sweepPause = 25 * time.Millisecond
)

// sweepUntil deletes expired rows. Reads ignore them anyway, so a failure only waits for the next round.
func (s *Store) sweepUntil(ctx context.Context) {
	for {
		pause := sweepEvery
		if s.sweep(ctx) == sweepRows {
			pause = sweepPause
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// sweep returns the number of rows that it deleted.
func (s *Store) sweep(ctx context.Context) int {
	ctx, cancel := context.WithTimeout(ctx, sweepTimeout)
	defer cancel()
	var rows int
	err := s.inBulk(ctx, func() error {
		return s.db.Write(ctx, func(tx *sqldb.Tx) (err error) {
			rows, err = tx.Exec(sweepSQL, sweepRows)
			return err
		})
	})
	if err != nil {
		return 0
	}
	return rows
}
