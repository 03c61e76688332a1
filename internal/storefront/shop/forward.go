package shop

import (
	"context"
	"database/sql"
	"iter"
	"time"

	"github.com/gqlonce/gqlonce/internal/backoff"
	"github.com/gqlonce/gqlonce/internal/database"
)

// MaxForwardAttempts take about a day, with waits that double from a second to an hour.
const MaxForwardAttempts = 36

// Forward is a message on its way to its workspace's webhook. It is committed with the message and sent apart from
// it, so that a webhook holds up nothing but its own forwards.
type Forward struct {
	Message     Message
	WorkspaceID string
	// Attempts counts the one that is under way.
	Attempts int
	// Reason is the last failure. FailedAt is when it was given up on.
	Reason   string
	FailedAt time.Time
}

// insertForward does nothing for a workspace that has no webhook.
func insertForward(ctx context.Context, tx *sql.Tx, messageID string) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO forwards (message_id, workspace_id, status, due_at)
		SELECT $2, workspace_id, 'PENDING', $3 FROM webhooks WHERE workspace_id = $1`, WorkspaceID(ctx), messageID, time.Now().UnixMicro())
	return err
}

// WorkspacesToForward returns the ids of all workspaces that have a webhook and a forward that is due.
func (s *Shop) WorkspacesToForward(ctx context.Context) ([]*string, error) {
	return database.Select(ctx, s.db, func(id *string) []any { return []any{id} }, `SELECT workspace_id FROM webhooks
		WHERE (SELECT min(due_at) FROM forwards WHERE workspace_id = webhooks.workspace_id AND status = 'PENDING') <= $1`,
		time.Now().UnixMicro())
}

// ClaimForwards takes up to limit of the workspace's due forwards. Unless finished, each is due again after the lease.
func (s *Shop) ClaimForwards(ctx context.Context, limit int, lease time.Duration) ([]*Forward, error) {
	const due = `status = 'PENDING' AND due_at <= $2`
	now := time.Now()
	// PostgreSQL checks the outer condition again on a row that another worker has just claimed.
	return database.Select(ctx, s.db, forwardFields, `UPDATE forwards SET attempts = attempts + 1, due_at = $3
		WHERE `+due+` AND message_id IN (SELECT message_id FROM forwards WHERE workspace_id = $1 AND `+due+` ORDER BY due_at LIMIT $4)
		RETURNING `+forwardColumns, WorkspaceID(ctx), now.UnixMicro(), now.Add(lease).UnixMicro(), limit)
}

// FinishForward records an attempt, which failed unless failure is nil. A failure that comes after its lease was
// taken over changes nothing.
func (s *Shop) FinishForward(ctx context.Context, f *Forward, failure error) error {
	status, reason, due := "DELIVERED", "", time.Now()
	if failure != nil {
		status, reason = "FAILED", failure.Error()
		if f.Attempts < MaxForwardAttempts {
			status, due = "PENDING", due.Add(backoff.Delay(f.Attempts, time.Second, time.Hour))
		}
	}
	_, err := s.db.ExecContext(ctx, `UPDATE forwards SET status = $2, reason = $3, due_at = $4
		WHERE message_id = $1 AND status <> 'DELIVERED' AND (attempts = $5 OR $2 = 'DELIVERED')`,
		f.Message.ID, status, reason, due.UnixMicro(), f.Attempts)
	return err
}

// FailedForwards lists the forwards of all workspaces that were given up on.
func (s *Shop) FailedForwards(ctx context.Context) iter.Seq2[*Forward, error] {
	return stream(ctx, s.db, forwardFields, `SELECT `+forwardColumns+` FROM forwards WHERE status = 'FAILED' ORDER BY message_id`)
}

// RedriveForwards gives fresh attempts to the failed forwards that pick accepts, and returns how many.
func (s *Shop) RedriveForwards(ctx context.Context, pick func(*Forward) bool) (redriven int, err error) {
	var ids []string
	for f, err := range s.FailedForwards(ctx) {
		if err != nil {
			return 0, err
		}
		if pick(f) {
			ids = append(ids, f.Message.ID)
		}
	}
	for _, id := range ids {
		n, err := changed(s.db.ExecContext(ctx, `UPDATE forwards SET status = 'PENDING', attempts = 0, due_at = $2
			WHERE message_id = $1 AND status = 'FAILED'`, id, time.Now().UnixMicro()))
		if err != nil {
			return redriven, err
		}
		redriven += int(n)
	}
	return redriven, nil
}

const forwardColumns = `(SELECT event FROM inbox WHERE id = message_id), workspace_id, attempts, reason, due_at`

func forwardFields(f *Forward) []any {
	return []any{jsonColumn[Message]{&f.Message}, &f.WorkspaceID, &f.Attempts, &f.Reason, (*micros)(&f.FailedAt)}
}
