package shop

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"

	"github.com/bojanz/currency"
	"github.com/shopspring/decimal"
)

const (
	maxAmountLength = 40
	// maxAmountDigits before the point. With at most four after it, every valid amount survives a float64.
	maxAmountDigits = 11
)

// Amount is an exact sum of money. It prints with the decimal places that it has: 20.00, not 20.
type Amount struct{ decimal.Decimal }

// ParseAmount reads a decimal number, such as 19.99 or 2e3.
func ParseAmount(text string) (Amount, error) {
	text = strings.TrimSpace(text)
	if len(text) > maxAmountLength {
		return Amount{}, errors.New("the amount has too many digits")
	}
	d, err := decimal.NewFromString(text)
	if err != nil {
		return Amount{}, errors.New("write the amount like 1234.50: digits and a point, with no comma or currency sign")
	}
	// Arithmetic on a decimal takes time that grows with its exponent, so that is checked by itself.
	if d.Exponent() < -maxAmountLength {
		return Amount{}, errors.New("the amount has too many decimal places")
	}
	if int64(d.NumDigits())+int64(d.Exponent()) > maxAmountDigits {
		return Amount{}, errors.New("the amount must be below 100000000000")
	}
	return Amount{d}, nil
}

func (a Amount) String() string { return a.StringFixed(max(0, -a.Exponent())) }

// Format replaces the embedded one, which would drop the trailing zeros.
func (a Amount) Format(f fmt.State, _ rune) { fmt.Fprint(f, a.String()) }

// Value stores the amount as text.
func (a Amount) Value() (driver.Value, error) { return a.String(), nil }

// payable returns the amount with the currency's decimal places, and refuses one that cannot be paid in it.
func payable(ctx context.Context, field string, amount Amount, currencyCode string) (Amount, error) {
	places, known := currency.GetDigits(currencyCode)
	if !known {
		return Amount{}, refuse(ctx, InvalidInput, "currencyCode %.10q is not an ISO 4217 code, such as USD", currencyCode)
	}
	if !amount.IsPositive() {
		return Amount{}, refuse(ctx, InvalidInput, "%s must be more than zero", field)
	}
	// Zeros count too: in much of the world 15.000 is fifteen thousand.
	if -amount.Exponent() > int32(places) {
		return Amount{}, refuse(ctx, InvalidInput, "%s is %s, but %s has %d decimal places: write no more than that, and no "+
			"separator between thousands", field, amount, currencyCode, places)
	}
	return Amount{amount.Round(int32(places))}, nil
}
