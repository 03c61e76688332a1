// Package scalar reads and writes the storefront's custom scalars.
package scalar

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/validator/core"

	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

// MarshalDecimal writes a string, which no client will round.
func MarshalDecimal(amount shop.Amount) graphql.ContextMarshaler {
	return graphql.ContextWriterFunc(func(_ context.Context, w io.Writer) error {
		graphql.MarshalString(amount.String()).MarshalGQL(w)
		return nil
	})
}

// UnmarshalDecimal reads a string or a number, with the decimal places that it was written with.
func UnmarshalDecimal(ctx context.Context, value any) (shop.Amount, error) {
	switch value.(type) {
	case string, json.Number, int64:
		return shop.ParseAmount(fmt.Sprint(value))
	case float64:
		// gqlgen makes a float64 of a number that is in the document, and so turns 15.000 into 15.
		return shop.ParseAmount(literal(ctx))
	default:
		return shop.Amount{}, errors.New("the amount must be a string or a number")
	}
}

// literal returns the document's text for the input that is being read, or "" if the document does not hold it.
func literal(ctx context.Context) string {
	field := graphql.GetFieldContext(ctx)
	value := &ast.Value{}
	for _, argument := range field.Field.Arguments {
		value.Children = append(value.Children, &ast.ChildValue{Name: argument.Name, Value: argument.Value})
	}
	for _, name := range graphql.GetPath(ctx)[len(field.Path()):] {
		value = value.Children.ForName(fmt.Sprint(name))
		if value != nil && value.Kind == ast.Variable {
			value = graphql.GetOperationContext(ctx).Operation.VariableDefinitions.ForName(value.Raw).DefaultValue
		}
		if value == nil {
			return ""
		}
	}
	return value.Raw
}

// DecimalsInRange is a validation rule. It refuses a number in the document that is no amount, before gqlgen tries to
// fit it into an int64 or a float64.
func DecimalsInRange(observers *core.Events, addError core.AddErrFunc) {
	observers.OnValue(func(_ *core.Walker, value *ast.Value) {
		if value.Definition == nil || value.Definition.Name != "Decimal" ||
			(value.Kind != ast.IntValue && value.Kind != ast.FloatValue) {
			return
		}
		if _, err := shop.ParseAmount(value.Raw); err != nil {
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
