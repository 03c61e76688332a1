package middleware

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/adapter"
)

// read turns r into the guard's request, and returns the body that it has consumed.
func (h *guardedHandler) read(w http.ResponseWriter, r *http.Request) (adapter.Request, []byte, *guard.Error) {
	request := adapter.Request{Operation: h.operationOf(r), Retention: h.retention, Rerun: h.rerun, Wait: h.wait}
	lines := keyLines(r.Header)
	if lines == nil {
		return request, nil, &guard.Error{Code: guard.CodeKeyRequired,
			Message: "This request needs an Idempotency-Key header: a unique value, such as a UUID, that is the same for each retry."}
	}
	var refused *guard.Error
	if request.Key, refused = headerKey(lines); refused != nil {
		return request, nil, refused
	}
	body, refused := h.readBody(w, r)
	if refused != nil {
		return request, nil, refused
	}
	content := body
	if len(body) == 0 && (r.ContentLength > 0 || len(r.PostForm) > 0 || r.MultipartForm != nil) {
		// Middleware outside has read the body. Without it, different requests would look alike.
		if len(r.PostForm) == 0 || r.MultipartForm != nil {
			return request, nil, &guard.Error{Code: codeBodyConsumed,
				Message: "The server read the request's body before checking its idempotency key. Nothing ran."}
		}
		content = []byte(r.PostForm.Encode())
	}
	h.fingerprint(&request, r, content)
	return request, body, nil
}

func (h *guardedHandler) operationOf(r *http.Request) string {
	switch {
	case h.operation != "":
		return h.operation
	case r.Pattern != "":
		return r.Pattern
	case r.Method == http.MethodPost, r.Method == http.MethodPut, r.Method == http.MethodPatch, r.Method == http.MethodDelete:
		return r.Method
	default:
		return "HTTP" // A caller can make up any method.
	}
}

func (h *guardedHandler) readBody(w http.ResponseWriter, r *http.Request) ([]byte, *guard.Error) {
	if r.Body == nil {
		return nil, nil
	}
	var err error = &http.MaxBytesError{Limit: h.maxBody}
	if r.ContentLength <= h.maxBody {
		var body []byte
		if body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, h.maxBody)); err == nil {
			return body, nil
		}
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, &guard.Error{Code: codeTooLarge, Message: fmt.Sprintf("The request's body is larger than %d bytes.", tooLarge.Limit)}
	}
	return nil, &guard.Error{Code: codeBodyIncomplete, Message: "The request's body did not arrive whole, so this attempt did not run. Retry with the same key."}
}

// forward returns the handler's request. It must not be one that net/http would re-send by itself from a reverse
// proxy, as it does on a broken connection if the request has the key header and an empty or rewindable body.
func forward(ctx context.Context, r *http.Request, body []byte) *http.Request {
	r = r.WithContext(ctx)
	if r.GetBody = nil; len(body) > 0 {
		reader := &bodyReader{}
		reader.Reset(body)
		r.Body = reader
		return r
	}
	// net/http looks only for the canonical spelling, and an upstream reads either.
	r.Header = r.Header.Clone()
	for _, name := range [...]string{keyHeader, olderKeyHeader} {
		if values, ok := r.Header[name]; ok {
			delete(r.Header, name)
			r.Header[strings.ToLower(name)] = values
		}
	}
	return r
}

type bodyReader struct{ bytes.Reader }

var _ io.ReadCloser = (*bodyReader)(nil)

func (*bodyReader) Close() error { return nil }
