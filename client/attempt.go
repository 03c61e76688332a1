package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/gqlonce/gqlonce/client/internal/wire"
)

// attempt is what came of sending a call once: a response or an error.
type attempt struct {
	response *http.Response
	held     []byte // the part of the response's body that has been read ahead
	err      error
	reading  wire.Reading // for an error: Unsettled if it may have been sent, else Busy or Barred
	// resent means that the base transport sent it more than once by itself.
	resent bool
}

func (t *Transport) attempt(c *call, n int) attempt {
	ctx, cancel := context.WithCancelCause(c.request.Context())
	if c.repeats {
		limit := t.config.AttemptTimeout
		defer time.AfterFunc(limit, func() { cancel(fmt.Errorf("no reply within %s: %w", limit, context.DeadlineExceeded)) }).Stop()
	}
	var sought, connected atomic.Int32
	request, err := c.copyFor(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { sought.Add(1) },
		GotConn: func(httptrace.GotConnInfo) { connected.Add(1) },
	}), n)
	if err != nil {
		cancel(nil)
		return attempt{err: err, reading: wire.Barred}
	}

	response, err := t.config.Base.RoundTrip(request)
	if err != nil {
		defer cancel(nil)
		// Another kind of transport may send without a trace.
		_, traces := t.config.Base.(*http.Transport)
		switch {
		case connected.Load() > 0 || sought.Load() == 0 && !traces:
			return attempt{err: err, reading: wire.Unsettled}
		case sought.Load() == 0 || isLasting(err):
			return attempt{err: err, reading: wire.Barred}
		}
		return attempt{err: err, reading: wire.Busy}
	}

	var held []byte
	if c.writes.Count() > 0 {
		if held, err = readAhead(response); err != nil {
			response.Body.Close()
			cancel(nil)
			return attempt{err: fmt.Errorf("the reply broke off: %w", err), reading: wire.Unsettled}
		}
	}
	response.Request = request // A redirect finds its key here.
	response.Body = &body{
		Reader: io.MultiReader(bytes.NewReader(held), response.Body),
		source: response.Body, cancel: cancel, call: c, attempts: n,
	}
	return attempt{
		response: response, held: held, resent: connected.Load() > 1,
		reading: wire.Judge(response.StatusCode, response.Header, held),
	}
}

// isLasting reports whether a failure to connect is a matter of configuration, which waiting will not cure.
func isLasting(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	dns, ok := errors.AsType[*net.DNSError](err)
	return untrusted || ok && dns.IsNotFound
}

// readAhead reads a body whose length is known and small, or the first value of a JSON one. That is enough to find
// an error code, and to retry a reply that breaks off, without stalling a stream.
func readAhead(response *http.Response) ([]byte, error) {
	if response.ContentLength >= 0 && response.ContentLength <= wire.MaxReply {
		return io.ReadAll(io.LimitReader(response.Body, wire.MaxReply))
	}
	if response.ContentLength > 0 || !wire.IsJSON(response.Header.Get("Content-Type")) {
		return nil, nil
	}
	var held bytes.Buffer
	err := json.NewDecoder(io.TeeReader(io.LimitReader(response.Body, wire.MaxReply), &held)).Decode(new(json.RawMessage))
	if _, malformed := errors.AsType[*json.SyntaxError](err); malformed || errors.Is(err, io.EOF) || held.Len() == wire.MaxReply {
		err = nil
	}
	return held.Bytes(), err
}

// body is a response's body, with what was read ahead put back.
type body struct {
	io.Reader
	source   io.Closer
	cancel   context.CancelCauseFunc
	call     *call
	attempts int
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) && b.call.writes.Count() > 0 {
		err = &UnknownOutcomeError{Key: b.call.key, Attempts: b.attempts, Err: err}
	}
	return n, err
}

func (b *body) Close() error {
	defer b.cancel(nil)
	return b.source.Close()
}
