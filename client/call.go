package client

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/gqlonce/gqlonce/client/internal/wire"
)

// call is a request, with all that is decided before its first attempt.
type call struct {
	request *http.Request // a copy of the caller's
	writes  wire.Writes
	key     string // for errors
	ownsKey bool   // the transport made the only key, and so may replace it
	repeats bool   // whether it is safe to send again
}

// newCall leaves the closing of the body to the first attempt, or to its caller if it fails.
func newCall(original *http.Request, autoKey bool) (*call, error) {
	r := original.Clone(original.Context())
	c := &call{request: r}
	if r.Header == nil {
		r.Header = http.Header{}
	}
	if isSafe(r.Method) {
		c.repeats = c.rewinds()
		return c, nil
	}
	key, err := givenKey(r)
	if err != nil {
		return nil, err
	}
	first := origin(original)
	if key == "" && first != original {
		key = unquote(first.Header.Get(keyHeader))
	}
	if err := c.readWrites(key != "" || autoKey); err != nil {
		return nil, err
	}
	if key == "" && autoKey && c.writes.Keyless == 1 {
		key, c.ownsKey = NewKey(), c.writes.Count() == 1
	}
	if key != "" && r.Header.Get(keyHeader) == "" {
		r.Header.Set(keyHeader, quote(key))
	}
	c.key = cmp.Or(key, cmp.Or(c.writes.Keys...))

	keyed := c.writes.Keyless == 0 || c.writes.Keyless == 1 && key != ""
	// The caller's word that keys are honoured does not extend to a host that a redirect names.
	c.repeats = keyed && c.rewinds() && first.URL.Host == r.URL.Host
	if c.writes.Count() > 0 {
		// The reply must be legible. Left to itself, net/http asks for gzip and decodes it.
		r.Header.Del("Accept-Encoding")
	}
	return c, nil
}

func isSafe(method string) bool {
	switch method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return true
	}
	return false
}

// origin returns the request, as it was sent, whose redirects led to r.
func origin(r *http.Request) *http.Request {
	for r.Response != nil && r.Response.Request != nil {
		r = r.Response.Request
	}
	return r
}

func (c *call) rewinds() bool {
	return c.request.Body == nil || c.request.Body == http.NoBody || c.request.GetBody != nil
}

// readWrites takes the body into memory if it may be GraphQL, or if a retry could not get it otherwise.
// Any other body may be a stream, and is left alone.
func (c *call) readWrites(keyed bool) error {
	r, contentType := c.request, c.request.Header.Get("Content-Type")
	small := r.Body != nil && r.ContentLength > 0 && r.ContentLength <= wire.MaxRequest
	var body []byte
	if small && wire.IsJSON(contentType) || keyed && !c.rewinds() {
		var err error
		if body, err = readBody(r); err != nil {
			return err
		}
		r.Body.Close()
		r.ContentLength = int64(len(body))
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		r.Body, _ = r.GetBody()
	}
	c.writes = wire.ReadWrites(contentType, body)
	return nil
}

func readBody(r *http.Request) ([]byte, error) {
	source := r.Body
	defer context.AfterFunc(r.Context(), func() { source.Close() })() // A pipe would block for ever.
	body, err := io.ReadAll(io.LimitReader(source, wire.MaxRequest+1))
	switch err = cmp.Or(r.Context().Err(), err); {
	case err != nil:
		return nil, fmt.Errorf("client: read the request's body: %w", err)
	case len(body) > wire.MaxRequest:
		return nil, fmt.Errorf("client: a keyed request over %d MiB needs GetBody, so that it can be sent again", wire.MaxRequest>>20)
	case r.ContentLength > 0 && r.ContentLength != int64(len(body)):
		return nil, fmt.Errorf("client: ContentLength is %d, but the body has %d bytes", r.ContentLength, len(body))
	}
	return body, nil
}

// copyFor returns the request for attempt number n, which counts from 1.
func (c *call) copyFor(ctx context.Context, n int) (*http.Request, error) {
	r := c.request.Clone(ctx)
	if n > 1 && r.GetBody != nil {
		var err error
		if r.Body, err = r.GetBody(); err != nil {
			return nil, fmt.Errorf("client: get the request's body again: %w", err)
		}
	}
	if r.Header.Get(keyHeader) != "" {
		// Given both, net/http would send again by itself, even a document that the key covers only in part.
		r.GetBody = nil
	}
	return r, nil
}
