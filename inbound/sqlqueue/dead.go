package sqlqueue

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/inbound/internal/delivery"
	"github.com/gqlonce/gqlonce/internal/sqldb"
)

const deadPage = 64

// deadRow is a dead letter as it is stored.
type deadRow struct {
	id, at        int64
	queue, reason string
	message       []byte
	attempts      int
}

func (r deadRow) letter() inbound.DeadLetter {
	return delivery.DeadLetter(r.message, r.reason, r.attempts, time.UnixMilli(r.at))
}

// DeadLetters implements [inbound.Queue].
func (q *Queue) DeadLetters(ctx context.Context) iter.Seq2[inbound.DeadLetter, error] {
	return func(yield func(inbound.DeadLetter, error) bool) {
		if err := q.visitDead(ctx, func(row deadRow) (bool, error) { return yield(row.letter(), nil), nil }); err != nil {
			yield(inbound.DeadLetter{}, err)
		}
	}
}

// Redrive implements [inbound.Queue].
func (q *Queue) Redrive(ctx context.Context, pick func(inbound.DeadLetter) bool) (int, error) {
	var moved int
	var full error
	err := q.visitDead(ctx, func(row deadRow) (bool, error) {
		if !pick(row.letter()) {
			return true, nil
		}
		added, err := q.admit(ctx, row.queue, redriveSQL, row.id)
		if added {
			moved++
		} else if errors.Is(err, inbound.ErrQueueFull) {
			full, err = err, nil
		}
		return true, err
	})
	return moved, errors.Join(err, full)
}

// visitDead calls visit until it returns false or an error. It holds no connection meanwhile.
func (q *Queue) visitDead(ctx context.Context, visit func(deadRow) (bool, error)) error {
	return q.calls.Run(ctx, func(ctx context.Context) error {
		for after := int64(0); ; {
			page, err := sqldb.Read(ctx, q.db, func(r *deadRow) []any {
				return []any{&r.id, &r.queue, &r.message, &r.reason, &r.attempts, &r.at}
			}, deadSQL, after, deadPage)
			if err != nil || len(page) == 0 {
				return err
			}
			for _, row := range page {
				if more, err := visit(row); err != nil || !more {
					return err
				}
				after = row.id
			}
		}
	})
}
