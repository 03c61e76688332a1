package client

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/gqlonce/gqlonce/internal/dated"
)

const (
	keyHeader = "Idempotency-Key"
	// olderKeyHeader counts only where keyHeader is absent, as it does at the server.
	olderKeyHeader = "X-Idempotency-Key"
)

type contextKey struct{}

// WithKey marks the request made with the returned context as one intended write, whose Idempotency-Key is key.
// Making the call again with the same key, in this process or another, is the same write.
//
// A key is 1 to 255 characters, not blank, with no control characters. [NewKey] makes a good one.
func WithKey(ctx context.Context, key string) context.Context {
	return context.WithValue(ctx, contextKey{}, key)
}

// NewKey returns a random key that says when it was made, so make it just before its first send. A server that may
// have forgotten such a key refuses it, where it would take any other for a new one. So does one whose store is under
// five minutes old: see [UnknownOutcomeError.Replacement].
func NewKey() string { return dated.New(time.Now()) }

// givenKey returns the key that the caller put in the request's context or header, or "".
func givenKey(r *http.Request) (string, error) {
	var keys []string
	if key, ok := r.Context().Value(contextKey{}).(string); ok {
		keys = append(keys, key)
	}
	lines := r.Header.Values(keyHeader)
	if len(lines) == 0 {
		lines = r.Header.Values(olderKeyHeader)
	}
	for _, line := range lines {
		keys = append(keys, unquote(line))
	}
	if keys == nil {
		return "", nil
	}
	for _, key := range keys {
		if key != keys[0] {
			return "", errors.New("client: the request has two different idempotency keys")
		}
		if strings.TrimSpace(key) == "" || utf8.RuneCountInString(key) > 255 || strings.ContainsFunc(key, unicode.IsControl) {
			return "", errors.New("client: an idempotency key must be 1 to 255 characters, not blank, with no control characters")
		}
	}
	return keys[0], nil
}

var (
	escape   = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	unescape = strings.NewReplacer(`\\`, `\`, `\"`, `"`)
)

// quote leaves the key bare, as most servers expect it, unless the header's syntax would change it.
func quote(key string) string {
	if !strings.ContainsAny(key, `,"`) && strings.TrimSpace(key) == key {
		return key
	}
	return `"` + escape.Replace(key) + `"`
}

func unquote(line string) string {
	line = strings.Trim(line, " \t")
	if len(line) < 2 || line[0] != '"' || line[len(line)-1] != '"' {
		return line
	}
	return unescape.Replace(line[1 : len(line)-1])
}
