package shop

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/gqlonce/gqlonce/guard"
)

// Refund is money owed to the buyer. It counts against the order's payment from the start, and goes on counting if
// its payout is declined, so retrying a payout can never exceed what was paid.
type Refund struct {
	ID        string
	OrderID   string
	Amount    Amount
	Note      *string
	CreatedAt time.Time

	key     string
	payouts []*Payment
}

// Status is that of the latest payout.
func (r *Refund) Status() PaymentStatus { return outcome(r.payouts) }

// AmountRefundable is what was paid, less every refund.
func (o *Order) AmountRefundable() Amount {
	left := o.GrandTotal.Decimal
	if outcome(o.Charges) != Succeeded {
		return Amount{left.Sub(left)} // Zero, with the currency's decimal places.
	}
	for _, refund := range o.Refunds {
		left = left.Sub(refund.Amount.Decimal)
	}
	return Amount{left}
}

func (o *Order) refund(id string) *Refund {
	return find(o.Refunds, func(r *Refund) bool { return r.ID == id })
}

func (o *Order) refundWithKey(key string) *Refund {
	return find(o.Refunds, func(r *Refund) bool { return r.key == key })
}

// RefundInput describes a refund, in the order's currency.
type RefundInput struct {
	OrderID string
	Amount  Amount
	Note    *string
}

// CreateRefund pays back part of an order. A declined payout is an answer, not an error.
// It is safe to rerun under one idempotency key.
func (s *Shop) CreateRefund(ctx context.Context, in RefundInput) (*Refund, error) {
	order, err := s.existingOrder(ctx, in.OrderID)
	if err != nil {
		return nil, err
	}
	var key string
	order, err = s.changeOrder(ctx, order.ID, func(tx *sql.Tx, order *Order) (err error) {
		key, err = s.firstKey(ctx, tx, "refund", "refunds", func(key string) error { return placeRefund(ctx, tx, order, key, in) })
		return err
	})
	if err != nil {
		return nil, err
	}
	if order, err = s.finishRefund(ctx, order, key); err != nil {
		return nil, err
	}
	return order.refundWithKey(key), nil
}

func placeRefund(ctx context.Context, tx *sql.Tx, order *Order, key string, in RefundInput) error {
	amount, err := payable(ctx, "amount", in.Amount, order.CurrencyCode)
	if err != nil {
		return err
	}
	if in.Note != nil {
		note, err := cleanText(ctx, "note", *in.Note, maxNote)
		if err := cmp.Or(err, checkWhole(ctx, "note", note)); err != nil {
			return err
		}
		in.Note = &note
	}
	switch left := order.AmountRefundable(); {
	case outcome(order.Charges) != Succeeded:
		return refuse(ctx, Conflict, "the order has no confirmed payment to refund: it is %s", order.Status())
	case amount.GreaterThan(left.Decimal):
		return refuse(ctx, Conflict, "only %s %s of this order is left to refund", left, order.CurrencyCode)
	}
	return insertRefund(ctx, tx, order, &Refund{key: key, Amount: amount, Note: in.Note})
}

// RetryRefundBilling pays out a refund whose payouts were all declined, and returns a paid one as it is.
// Under any keys, and however many calls race, a refund is paid once.
func (s *Shop) RetryRefundBilling(ctx context.Context, refundID string) (*Refund, error) {
	refundID, err := cleanIdentifier(ctx, "the refund's id", refundID)
	if err != nil {
		return nil, err
	}
	var orderID string
	err = s.db.QueryRowContext(ctx, `SELECT order_id FROM refunds JOIN orders ON orders.id = order_id
		WHERE refunds.id = $1 AND workspace_id = $2`, refundID, WorkspaceID(ctx)).Scan(&orderID)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, refuse(ctx, NotFound, "this workspace has no refund %q", refundID)
	}
	if err != nil {
		return nil, err
	}
	order, err := s.Order(ctx, orderID)
	if err != nil {
		return nil, err
	}
	order, err = s.retryPayment(ctx, order.payout(order.refund(refundID), guard.DownstreamKey(ctx, "payout")))
	if err != nil {
		return nil, err
	}
	return order.refund(refundID), nil
}

// payout describes an attempt to pay a refund back the way that the order was paid.
func (o *Order) payout(refund *Refund, key string) *Payment {
	return &Payment{
		orderID: o.ID, subjectID: refund.ID, key: key, PaymentMethod: live(o.Charges).PaymentMethod, Amount: refund.Amount,
	}
}

// insertRefund writes a refund with its pending payout.
func insertRefund(ctx context.Context, tx *sql.Tx, order *Order, refund *Refund) error {
	refund.ID = newID("refund")
	_, err := tx.ExecContext(ctx, `INSERT INTO refunds (id, order_id, downstream_key, amount, note, created_at)
		VALUES ($1, $2, $3, $4, $5, $6)`, refund.ID, order.ID, refund.key, refund.Amount, refund.Note, time.Now().UnixMicro())
	if err != nil {
		return err
	}
	return insertPayment(ctx, tx, order.payout(refund, refund.key))
}

// finishRefund settles the pending payout of the refund with this key, if any, and returns the order as it then is.
func (s *Shop) finishRefund(ctx context.Context, order *Order, key string) (*Order, error) {
	refund := order.refundWithKey(key)
	if refund == nil || refund.Status() != Pending {
		return order, nil
	}
	if err := s.settle(ctx, order, live(refund.payouts)); err != nil {
		return nil, err
	}
	return s.Order(ctx, order.ID)
}
