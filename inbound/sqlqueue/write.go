package sqlqueue

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/internal/sqldb"
)

const callTimeout = 30 * time.Second

// write is a change to one tenant's queue.
type write struct {
	queue string
	apply func(*lockedQueue) error
	err   error
}

// lockedQueue is a tenant's queue within a transaction that has it alone.
type lockedQueue struct {
	*sqldb.Tx
	size int // of live events; a write keeps it true
}

// write returns nil once apply is committed. After an error apply may still run, so its results must not be read.
func (q *Queue) write(ctx context.Context, queue string, apply func(*lockedQueue) error) error {
	if q.life.Err() != nil {
		return inbound.ErrQueueClosed
	}
	w := &write{queue: queue, apply: apply}
	if err := q.writes.Do(ctx, w, 0); err != nil {
		return err
	}
	return w.err
}

// commit gives the writes that were waiting one transaction, and so one wait for the disk. It reports success.
func (q *Queue) commit(ctx context.Context, batch []*write) bool {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	defer context.AfterFunc(q.life, cancel)()
	byQueue := map[string][]*write{}
	for _, w := range batch {
		byQueue[w.queue] = append(byQueue[w.queue], w)
	}
	err := q.db.Write(ctx, func(tx *sqldb.Tx) error {
		// Every process takes its locks in the same order, so none deadlock.
		for _, name := range slices.Sorted(maps.Keys(byQueue)) {
			if err := applyLocked(tx, name, byQueue[name]); err != nil {
				return err
			}
		}
		return nil
	})
	for _, w := range batch {
		w.err = err
	}
	return err == nil
}

func applyLocked(tx *sqldb.Tx, name string, writes []*write) error {
	sizes, err := sqldb.Select(tx, sqldb.Column[int], lockSQL, name)
	if err != nil {
		return err
	}
	before := sizes[0]
	locked := &lockedQueue{Tx: tx, size: before}
	for _, w := range writes {
		if err := w.apply(locked); err != nil {
			return err
		}
	}
	if locked.size <= 0 {
		_, err = locked.Exec(emptySQL, name)
	} else if locked.size != before {
		_, err = locked.Exec(resizeSQL, name, locked.size)
	}
	return err
}
