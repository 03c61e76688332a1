package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"

	"github.com/99designs/gqlgen/graphql"
	"github.com/rs/zerolog"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/marked"
	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

// present shows the client the errors that were written for it. Any other is logged and masked.
func present(ctx context.Context, err error) *gqlerror.Error {
	original := graphql.DefaultErrorPresenter(ctx, err)
	shopErr, fromShop := errors.AsType[*shop.Error](err)
	guardErr, fromGuard := errors.AsType[*guard.Error](err)
	var shown *gqlerror.Error
	switch {
	case fromShop:
		shown = coded(string(shopErr.Code), shopErr.Message)
		if shopErr.OrderID != "" {
			shown.Extensions["orderId"] = shopErr.OrderID
		}
		if shopErr.Cause != nil {
			shown.Extensions["retryable"] = repeatable(ctx)
			zerolog.Ctx(ctx).Warn().Err(shopErr.Cause).Fields(shown.Extensions).Str("told", shown.Message).Msg("outcome unconfirmed")
		}
	case fromGuard:
		shown = coded(string(guardErr.Code), guardErr.Message)
		shown.Extensions["retryable"] = guardErr.Retryable()
	case original.Err == nil:
		return original // gqlgen's words about the request, or the server's.
	case inArgument(ctx, original):
		shown = coded(string(shop.InvalidInput), original.Message)
	default:
		zerolog.Ctx(ctx).Error().Err(err).Msg("request failed")
		shown = masked()
	}
	// The error is changed in place, so that a keyed field can still add its record's id.
	original.Message, original.Extensions, original.Err = shown.Message, shown.Extensions, nil
	return original
}

// repeatable reports whether sending a failed GraphQL field again would finish its work, and not start it afresh.
func repeatable(ctx context.Context) bool {
	fc := graphql.GetFieldContext(ctx)
	if fc == nil {
		return false
	}
	marks := fc.Field.Definition.Directives
	keyed := marks.ForName("idempotent")
	if keyed == nil {
		return marks.ForName("naturallyIdempotent") != nil
	}
	oc := graphql.GetOperationContext(ctx)
	// A WebSocket's headers are its connection's, and carry no operation's key.
	inHeader := oc.Headers.Get("Idempotency-Key")+oc.Headers.Get("X-Idempotency-Key") != "" && oc.Headers.Get("Upgrade") == ""
	hasKey := inHeader || fc.Field.ArgumentMap(oc.Variables)[marked.KeyArgument] != nil
	return hasKey && keyed.ArgumentMap(nil)["onFailure"] == "RERUN"
}

// inArgument reports whether a scalar could not be read: the path of such an error goes on past its field.
func inArgument(ctx context.Context, err *gqlerror.Error) bool {
	return len(err.Path) > len(graphql.GetPath(ctx))
}

// recovered masks a panic itself, since on a WebSocket its error skips the presenter.
func recovered(ctx context.Context, value any) error {
	zerolog.Ctx(ctx).Error().Str("panic", fmt.Sprint(value)).Bytes("stack", debug.Stack()).Msg("request failed")
	return masked()
}

func masked() *gqlerror.Error { return coded("INTERNAL_SERVER_ERROR", "internal error") }

func coded(code, message string) *gqlerror.Error {
	return &gqlerror.Error{Message: message, Extensions: map[string]any{"code": code}}
}

// errorWriter answers a request with an error, in the shape that its route's callers expect.
type errorWriter func(w http.ResponseWriter, r *http.Request, status int, err error)

// writeGraphQLError is the errorWriter for a request that does not reach gqlgen.
func writeGraphQLError(w http.ResponseWriter, r *http.Request, status int, err error) {
	writeJSON(w, status, map[string]gqlerror.List{"errors": {present(r.Context(), err)}})
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
