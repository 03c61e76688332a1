package shop

import (
	"cmp"
	"context"
	"database/sql"
	"time"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/step"
)

// OrderStatus sums up an order's charges and its cancellation.
type OrderStatus string

// The statuses of an order.
const (
	OrderPaymentPending OrderStatus = "PAYMENT_PENDING"
	OrderPaymentFailed  OrderStatus = "PAYMENT_FAILED"
	OrderPaid           OrderStatus = "PAID"
	OrderCanceled       OrderStatus = "CANCELED"
)

// Order is a purchase and all that has happened to it. Its lists are oldest first.
type Order struct {
	ID           string
	ExternalID   *string
	CurrencyCode string
	GrandTotal   Amount
	CreatedAt    time.Time
	Charges      []*Payment
	Refunds      []*Refund
	Shipments    []*Shipment

	key      string
	canceled bool
}

// Status is derived, so it cannot disagree with the charges.
func (o *Order) Status() OrderStatus {
	if o.canceled {
		return OrderCanceled
	}
	switch outcome(o.Charges) {
	case Succeeded:
		return OrderPaid
	case Pending:
		return OrderPaymentPending
	default:
		return OrderPaymentFailed
	}
}

// OrderInput describes a new order. ExternalID is the caller's own name for it, unique in the workspace.
type OrderInput struct {
	ExternalID    *string
	CurrencyCode  string
	GrandTotal    Amount
	PaymentMethod string
}

