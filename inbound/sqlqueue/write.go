package sqlqueue

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/internal/sqldb"
)

const (
	maxBatch    = 256
	callTimeout = 30 * time.Second
)

// write is a change to one tenant's queue.
type write struct {
	caller context.Context
	queue  string
	apply  func(*lockedQueue) error
	done   chan error
}

// lockedQueue is a tenant's queue within a transaction that has it alone.
type lockedQueue struct {
	*sqldb.Tx
	size int // of live events; a write keeps it true
}

// write returns nil once apply is committed. After an error apply may still run, so its results must not be read.
func (q *Queue) write(ctx context.Context, queue string, apply func(*lockedQueue) error) error {
	w := &write{ctx, queue, apply, make(chan error, 1)}
	select {
	case q.writes <- w:
	case <-q.stopped:
		return inbound.ErrQueueClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-w.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// commitUntil gives the writes that are waiting one transaction, and so one wait for the disk.
func (q *Queue) commitUntil(ctx context.Context) {
	defer close(q.stopped)
	for {
		var batch []*write
		select {
		case w := <-q.writes:
			batch = append(batch, w)
		case <-ctx.Done():
			return
		}
		for waiting := true; waiting && len(batch) < maxBatch; {
			select {
			case w := <-q.writes:
				batch = append(batch, w)
			default:
				waiting = false
			}
		}
		batch = slices.DeleteFunc(batch, func(w *write) bool { return w.caller.Err() != nil })
		err := q.commit(ctx, batch)
		for _, w := range batch {
			w.done <- err
		}
	}
}

func (q *Queue) commit(ctx context.Context, batch []*write) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	byQueue := map[string][]*write{}
	for _, w := range batch {
		byQueue[w.queue] = append(byQueue[w.queue], w)
	}
	return q.db.Write(ctx, func(tx *sqldb.Tx) error {
		// Every process takes its locks in the same order, so none deadlock.
		for _, name := range slices.Sorted(maps.Keys(byQueue)) {
			if err := applyLocked(tx, name, byQueue[name]); err != nil {
				return err
			}
		}
		return nil
	})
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
