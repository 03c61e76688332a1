package middleware

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/gqlonce/gqlonce/internal/stepcall"
)

// GraphQLHandler is the HTTP side of [GraphQL]. Place it outside the application's dataloaders and transactions.
//
// It settles an answer only if the response that is sent still holds it, so work that middleware rolled back is never
// replayed as a success. It holds back a POST's cancellation while guarded work runs, so that dataloaders and
// transactions survive a hang-up. And it adds Idempotency-Replay: true when every keyed field was replayed.
func GraphQLHandler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPost:
			e := &exchange{shield: shield{Context: r.Context()}, writer: heldWriter{ResponseWriter: w, open: true}}
			returned := false
			defer func() { e.writer.finish(returned) }()
			next.ServeHTTP(&e.writer, r.WithContext(e))
			returned = true
		case r.Header["Upgrade"] != nil:
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), exchangeKey{}, &exchange{})))
		default: // A GET carries no mutation.
			next.ServeHTTP(w, r)
		}
	})
}

// exchange is the context of a request that passed through [GraphQLHandler]. A WebSocket's is empty.
type exchange struct {
	shield
	writer heldWriter
}

type exchangeKey struct{}

func (e *exchange) Value(key any) any {
	if key == (exchangeKey{}) {
		return e
	}
	value := e.shield.Value(key)
	// middleware.HTTP around this handler sees no key in a GraphQL document, so it makes a call without one. A dataloader
	// that found that call would get random downstream keys, so it is hidden.
	if key == (stepcall.Key{}) && value != nil && !value.(stepcall.Call).Keyed() {
		return nil
	}
	return value
}

func (e *exchange) markReplay() {
	w := &e.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	// An event stream's headers have already been sent.
	if w.open && !strings.HasPrefix(w.Header().Get("Content-Type"), "text/event-stream") {
		w.Header().Set(replayHeader, "true")
	}
}

// watch has the rest of the response held until op's answers are settled. It reports false if there is no response to see.
func (e *exchange) watch(op *operation) bool {
	w := &e.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.open {
		w.operations = append(w.operations, op)
	}
	return w.open
}

// heldWriter passes a response through until an operation has answers to settle, and from then on keeps it.
type heldWriter struct {
	http.ResponseWriter

	mu         sync.Mutex // guards the fields below, since an event stream pings from another goroutine
	open       bool
	operations []*operation
	status     int
	body       []byte
}

func (w *heldWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *heldWriter) WriteHeader(status int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *heldWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.operations == nil {
		return w.ResponseWriter.Write(p)
	}
	w.body = append(w.body, p...)
	return len(p), nil
}

func (w *heldWriter) Flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.operations == nil {
		_ = http.NewResponseController(w.ResponseWriter).Flush()
	}
}

// finish settles the answers by what the response says, and then sends it.
func (w *heldWriter) finish(returned bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open = false
	// A transaction around the whole handler can report a failed commit only by a panic or by the status.
	succeeded := returned && w.status < http.StatusInternalServerError
	for _, op := range w.operations {
		if succeeded && op.sentWhole(w.body) {
			op.trust()
		} else if sent, legible := w.responses(); legible || !succeeded {
			// On a stream, entgql panics when it is asked for a second response. gqlgen reports that after the first.
			op.confirm(sent, succeeded || returned && op.streamed && len(sent) > 1)
		} else {
			op.trust()
		}
	}
	if returned && len(w.body) > 0 {
		_, _ = w.ResponseWriter.Write(w.body)
	}
}

// responses returns the GraphQL responses in the body. A successful one in an encoding that is not known is illegible.
func (w *heldWriter) responses() (sent []sentResponse, legible bool) {
	body := w.body
	if plain, err := decoder(contentCoding(w.Header()), body); plain != nil && err == nil && !utf8.Valid(body) {
		defer plain.Close()
		if text, err := io.ReadAll(plain); err == nil {
			body = text
		}
	}
	if !utf8.Valid(body) && !bytes.Contains(body, []byte(`"data"`)) && w.status < http.StatusMultipleChoices {
		return nil, false
	}
	// Streams and batches put frames around the objects.
	for start := bytes.IndexByte(body, '{'); start >= 0; start = bytes.IndexByte(body, '{') {
		var r sentResponse
		objects := json.NewDecoder(bytes.NewReader(body[start:]))
		objects.UseNumber()
		_ = objects.Decode(&r) // A member of another type is skipped, and the others are still read.
		if body = body[start+max(int(objects.InputOffset()), 1):]; r.Data != nil || r.Errors != nil {
			sent = append(sent, r)
		}
	}
	return sent, true
}
