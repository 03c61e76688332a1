package sandbox

import (
	"context"
	"database/sql"
	"time"

	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

// The test numbers.
const (
	// FailsAfterSending gets its message, and the first reply is lost.
	FailsAfterSending = "+15005550502"
	// SlowNumber gets its message at once, and the reply comes after a delay.
	SlowNumber = "+15005550504"
)

var _ shop.SMSCarrier = (*Sandbox)(nil)

// Send records a message, unless its key sent one less than shop.SMSKeyWindow ago. A repeat does not extend that time.
func (s *Sandbox) Send(ctx context.Context, key, to, text string) error {
	var fresh int64
	err := s.ledger.InTx(ctx, func(tx *sql.Tx) error {
		now := time.Now()
		result, err := tx.ExecContext(ctx, `INSERT INTO sandbox_sms_keys (idempotency_key, used_at) VALUES ($1, $2)
			ON CONFLICT (idempotency_key) DO UPDATE SET used_at = excluded.used_at WHERE sandbox_sms_keys.used_at <= $3`,
			key, now.UnixMicro(), now.Add(-shop.SMSKeyWindow).UnixMicro())
		if err != nil {
			return err
		}
		if fresh, err = result.RowsAffected(); err != nil || fresh == 0 {
			return err
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO sandbox_sms (idempotency_key, recipient, body) VALUES ($1, $2, $3)`, key, to, text)
		return err
	})
	switch {
	case err != nil, fresh == 0:
	case to == FailsAfterSending:
		err = errReplyLost
	case to == SlowNumber:
		err = s.dawdle(ctx)
	}
	return err
}
