package server

import (
	"errors"
	"net/http"

	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

// restKinds gives the type and name that Bird's error shape has beside a code.
var restKinds = map[int]struct{ kind, name string }{
	http.StatusBadRequest:            {"bad_request_error", "InvalidRequest"},
	http.StatusUnauthorized:          {"auth_error", "Unauthenticated"},
	http.StatusForbidden:             {"auth_error", "Forbidden"},
	http.StatusNotFound:              {"not_found_error", "NotFound"},
	http.StatusMethodNotAllowed:      {"bad_request_error", "MethodNotAllowed"},
	http.StatusConflict:              {"conflict_error", "OutcomeUnknown"},
	http.StatusRequestEntityTooLarge: {"bad_request_error", "RequestTooLarge"},
	http.StatusUnprocessableEntity:   {"validation_error", "ValidationFailed"},
	http.StatusInternalServerError:   {"internal_error", "InternalError"},
	http.StatusBadGateway:            {"internal_error", "Unconfirmed"},
	http.StatusServiceUnavailable:    {"service_unavailable_error", "Unavailable"},
}

// restStatuses is the status of each error that the shop's REST operations return.
var restStatuses = map[shop.Code]int{
	shop.Forbidden:         http.StatusForbidden,
	shop.InvalidInput:      http.StatusUnprocessableEntity,
	shop.SMSOutcomeUnknown: http.StatusConflict,
	shop.SMSUnconfirmed:    http.StatusBadGateway,
}

// writeRESTError is the errorWriter of /v1, in the shape that middleware.HTTP uses.
func writeRESTError(w http.ResponseWriter, r *http.Request, status int, err error) {
	shown := present(r.Context(), err)
	// Without a key, repeating a write that failed part-way could do it twice.
	safe := r.Method == http.MethodGet || r.Header.Get("Idempotency-Key") != "" || status == http.StatusServiceUnavailable
	writeJSON(w, status, map[string]any{"error": map[string]any{
		"type": restKinds[status].kind, "code": shown.Extensions["code"], "name": restKinds[status].name,
		"message": shown.Message, "retryable": status >= http.StatusInternalServerError && safe,
	}})
}

func writeShopError(w http.ResponseWriter, r *http.Request, err error) {
	status := http.StatusInternalServerError
	if e, ok := errors.AsType[*shop.Error](err); ok && restStatuses[e.Code] != 0 {
		status = restStatuses[e.Code]
	}
	writeRESTError(w, r, status, err)
}
