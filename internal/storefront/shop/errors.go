package shop

import (
	"context"
	"fmt"

	"github.com/gqlonce/gqlonce/guard"
)

// Code names a kind of Error for clients.
type Code string

// The codes. After the first five, nothing has changed.
const (
	Unauthenticated     Code = "UNAUTHENTICATED"
	Forbidden           Code = "FORBIDDEN"
	InvalidInput        Code = "BAD_USER_INPUT"
	NotFound            Code = "NOT_FOUND"
	Conflict            Code = "CONFLICT"
	PaymentUnconfirmed  Code = "PAYMENT_UNCONFIRMED"
	ShipmentUnconfirmed Code = "SHIPMENT_UNCONFIRMED"
	ReceiptUnconfirmed  Code = "RECEIPT_UNCONFIRMED"
	SMSUnconfirmed      Code = "SMS_UNCONFIRMED"
	SMSOutcomeUnknown   Code = "SMS_OUTCOME_UNKNOWN"
)

// Error is a failure that the client may read.
type Error struct {
	Code    Code
	Message string
	// OrderID names the order to look at, when an outcome is unconfirmed.
	OrderID string
	// Cause is why an outcome is unconfirmed. It is for the operator alone.
	Cause error
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Cause }

// refuse turns a call down and frees its idempotency key for a corrected one.
// Use it only while the call has committed nothing and reached no outside service. The guard cannot see that for itself
// under HOLD, or once a downstream key has been taken.
func refuse(ctx context.Context, code Code, format string, args ...any) error {
	guard.NoEffect(ctx)
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}
