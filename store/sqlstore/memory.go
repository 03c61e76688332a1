package sqlstore

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/gqlonce/gqlonce/internal/sqldb"
	"github.com/gqlonce/gqlonce/store"
)

const (
	// memoryID names the row that holds the time at which the table was first opened, in Unix milliseconds.
	memoryID   = "memory:"
	memoryLife = 100 * 365 * 24 * time.Hour
)

var _ store.Rememberer = (*Store)(nil)

// recollection is the store's memory, as it was read at one moment.
type recollection struct {
	store.Memory
	at time.Time
}

// Memory implements [store.Rememberer], from what the last sweep or the start-up read.
func (s *Store) Memory(ctx context.Context, _ string) (store.Memory, error) {
	r := s.recalled.Load()
	if r == nil {
		return s.Recall(ctx)
	}
	m := r.Memory
	m.Now = m.Now.Add(time.Since(r.at))
	return m, nil
}

// Recall implements [store.Rememberer]. A table that has been emptied remembers from when that is found.
func (s *Store) Recall(ctx context.Context) (store.Memory, error) {
	now, err := sqldb.Read(ctx, s.db, sqldb.Column[int64], `SELECT {now}`)
	if err != nil {
		return store.Memory{}, err
	}
	r := &recollection{Memory: store.Memory{Now: time.UnixMilli(now[0])}, at: time.Now()}
	held, err := s.Create(ctx, memoryID, strconv.AppendInt(nil, now[0], 10), memoryLife)
	if err != nil {
		return store.Memory{}, err
	}
	since, err := strconv.ParseInt(string(held), 10, 64)
	if err != nil {
		return store.Memory{}, fmt.Errorf("sqlstore: the row %q is damaged: %w", memoryID, err)
	}
	r.Since = time.UnixMilli(since)
	s.recalled.Store(r)
	return r.Memory, nil
}
