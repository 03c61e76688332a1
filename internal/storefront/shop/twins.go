package shop

import (
	"context"
	"database/sql"
	"iter"
	"slices"
	"time"

	"github.com/gqlonce/gqlonce/inbound"
)

const (
	// TwinRetention is how long a dropped duplicate can be exported.
	TwinRetention = 30 * 24 * time.Hour
	// twinsAtOnce keeps each transaction short, since SQLite has one writer.
	twinsAtOnce = 500
)

// RecordTwins keeps dropped duplicates for export. The tenant of each is its workspace's id.
func (s *Shop) RecordTwins(ctx context.Context, twins []inbound.Twin) error {
	for batch := range slices.Chunk(twins, twinsAtOnce) {
		err := s.db.InTx(ctx, func(tx *sql.Tx) error {
			for _, t := range batch {
				_, err := tx.ExecContext(ctx, `INSERT INTO twins (id, workspace_id, source, lock_key, event_id, first_at, dropped_at, differs)
					VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
					newID("twin"), t.Tenant, t.Source, t.LockKey, t.EventID, t.FirstAt.UnixMicro(), t.At.UnixMicro(), t.Differs)
				if err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Twins lists the workspace's dropped duplicates, oldest first.
func (s *Shop) Twins(ctx context.Context) iter.Seq2[*inbound.Twin, error] {
	return stream(ctx, s.db, func(t *inbound.Twin) []any {
		return []any{&t.Tenant, &t.Source, &t.LockKey, &t.EventID, (*micros)(&t.FirstAt), (*micros)(&t.At), &t.Differs}
	}, `SELECT workspace_id, source, lock_key, event_id, first_at, dropped_at, differs FROM twins
		WHERE workspace_id = $1 ORDER BY dropped_at`, WorkspaceID(ctx))
}

// PruneTwins forgets the duplicates of all workspaces that are older than TwinRetention.
func (s *Shop) PruneTwins(ctx context.Context) error {
	before := time.Now().Add(-TwinRetention).UnixMicro()
	for {
		n, err := changed(s.db.ExecContext(ctx,
			`DELETE FROM twins WHERE id IN (SELECT id FROM twins WHERE dropped_at < $1 LIMIT $2)`, before, twinsAtOnce))
		if n < twinsAtOnce {
			return err
		}
	}
}
