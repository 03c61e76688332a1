package shop

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/gqlonce/gqlonce/internal/database"
)

// leftAfter is how long a pending row is left to the request that wrote it. Taking it sooner would be safe too,
// since both send the same downstream key.
const leftAfter = 30 * time.Second

// Unfinished is a payment, a top-up or a text message that has stayed pending, as after a crash with no retry.
type Unfinished struct {
	ID          string
	WorkspaceID string
	// OrderID is set for a payment.
	OrderID string
	// DownstreamKey starts with the record id of the request that left the row, if that had an idempotency key.
	DownstreamKey string

	finish func(*Shop, context.Context, *Unfinished) (status string, err error)
}

// pendingKinds lists each table that has pending rows, how to read a row's workspace and order, and how to finish it.
var pendingKinds = []struct {
	table, owners string
	finish        func(*Shop, context.Context, *Unfinished) (string, error)
}{
	{"payments", `(SELECT workspace_id FROM orders WHERE orders.id = order_id), order_id`, (*Shop).resumePayment},
	{"top_ups", `workspace_id, ''`, (*Shop).resumeTopUp},
	{"sms_messages", `workspace_id, ''`, (*Shop).resumeSMS},
}

// ClaimUnfinished takes up to limit rows of each kind, from all workspaces. A row that is still pending after the lease
// can be claimed again. With an error, it returns the rows that it did claim.
func (s *Shop) ClaimUnfinished(ctx context.Context, limit int, lease time.Duration) (claimed []*Unfinished, err error) {
	const due = `status = 'PENDING' AND held_until <= $1 AND created_at <= $2`
	now := time.Now()
	for _, kind := range pendingKinds {
		// PostgreSQL checks the outer condition again on a row that another process has just claimed.
		rows, failure := database.Select(ctx, s.db, func(u *Unfinished) []any {
			u.finish = kind.finish
			return []any{&u.ID, &u.DownstreamKey, &u.WorkspaceID, &u.OrderID}
		}, `UPDATE `+kind.table+` SET held_until = $3
			WHERE `+due+` AND id IN (SELECT id FROM `+kind.table+` WHERE `+due+` ORDER BY held_until LIMIT $4)
			RETURNING id, downstream_key, `+kind.owners,
			now.UnixMicro(), now.Add(-leftAfter).UnixMicro(), now.Add(lease).UnixMicro(), limit)
		claimed, err = append(claimed, rows...), errors.Join(err, failure)
	}
	return claimed, err
}

// Finish sends a claimed row again under its stored key, as a retry of its request would, and returns its status.
// After SMSOutcomeUnknown the row is never claimed again.
func (s *Shop) Finish(ctx context.Context, u *Unfinished) (status string, err error) {
	return u.finish(s, ActFor(ctx, u.WorkspaceID), u)
}

func (s *Shop) resumePayment(ctx context.Context, u *Unfinished) (status string, err error) {
	order, err := s.existingOrder(ctx, u.OrderID)
	if err != nil {
		return "", err
	}
	if p := order.payment(u.ID); p.Status == Pending {
		if err := s.settle(ctx, order, p); err != nil {
			return "", err
		}
	}
	err = s.db.QueryRowContext(ctx, `SELECT status FROM payments WHERE id = $1`, u.ID).Scan(&status)
	return status, err
}

func (s *Shop) resumeTopUp(ctx context.Context, u *Unfinished) (string, error) {
	topUp, err := s.finishTopUp(ctx, u.DownstreamKey)
	if err != nil {
		return "", err
	}
	return string(topUp.Status), nil
}

func (s *Shop) resumeSMS(ctx context.Context, u *Unfinished) (string, error) {
	message, err := s.finishSMS(ctx, u.DownstreamKey)
	if e, ok := errors.AsType[*Error](err); ok && e.Code == SMSOutcomeUnknown {
		_, failure := s.db.ExecContext(ctx, `UPDATE sms_messages SET held_until = $1 WHERE id = $2`, int64(math.MaxInt64), u.ID)
		return "", errors.Join(err, failure)
	}
	if err != nil {
		return "", err
	}
	return string(message.Status), nil
}
