// Package sandbox stands in for a payment processor, a parcel carrier, an SMS carrier and a mail relay. Nothing real is
// charged or sent. Like the real ones, they write a ledger of their own, which no transaction of the shop can roll back.
package sandbox

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"time"

	"github.com/gqlonce/gqlonce/internal/database"
)

// Slow is the payment method, and the service level, that acts at once and answers after a delay.
const Slow = "TEST_SLOW"

var errReplyLost = errors.New("sandbox: the reply was lost, as this test value asks")

//go:embed migrations/*.sql
var migrations embed.FS

// Sandbox is a shop.Processor, a shop.Carrier, a shop.SMSCarrier and a shop.Mailer.
type Sandbox struct {
	ledger *database.DB
	delay  time.Duration
}

// New brings the ledger's tables up to date. The delay is that of Slow, SlowNumber and SlowAddress.
func New(ctx context.Context, ledger *database.DB, delay time.Duration) (*Sandbox, error) {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, err
	}
	if err := ledger.Migrate(ctx, "sandbox", files); err != nil {
		return nil, err
	}
	return &Sandbox{ledger: ledger, delay: delay}, nil
}

func (s *Sandbox) dawdle(ctx context.Context) error {
	select {
	case <-time.After(s.delay):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
