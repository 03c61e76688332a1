package middleware

import (
	"cmp"
	"encoding/json"
	"net/http"

	"github.com/gqlonce/gqlonce/guard"
)

// Refusals that only HTTP has.
const (
	codeTooLarge       guard.Code = "IDEMPOTENCY_REQUEST_TOO_LARGE"
	codeBodyIncomplete guard.Code = "IDEMPOTENCY_BODY_INCOMPLETE"
	codeBodyConsumed   guard.Code = "IDEMPOTENCY_BODY_CONSUMED"
)

// birdErrors give each refusal's status, and its type, code and name in Bird's terms. Where Bird has no code, ours is used.
var birdErrors = map[guard.Code]struct {
	status           int
	kind, code, name string
}{
	guard.CodeKeyInvalid:        {http.StatusBadRequest, "bad_request_error", "E01002", "InvalidRequest"},
	guard.CodeKeyRequired:       {http.StatusBadRequest, "bad_request_error", "E01002", "InvalidRequest"},
	guard.CodeNoCaller:          {http.StatusUnauthorized, "auth_error", "", "NoCaller"},
	guard.CodeKeyReuse:          {http.StatusConflict, "conflict_error", "E01005", "IdempotencyKeyReuse"},
	guard.CodeInProgress:        {http.StatusConflict, "conflict_error", "E01004", "RequestInProgress"},
	guard.CodeUnavailable:       {http.StatusServiceUnavailable, "service_unavailable_error", "E01033", "IdempotencyUnavailable"},
	guard.CodeOutcomeUnknown:    {http.StatusConflict, "conflict_error", "", "OutcomeUnknown"},
	guard.CodeResultUnavailable: {http.StatusConflict, "conflict_error", "", "ResultUnavailable"},
	codeTooLarge:                {http.StatusRequestEntityTooLarge, "bad_request_error", "", "RequestTooLarge"},
	codeBodyIncomplete:          {http.StatusBadRequest, "bad_request_error", "", "BodyIncomplete"},
	codeBodyConsumed:            {http.StatusInternalServerError, "internal_error", "", "BodyConsumed"},
}

// errorBody holds the members of both forms of an error.
type errorBody struct {
	Type          string           `json:"type"`
	Code          string           `json:"code"`
	Name          string           `json:"name,omitempty"`
	Message       string           `json:"message,omitempty"`
	Title         string           `json:"title,omitempty"`
	Status        int              `json:"status,omitempty"`
	Detail        string           `json:"detail,omitempty"`
	Retryable     bool             `json:"retryable"`
	RecordID      string           `json:"record_id,omitempty"`
	State         guard.State      `json:"state,omitempty"`
	Differs       guard.Difference `json:"differs,omitempty"`
	ServerTime    string           `json:"server_time,omitempty"`
	RemembersFrom string           `json:"remembers_from,omitempty"`
	KeyEnding     string           `json:"key_ending,omitempty"`
}

func (h *guardedHandler) refuse(w http.ResponseWriter, refused *guard.Error) {
	bird := birdErrors[refused.Code]
	body := errorBody{Code: string(refused.Code), RecordID: refused.RecordID, State: refused.State, Differs: refused.Differs}
	body.ServerTime, body.RemembersFrom, body.KeyEnding = instant(refused.ServerTime), instant(refused.RemembersFrom), refused.KeyEnding
	if body.Retryable = refused.Retryable() || refused.Code == codeBodyIncomplete; body.Retryable {
		w.Header().Set("Retry-After", "1")
	}
	if !h.ietf {
		body.Type, body.Code, body.Name, body.Message = bird.kind, cmp.Or(bird.code, body.Code), bird.name, refused.Message
		writeJSON(w, bird.status, "application/json", map[string]errorBody{"error": body})
		return
	}
	if body.Status = bird.status; refused.Code == guard.CodeKeyReuse {
		body.Status = http.StatusUnprocessableEntity
	}
	body.Type, body.Title, body.Detail = "about:blank", http.StatusText(body.Status), refused.Message
	writeJSON(w, body.Status, "application/problem+json", body)
}

func writeJSON[T any](w http.ResponseWriter, status int, contentType string, body T) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
