package shop

import (
	"context"
	"fmt"
	"net/mail"
)

// Mailer sends email. Like an SMTP relay, it takes no keys and cannot be asked what it has sent.
// A call that fails may have sent its message.
type Mailer interface {
	Mail(ctx context.Context, to, text string) error
}

// ReceiptInput says whose receipt to send, and to which email address.
type ReceiptInput struct {
	OrderID string
	To      string
}

// SendReceipt emails the receipt of a paid order. A rerun could not learn whether it was sent, so it is not safe to rerun.
func (s *Shop) SendReceipt(ctx context.Context, in ReceiptInput) (*Order, error) {
	to, err := cleanIdentifier(ctx, "to", in.To)
	if err != nil {
		return nil, err
	}
	address, err := mail.ParseAddress(to)
	if err != nil {
		return nil, refuse(ctx, InvalidInput, "to must be one email address, such as ada@example.com")
	}
	order, err := s.existingOrder(ctx, in.OrderID)
	if err != nil {
		return nil, err
	}
	if order.Status() != OrderPaid {
		return nil, refuse(ctx, Conflict, "only a paid order has a receipt, and this one is %s", order.Status())
	}
	text := fmt.Sprintf("You paid %s %s for %s.", order.GrandTotal, order.CurrencyCode, order.ID)
	if err := s.mailer.Mail(ctx, address.Address, text); err != nil {
		return nil, &Error{
			Code: ReceiptUnconfirmed, OrderID: order.ID, Cause: err,
			Message: "the receipt is not confirmed, and may have been sent: ask the buyer before sending it with a new key",
		}
	}
	return order, nil
}
