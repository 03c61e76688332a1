package shop

import (
	"context"
	"database/sql"
	"time"

	"github.com/gqlonce/gqlonce/step"
)

// bookingTimeout is how long the carrier gets. A rerun that finds no parcel books one only after this time,
// since the first booking may still be on its way.
const bookingTimeout = 20 * time.Second

// Carrier books parcels. It cannot deduplicate: every call to Book may send another parcel, even a call that fails.
type Carrier interface {
	// Book stores the reference with the parcel. It must book nothing after ctx's deadline.
	Book(ctx context.Context, reference, orderID, serviceLevel string) (trackingNumber string, err error)
	// FindParcel must see every parcel that has been booked with the reference.
	FindParcel(ctx context.Context, reference string) (trackingNumber string, found bool, err error)
}

// Shipment is one parcel. It has no tracking number until the carrier has confirmed it.
type Shipment struct {
	ID             string
	OrderID        string
	ServiceLevel   string
	TrackingNumber *string
	CreatedAt      time.Time
}

// ShipmentInput describes a parcel for an order.
type ShipmentInput struct {
	OrderID      string
	ServiceLevel string
}

// CreateShipment books a parcel for a paid order, which may have several. It is safe to rerun under one idempotency key.
func (s *Shop) CreateShipment(ctx context.Context, in ShipmentInput) (*Shipment, error) {
	order, err := s.existingOrder(ctx, in.OrderID)
	if err != nil {
		return nil, err
	}
	// The row comes first: it keeps a cancellation out, and its id is the booking's reference.
	var id string
	order, err = s.changeOrder(ctx, order.ID, func(tx *sql.Tx, order *Order) (err error) {
		id, err = step.Tx(ctx, s.journal, tx, "shipment", func() (string, error) {
			return insertShipment(ctx, tx, order, in.ServiceLevel)
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	shipment := find(order.Shipments, func(s *Shipment) bool { return s.ID == id })
	trackingNumber, err := s.book(ctx, shipment)
	if err == nil { // Every run writes the same number, so this needs no step.
		_, err = s.db.ExecContext(ctx, `UPDATE shipments SET tracking_number = $1 WHERE id = $2`, trackingNumber, id)
	}
	if err != nil {
		return nil, &Error{
			Code: ShipmentUnconfirmed, OrderID: order.ID, Cause: err,
			Message: id + " is not confirmed, and a parcel may be on its way: repeating the call is safe only with the same idempotency key",
		}
	}
	shipment.TrackingNumber = &trackingNumber
	return shipment, nil
}

func insertShipment(ctx context.Context, tx *sql.Tx, order *Order, serviceLevel string) (string, error) {
	if order.Status() != OrderPaid {
		return "", refuse(ctx, Conflict, "only a paid order can ship, and this one is %s", order.Status())
	}
	id := newID("shipment")
	_, err := tx.ExecContext(ctx, `INSERT INTO shipments (id, order_id, service_level, created_at) VALUES ($1, $2, $3, $4)`,
		id, order.ID, serviceLevel, time.Now().UnixMicro())
	return id, err
}

// book returns the parcel's tracking number. The carrier takes no keys, so a rerun asks it before booking again.
func (s *Shop) book(ctx context.Context, shipment *Shipment) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, bookingTimeout)
	defer cancel()
	return step.Once(ctx, s.journal, "booking", func(ctx context.Context) (string, error) {
		return s.carrier.Book(ctx, shipment.ID, shipment.OrderID, shipment.ServiceLevel)
	}, step.Check(func(ctx context.Context) (string, bool, error) {
		return s.carrier.FindParcel(ctx, shipment.ID)
	}))
}