// CreateOrder places an order and charges it. A declined charge is an answer, not an error.
// It is safe to rerun under one idempotency key.
func (s *Shop) CreateOrder(ctx context.Context, in OrderInput) (*Order, error) {
	key, err := s.commitFirstKey(ctx, "order", "orders", func(tx *sql.Tx, key string) error {
		order, err := placeOrder(ctx, tx, key, in)
		if err == nil && order.key != key {
			return refuse(ctx, Conflict, "this externalId belongs to %s; orderUpsert returns an existing order", order.ID)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	order, err := selectOrder(ctx, s.db, "downstream_key", key)
	if err != nil {
		return nil, err
	}
	return s.finishCharge(ctx, order)
}

// UpsertOrder is CreateOrder, except that it returns the order that already has in.ExternalID, and so needs no key.
func (s *Shop) UpsertOrder(ctx context.Context, in OrderInput) (*Order, error) {
	if in.ExternalID == nil {
		return nil, refuse(ctx, InvalidInput, "externalId is required")
	}
	var order *Order
	err := s.db.InTx(ctx, func(tx *sql.Tx) (err error) {
		order, err = placeOrder(ctx, tx, guard.DownstreamKey(ctx, "order"), in)
		return err
	})
	if err != nil {
		return nil, err
	}
	if order.CurrencyCode != in.CurrencyCode || !order.GrandTotal.Equal(in.GrandTotal.Decimal) {
		return nil, refuse(ctx, Conflict, "this externalId belongs to %s, whose total is %s %s",
			order.ID, order.GrandTotal, order.CurrencyCode)
	}
	return s.finishCharge(ctx, order)
}

// placeOrder writes an order with its pending charge, or returns the one that has the same key or external id.
func placeOrder(ctx context.Context, tx *sql.Tx, key string, in OrderInput) (*Order, error) {
	total, err := payable(ctx, "grandTotal", in.GrandTotal, in.CurrencyCode)
	if err != nil {
		return nil, err
	}
	if in.ExternalID != nil {
		// These names are unique in the workspace, so a customer could otherwise discover or take those of others.
		if Customer(ctx) != "" {
			return nil, refuse(ctx, Forbidden, "a customer's token cannot set externalId")
		}
		externalID, err := cleanIdentifier(ctx, "externalId", *in.ExternalID)
		if err := cmp.Or(err, checkWhole(ctx, "externalId", externalID)); err != nil {
			return nil, err
		}
		in.ExternalID = &externalID
	}
	id := newID("order")
	inserted, err := changed(tx.ExecContext(ctx, `INSERT INTO orders
		(id, workspace_id, downstream_key, external_id, currency_code, grand_total, created_at, customer)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING`,
		id, WorkspaceID(ctx), key, in.ExternalID, in.CurrencyCode, total, time.Now().UnixMicro(), Customer(ctx)))
	if inserted > 0 {
		err = insertPayment(ctx, tx, &Payment{
			orderID: id, subjectID: id, key: guard.DownstreamKey(ctx, "charge"), PaymentMethod: in.PaymentMethod, Amount: total,
		})
	}
	if err != nil {
		return nil, err
	}
	order, err := selectOrder(ctx, tx, "downstream_key", key)
	if order != nil || err != nil || in.ExternalID == nil {
		return order, err
	}
	return selectOrder(ctx, tx, "external_id", *in.ExternalID)
}

// finishCharge settles the order's pending charge, if it has one, and returns the order as it then is.
func (s *Shop) finishCharge(ctx context.Context, order *Order) (*Order, error) {
	if outcome(order.Charges) != Pending {
		return order, nil
	}
	if err := s.settle(ctx, order, live(order.Charges)); err != nil {
		return nil, err
	}
	return s.Order(ctx, order.ID)
}

// RetryOrderBilling charges an order whose charges were all declined, and returns a paid order as it is.
// Under any keys, and however many calls race, an order is charged once.
func (s *Shop) RetryOrderBilling(ctx context.Context, orderID, paymentMethod string) (*Order, error) {
	order, err := s.existingOrder(ctx, orderID)
	if err != nil {
		return nil, err
	}
	// A rerun skips a step, so a call that was accepted still gets its answer after a later cancellation.
	err = s.db.InTx(ctx, func(tx *sql.Tx) error {
		_, err := step.Tx(ctx, s.journal, tx, "accept", func() (bool, error) {
			if order.canceled {
				return false, refuse(ctx, Conflict, "the order is canceled")
			}
			return true, nil
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	return s.retryPayment(ctx, &Payment{
		orderID: order.ID, subjectID: order.ID, key: guard.DownstreamKey(ctx, "charge"),
		PaymentMethod: paymentMethod, Amount: order.GrandTotal,
	})
}

// CancelOrder cancels an order that has no shipment, and refunds what is left of its payment.
// A repeat finishes whatever an interrupted call left undone.
func (s *Shop) CancelOrder(ctx context.Context, orderID string) (*Order, error) {
	order, err := s.existingOrder(ctx, orderID)
	if err != nil {
		return nil, err
	}
	order, err = s.changeOrder(ctx, order.ID, func(tx *sql.Tx, order *Order) error {
		if len(order.Shipments) > 0 {
			return refuse(ctx, Conflict, "the order has a shipment and cannot be canceled; refund it instead")
		}
		if _, err := tx.ExecContext(ctx, `UPDATE orders SET canceled = TRUE WHERE id = $1`, order.ID); err != nil {
			return err
		}
		return refundCanceled(ctx, tx, order)
	})
	if err != nil {
		return nil, err
	}
	// No charge can start now, but a pending one may have taken money.
	if _, err = s.finishCharge(ctx, order); err != nil {
		return nil, err
	}
	// An order is read in several queries. If another call settled the charge between them, its refund was missed.
	if order, err = s.Order(ctx, order.ID); err != nil {
		return nil, err
	}
	return s.finishRefund(ctx, order, order.cancellationKey())
}

// refundCanceled writes the refund of what is left of a canceled order. It commits with the cancellation or with the
// charge's success, whichever is later, so that money which is owed always has a pending payout.
func refundCanceled(ctx context.Context, tx *sql.Tx, order *Order) error {
	if left := order.AmountRefundable(); left.IsPositive() {
		return insertRefund(ctx, tx, order, &Refund{key: order.cancellationKey(), Amount: left})
	}
	return nil
}

func (o *Order) cancellationKey() string { return "cancel-" + o.ID }

// lockOrder makes tx the order's only writer. An update that changes nothing is the row lock that both databases have.
func lockOrder(ctx context.Context, tx *sql.Tx, id string) (canceled bool, err error) {
	err = tx.QueryRowContext(ctx, `UPDATE orders SET canceled = canceled WHERE id = $1 RETURNING canceled`, id).Scan(&canceled)
	return canceled, err
}

// changeOrder runs change in a transaction, as the order's only writer, and returns the order as it then is.
func (s *Shop) changeOrder(ctx context.Context, id string, change func(*sql.Tx, *Order) error) (*Order, error) {
	err := s.db.InTx(ctx, func(tx *sql.Tx) error {
		if _, err := lockOrder(ctx, tx, id); err != nil {
			return err
		}
		order, err := selectOrder(ctx, tx, "id", id)
		if err != nil {
			return err
		}
		return change(tx, order)
	})
	if err != nil {
		return nil, err
	}
	return s.Order(ctx, id)
}
