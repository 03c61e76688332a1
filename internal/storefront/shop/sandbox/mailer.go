package sandbox

import (
	"context"

	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

// The test addresses.
const (
	// FailsAfterMailing gets its message, and the reply is lost.
	FailsAfterMailing = "lost@example.com"
	// SlowAddress gets its message at once, and the reply comes after a delay.
	SlowAddress = "slow@example.com"
)

var _ shop.Mailer = (*Sandbox)(nil)

// Mail records a new message on every call.
func (s *Sandbox) Mail(ctx context.Context, to, text string) error {
	_, err := s.ledger.ExecContext(ctx, `INSERT INTO sandbox_emails (recipient, body) VALUES ($1, $2)`, to, text)
	switch {
	case err != nil:
	case to == FailsAfterMailing:
		err = errReplyLost
	case to == SlowAddress:
		err = s.dawdle(ctx)
	}
	return err
}
