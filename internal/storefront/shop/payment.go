package shop

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"
)

// Processor moves money. A Transfer sent again with the same Key, at any later time or concurrently, must move nothing
// more and have the first one's outcome. ErrDeclined means that nothing moved; any other error leaves that unknown.
type Processor interface {
	Charge(ctx context.Context, t Transfer) error
	// Refund pays back part of the charge that was made with chargeKey.
	Refund(ctx context.Context, chargeKey string, t Transfer) error
}

// ErrDeclined is a Processor's final refusal.
var ErrDeclined = errors.New("declined")

// Transfer is a request to a Processor.
type Transfer struct {
	Key          string
	OrderID      string
	Method       string
	CurrencyCode string
	Amount       Amount
}

// PaymentStatus is what the shop knows of a payment. Only Pending ever changes.
type PaymentStatus string

// The statuses of a payment.
const (
	Pending   PaymentStatus = "PENDING"
	Succeeded PaymentStatus = "SUCCEEDED"
	Declined  PaymentStatus = "DECLINED"
)

// Payment is one attempt to charge an order or to pay out a refund.
type Payment struct {
	ID            string
	PaymentMethod string
	Amount        Amount
	Status        PaymentStatus
	CreatedAt     time.Time

	orderID   string
	subjectID string // The order's id for a charge, and the refund's for a payout.
	key       string
}

func (p *Payment) isCharge() bool { return p.subjectID == p.orderID }

// live returns the one attempt for an order or a refund that has moved the money or yet may, or nil.
func live(attempts []*Payment) *Payment {
	return find(attempts, func(p *Payment) bool { return p.Status != Declined })
}

func outcome(attempts []*Payment) PaymentStatus {
	if p := live(attempts); p != nil {
		return p.Status
	}
	return Declined
}

// paymentsFor returns the attempts for the order itself or for one of its refunds.
func (o *Order) paymentsFor(subjectID string) []*Payment {
	if refund := o.refund(subjectID); refund != nil {
		return refund.payouts
	}
	return o.Charges
}

// payment returns the charge or payout with this id, or nil.
func (o *Order) payment(id string) *Payment {
	all := slices.Clone(o.Charges)
	for _, refund := range o.Refunds {
		all = append(all, refund.payouts...)
	}
	return find(all, func(p *Payment) bool { return p.ID == id })
}

func insertPayment(ctx context.Context, tx *sql.Tx, p *Payment) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO payments
		(id, order_id, subject_id, downstream_key, method, amount, status, created_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
		newID("payment"), p.orderID, p.subjectID, p.key, p.PaymentMethod, p.Amount, Pending, time.Now().UnixMicro())
	return err
}

// settle sends a pending payment to the processor, perhaps not for the first time, and records the outcome.
func (s *Shop) settle(ctx context.Context, order *Order, p *Payment) error {
	transfer := Transfer{Key: p.key, OrderID: order.ID, Method: p.PaymentMethod, CurrencyCode: order.CurrencyCode, Amount: p.Amount}
	var err error
	if p.isCharge() {
		err = s.processor.Charge(ctx, transfer)
	} else {
		err = s.processor.Refund(ctx, live(order.Charges).key, transfer)
	}
	status := Succeeded
	if errors.Is(err, ErrDeclined) {
		status, err = Declined, nil
	}
	if err == nil {
		err = s.db.InTx(ctx, func(tx *sql.Tx) error { return recordOutcome(ctx, tx, p, status) })
	}
	if err != nil {
		return &Error{
			Code: PaymentUnconfirmed, OrderID: order.ID, Cause: err,
			Message: "the payment is not confirmed, and money may have moved: repeat the call with the same idempotency key, " +
				"or use orderBillingRetry or orderRefundBillingRetry",
		}
	}
	return nil
}

// recordOutcome ends a pending payment. If its order was canceled meanwhile, the refund commits with it.
func recordOutcome(ctx context.Context, tx *sql.Tx, p *Payment, status PaymentStatus) error {
	canceled, err := lockOrder(ctx, tx, p.orderID)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `UPDATE payments SET status = $1 WHERE id = $2 AND status = $3`, status, p.ID, Pending)
	if err != nil || !canceled {
		return err
	}
	order, err := selectOrder(ctx, tx, "id", p.orderID)
	if err != nil {
		return err
	}
	return refundCanceled(ctx, tx, order)
}

// retryPayment makes the attempt next once every earlier attempt for its subject is known to be declined.
// It stops when the subject is paid, next has been declined, or a cancellation forbids the charge.
func (s *Shop) retryPayment(ctx context.Context, next *Payment) (*Order, error) {
	due := func(order *Order) bool {
		attempts := order.paymentsFor(next.subjectID)
		tried := slices.ContainsFunc(attempts, func(p *Payment) bool { return p.key == next.key })
		forbidden := order.canceled && next.isCharge()
		return live(attempts) == nil && !tried && !forbidden
	}
	for {
		order, err := s.changeOrder(ctx, next.orderID, func(tx *sql.Tx, order *Order) error {
			if !due(order) {
				return nil
			}
			return insertPayment(ctx, tx, next)
		})
		if err != nil {
			return nil, err
		}
		if attempts := order.paymentsFor(next.subjectID); outcome(attempts) == Pending {
			if err := s.settle(ctx, order, live(attempts)); err != nil {
				return nil, err
			}
		} else if !due(order) {
			return order, nil
		}
	}
}

func find[T any](items []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i]
	}
	return nil
}
