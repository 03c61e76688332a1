package sandbox

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"

	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

// The service levels, besides Slow.
const (
	Standard = "STANDARD"
	// FailsAfterBooking books the parcel and loses the reply.
	FailsAfterBooking = "TEST_FAILS_AFTER_BOOKING"
)

var _ shop.Carrier = (*Sandbox)(nil)

// Book records a new parcel on every call, whatever its reference.
func (s *Sandbox) Book(ctx context.Context, reference, orderID, serviceLevel string) (string, error) {
	trackingNumber := "SANDBOX" + rand.Text()
	_, err := s.ledger.ExecContext(ctx,
		`INSERT INTO sandbox_parcels (tracking_number, reference, order_id) VALUES ($1, $2, $3)`, trackingNumber, reference, orderID)
	switch {
	case err != nil:
	case serviceLevel == FailsAfterBooking:
		err = errReplyLost
	case serviceLevel == Slow:
		err = s.dawdle(ctx)
	}
	if err != nil {
		return "", err
	}
	return trackingNumber, nil
}

// FindParcel looks for a parcel that was booked with the reference.
func (s *Sandbox) FindParcel(ctx context.Context, reference string) (trackingNumber string, found bool, err error) {
	err = s.ledger.QueryRowContext(ctx, `SELECT tracking_number FROM sandbox_parcels WHERE reference = $1`, reference).Scan(&trackingNumber)
	if errors.Is(err, sql.ErrNoRows) {
		return "", false, nil
	}
	return trackingNumber, err == nil, err
}
