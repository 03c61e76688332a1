package sandbox

import (
	"context"

	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

// The test payment methods, besides Slow.
const (
	Succeeds = "TEST_SUCCEEDS"
	Declines = "TEST_DECLINES"
	// FailsAfterCharging moves the money and loses the first reply, for refunds too.
	FailsAfterCharging = "TEST_FAILS_AFTER_CHARGING"
	// DeclinesFirstRefund accepts the charge, and declines the first refund of it.
	DeclinesFirstRefund = "TEST_DECLINES_FIRST_REFUND"
)

var _ shop.Processor = (*Sandbox)(nil)

// Charge takes money, once for each key.
func (s *Sandbox) Charge(ctx context.Context, t shop.Transfer) error {
	return s.transfer(ctx, nil, t, t.Method == Declines)
}

// Refund pays money back, once for each key. It sets no ceiling, so the ledger would show a shop that refunds too much.
func (s *Sandbox) Refund(ctx context.Context, chargeKey string, t shop.Transfer) error {
	var decline bool
	if t.Method == DeclinesFirstRefund {
		err := s.ledger.QueryRowContext(ctx,
			`SELECT NOT EXISTS (SELECT 1 FROM sandbox_transfers WHERE charge_key = $1)`, chargeKey).Scan(&decline)
		if err != nil {
			return err
		}
	}
	return s.transfer(ctx, &chargeKey, t, decline)
}

func (s *Sandbox) transfer(ctx context.Context, chargeKey *string, t shop.Transfer, declined bool) error {
	result, err := s.ledger.ExecContext(ctx, `INSERT INTO sandbox_transfers
		(idempotency_key, charge_key, order_id, currency_code, amount, declined)
		VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`, t.Key, chargeKey, t.OrderID, t.CurrencyCode, t.Amount, declined)
	if err != nil {
		return err
	}
	inserted, err := result.RowsAffected()
	switch {
	case err != nil:
	case inserted == 0:
		err = s.ledger.QueryRowContext(ctx,
			`SELECT declined FROM sandbox_transfers WHERE idempotency_key = $1`, t.Key).Scan(&declined)
	case t.Method == FailsAfterCharging:
		err = errReplyLost
	case t.Method == Slow:
		err = s.dawdle(ctx)
	}
	if err == nil && declined {
		return shop.ErrDeclined
	}
	return err
}
