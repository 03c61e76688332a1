// Package inbound turns webhooks, which senders deliver at least once, into one queued event each.
//
// A [Gateway] verifies a delivery's signature, identifies each event in it, publishes those that are new, records
// that it did, and only then answers 200. A duplicate gets the same answer and is not published.
package inbound

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"github.com/rs/zerolog/log"
)

// Gateway is the handler to which senders deliver. One serves any number of sources.
type Gateway struct {
	config  Config
	twins   twinReports
	overdue atomic.Int64 // calls to Publish that have outlived their deadline
}

var _ http.Handler = (*Gateway)(nil)

// New returns a gateway, or an error that names each wrong setting.
func New(config Config) (*Gateway, error) {
	config.Timeout = cmp.Or(config.Timeout, 4*time.Second)
	config.MaxBodyBytes = cmp.Or(config.MaxBodyBytes, 5<<20)
	if config.Logger == nil {
		config.Logger = new(log.Level(zerolog.WarnLevel))
	}
	if err := config.validate(); err != nil {
		return nil, fmt.Errorf("inbound.Config: %w", err)
	}
	return &Gateway{config: config, twins: twinReports{hook: config.OnTwins, logger: config.Logger}}, nil
}

// ServeHTTP answers 200 only once each of the delivery's events is with the publisher.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store") // Some senders deliver by GET.
	if source, status, err := g.receive(w, r); err != nil {
		g.refuse(w, r, source, status, err)
	}
}

// receive takes one delivery and answers it. With an error it returns the status to refuse it with.
func (g *Gateway) receive(w http.ResponseWriter, r *http.Request) (source Source, status int, err error) {
	body, err := readBody(w, r, g.config.MaxBodyBytes)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return source, http.StatusRequestEntityTooLarge, fmt.Errorf("the body is over the limit of %d bytes", g.config.MaxBodyBytes)
	} else if err != nil {
		return source, http.StatusServiceUnavailable, fmt.Errorf("reading the body: %w", err)
	}

	ctx, cancel := context.WithTimeout(r.Context(), g.config.Timeout)
	defer cancel()
	r = r.WithContext(ctx)
	if source, err = g.config.Source(r); err == nil {
		err = source.validate()
	}
	switch {
	case errors.Is(err, ErrUnknownSource):
		return source, http.StatusNotFound, ErrUnknownSource
	case err != nil:
		return source, http.StatusServiceUnavailable, fmt.Errorf("finding the source: %w", err)
	}

	sender := source.Sender
	if methods := sender.methods(); !slices.Contains(methods, r.Method) {
		w.Header().Set("Allow", strings.Join(methods, ", "))
		return source, http.StatusMethodNotAllowed, errors.New("this source takes " + strings.Join(methods, " or "))
	}
	if r.Method == http.MethodGet && sender.handshake != nil {
		reply, err := sender.handshake(r.URL.Query())
		if err == nil {
			write(w, "text/plain", reply)
		}
		return source, http.StatusForbidden, err
	}

	messages, err := sender.open(r, body)
	switch {
	case errors.Is(err, errBatchTooLarge):
		return source, http.StatusRequestEntityTooLarge, err
	case errors.Is(err, errPanicked):
		return source, http.StatusServiceUnavailable, err
	case err != nil:
		return source, http.StatusUnauthorized, err
	}
	if err = g.admit(ctx, source, messages, body); err == nil && sender.xmlReply != "" {
		write(w, "text/xml", sender.xmlReply)
	}
	return source, http.StatusServiceUnavailable, err
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, &http.MaxBytesError{Limit: limit}
	}
	return io.ReadAll(http.MaxBytesReader(w, cmp.Or(r.Body, io.ReadCloser(http.NoBody)), limit))
}

func write(w http.ResponseWriter, mediaType, reply string) {
	w.Header().Set("Content-Type", mediaType+"; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, _ = io.WriteString(w, reply)
}

func (g *Gateway) refuse(w http.ResponseWriter, r *http.Request, source Source, status int, cause error) {
	level, text := zerolog.WarnLevel, cause.Error()
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
		if errors.Is(cause, errAwaitingParts) {
			level = zerolog.InfoLevel
		} else {
			text = "the event cannot be accepted now; deliver it again" // The cause is for the operator only.
		}
	}
	g.config.Logger.WithLevel(level).Ctx(r.Context()).Str("source", source.Name).Int("status", status).Err(cause).
		Msg("inbound delivery refused")
	http.Error(w, text, status)
}
