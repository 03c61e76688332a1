package shop

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/gqlonce/gqlonce/internal/database"
)

const maxTopUp cents = 100_000_00

// TopUp is one attempt to pay money into the wallet.
type TopUp struct {
	ID            string
	PaymentMethod string
	Amount        Amount
	Status        PaymentStatus
	CreatedAt     time.Time
	// Wallet is as the top-up left it.
	Wallet *Wallet

	key string
}

// TopUpInput describes a top-up, in US dollars.
type TopUpInput struct {
	Amount        Amount
	PaymentMethod string
}

// TopUpWallet charges an amount and credits it. A declined charge is an answer, not an error.
// It is safe to rerun under one idempotency key. It also finishes the workspace's other pending top-ups.
func (s *Shop) TopUpWallet(ctx context.Context, in TopUpInput) (*TopUp, error) {
	key, err := s.commitFirstKey(ctx, "top-up", "top_ups", func(tx *sql.Tx, key string) error { return placeTopUp(ctx, tx, key, in) })
	if err != nil {
		return nil, err
	}
	others, err := database.Select(ctx, s.db, func(key *string) []any { return []any{key} }, `SELECT downstream_key FROM top_ups
		WHERE workspace_id = $1 AND status = 'PENDING' AND downstream_key <> $2`, WorkspaceID(ctx), key)
	if err != nil {
		return nil, err
	}
	for _, other := range others {
		_, _ = s.finishTopUp(ctx, *other) // One that stays pending is tried again, and logged, in the background.
	}
	topUp, err := s.finishTopUp(ctx, key)
	if err != nil {
		return nil, err
	}
	topUp.Wallet, err = s.Wallet(ctx)
	return topUp, err
}

// placeTopUp writes a pending top-up, unless one has this key.
func placeTopUp(ctx context.Context, tx *sql.Tx, key string, in TopUpInput) error {
	amount, err := payable(ctx, "amount", in.Amount, walletCurrency)
	if err != nil {
		return err
	}
	switch active, err := walletActive(ctx, tx); {
	case err != nil:
		return err
	case amount.GreaterThan(maxTopUp.amount().Decimal):
		return refuse(ctx, InvalidInput, "amount must be at most USD %s", maxTopUp.amount())
	case !active && amount.LessThan(activation.amount().Decimal):
		return refuse(ctx, InvalidInput, "amount is %s, but it takes at least USD %s to activate the wallet", amount, activation.amount())
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO top_ups (id, workspace_id, downstream_key, method, amount, status, created_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING`,
		newID("topup"), WorkspaceID(ctx), key, in.PaymentMethod, amount, Pending, time.Now().UnixMicro())
	return err
}

// finishTopUp settles the top-up that has this key, if it is pending, and returns it as it then is.
func (s *Shop) finishTopUp(ctx context.Context, key string) (*TopUp, error) {
	topUp, err := s.selectTopUp(ctx, key)
	if err != nil || topUp.Status != Pending {
		return topUp, err
	}
	if err := s.settleTopUp(ctx, topUp); err != nil {
		return nil, &Error{Code: PaymentUnconfirmed, Cause: err, Message: topUp.ID + " is not confirmed, and money may " +
			"have moved: repeat the call with the same idempotency key"}
	}
	return s.selectTopUp(ctx, key)
}

// settleTopUp sends a pending top-up to the processor. Only the call that records its success credits the wallet.
func (s *Shop) settleTopUp(ctx context.Context, t *TopUp) error {
	status := Succeeded
	err := s.processor.Charge(ctx, Transfer{Key: t.key, OrderID: t.ID, Method: t.PaymentMethod, CurrencyCode: walletCurrency, Amount: t.Amount})
	if errors.Is(err, ErrDeclined) {
		status = Declined
	} else if err != nil {
		return err
	}
	return s.db.InTx(ctx, func(tx *sql.Tx) error {
		n, err := changed(tx.ExecContext(ctx, `UPDATE top_ups SET status = $1 WHERE id = $2 AND status = $3`, status, t.ID, Pending))
		if n == 0 || status == Declined {
			return err
		}
		_, err = tx.ExecContext(ctx, `UPDATE wallets SET active = TRUE, cents = cents + $2 WHERE workspace_id = $1`,
			WorkspaceID(ctx), t.Amount.Shift(2).IntPart())
		return err
	})
}

func (s *Shop) selectTopUp(ctx context.Context, key string) (*TopUp, error) {
	t := &TopUp{key: key}
	err := s.db.QueryRowContext(ctx, `SELECT id, method, amount, status, created_at FROM top_ups
		WHERE workspace_id = $1 AND downstream_key = $2`, WorkspaceID(ctx), key).
		Scan(&t.ID, &t.PaymentMethod, &t.Amount, &t.Status, (*micros)(&t.CreatedAt))
	if err != nil {
		return nil, err
	}
	return t, nil
}
