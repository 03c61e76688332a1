// Package scalar reads and writes the storefront's custom scalars.
package scalar

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/validator/core"

	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

// MarshalDecimal writes a string, which no client will round.
func MarshalDecimal(amount shop.Amount) graphql.Marshaler {
	return graphql.MarshalString(amount.String())
}

// UnmarshalDecimal reads a string or a number.
func UnmarshalDecimal(value any) (shop.Amount, error) {
	switch value.(type) {
	case string, json.Number, int64, float64:
		return shop.ParseAmount(fmt.Sprint(value))
	default:
		return shop.Amount{}, errors.New("the amount must be a string or a number")
	}
}

// ExactDecimals is a validation rule. gqlgen reads a number that is written in the document as an int64 or a float64,
// so the rule refuses a Decimal that would overflow or be rounded on its way to UnmarshalDecimal.
func ExactDecimals(observers *core.Events, addError core.AddErrFunc) {
	observers.OnValue(func(_ *core.Walker, value *ast.Value) {
		if value.Definition == nil || value.Definition.Name != "Decimal" ||
			(value.Kind != ast.IntValue && value.Kind != ast.FloatValue) {
			return
		}
		amount, err := shop.ParseAmount(value.Raw)
		if err == nil {
			if rounded, _ := UnmarshalDecimal(amount.InexactFloat64()); !rounded.Equal(amount.Decimal) {
				err = errors.New("the amount has too many decimal places")
			}
		}
		if err != nil {
			addError(core.Message("%s", err), core.At(value.Position))
		}
	})
}

// MarshalCode writes a currency code or an enum value.
func MarshalCode(code string) graphql.Marshaler {
	return graphql.MarshalString(code)
}

// UnmarshalCode reads a currency code or an enum value in any letter case.
func UnmarshalCode(value any) (string, error) {
	code, ok := value.(string)
	if !ok {
		return "", errors.New("the code must be a string")
	}
	return strings.ToUpper(strings.TrimSpace(code)), nil
}
