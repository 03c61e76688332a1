package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/99designs/gqlgen/graphql/handler/transport"
	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// limitBody reads the body first, because gqlgen would report one that is too large with status 200.
func limitBody(fail errorWriter, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			fail(w, r, http.StatusRequestEntityTooLarge, coded("REQUEST_TOO_LARGE", "the request body is larger than 1 MiB"))
			return
		}
		if err != nil {
			fail(w, r, http.StatusBadRequest, coded("BAD_REQUEST", "the request body did not arrive whole"))
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

// decodeBody holds a GraphQL request to the rules of a REST one. gqlgen would replace bytes that are not UTF-8, and
// ignore whatever follows the first JSON value.
func decodeBody(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		read := readText // The schema takes no uploads, so a multipart form is text too.
		if (transport.POST{}).Supports(r) {
			read = readObject
		}
		body, err := read(r.Body)
		if err != nil {
			writeGraphQLError(w, r, http.StatusBadRequest, coded("BAD_REQUEST", err.Error()))
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

// readText returns a body as UTF-8 with no byte order mark.
func readText(body io.Reader) ([]byte, error) {
	text, err := io.ReadAll(transform.NewReader(body, unicode.BOMOverride(transform.Nop)))
	if err != nil || !utf8.Valid(text) {
		return nil, errors.New("the body must be UTF-8")
	}
	return text, nil
}

// readObject is readText for a body that must be one JSON object.
func readObject(body io.Reader) ([]byte, error) {
	text, err := readText(body)
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return nil, errors.New("the body must be a JSON object")
	}
	err = json.Unmarshal(text, &struct{}{})
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("the body is not valid JSON at byte %d: %w", e.Offset, e)
	}
	return text, err
}

// readMembers reads a REST request's object of strings, whatever the Content-Type says, since `curl -d` calls everything
// a form. It ignores nothing: a caller who sends scheduled_at expects it to have an effect.
func readMembers(r *http.Request, into map[string]*string) error {
	unknown := func(kind, name string) error {
		return fmt.Errorf("the %s %.64q is not known: the body takes %s, and a key goes in the Idempotency-Key header",
			kind, name, strings.Join(slices.Sorted(maps.Keys(into)), " and "))
	}
	if names := slices.Sorted(maps.Keys(r.URL.Query())); len(names) > 0 {
		return unknown("query parameter", names[0])
	}
	text, err := readObject(r.Body)
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	for member, value := range gjson.ParseBytes(text).ForEach {
		name := strings.ToLower(member.Str)
		switch {
		case into[name] == nil:
			return unknown("member", member.Str)
		case seen[name]:
			return fmt.Errorf("the body has %s twice", name)
		case json.Unmarshal([]byte(value.Raw), into[name]) != nil:
			return fmt.Errorf("%s must be a JSON string", name)
		}
		seen[name] = true
	}
	return nil
}
