package sqldb

import (
	"context"
	"time"

	"github.com/gqlonce/gqlonce/internal/backoff"
)

const (
	// SweepRows is the most rows that one delete takes. Short deletes with pauses between them let other writes
	// through, since SQLite has one writer.
	SweepRows    = 1000
	sweepPause   = 25 * time.Millisecond
	sweepEvery   = time.Minute
	sweepTimeout = 5 * time.Second
)

// Sweep calls remove in the background, now and each minute, and again at once while it finds [SweepRows] rows.
// A failure only waits for the next round. stop returns once the sweeping has ended.
func Sweep(remove func(context.Context) (rows int, err error)) (stop func()) {
	life, end := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for life.Err() == nil {
			ctx, cancel := context.WithTimeout(life, sweepTimeout)
			rows, err := remove(ctx)
			cancel()
			pause := sweepEvery
			if err == nil && rows == SweepRows {
				pause = sweepPause
			}
			backoff.Sleep(life, pause)
		}
	}()
	return func() {
		end()
		<-done
	}
}

// Change runs one statement through [DB.Write], and returns the number of rows that it changed.
func (d *DB) Change(ctx context.Context, statement string, args ...any) (int, error) {
	var rows int
	err := d.Write(ctx, func(t *Tx) (err error) {
		rows, err = t.Exec(statement, args...)
		return err
	})
	if err != nil {
		return 0, err
	}
	return rows, nil
}
