package middleware

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"

	"github.com/gqlonce/gqlonce/internal/adapter"
)

// sniffBytes is as much of a body as net/http looks at to guess its type. Writing that little never blocks.
const sniffBytes = 512

// recorder keeps a copy of a response. It sends the body when the handler flushes or returns, so that a client which
// reads slowly or has gone cannot keep the handler from finishing, and the retry gets the whole of it.
type recorder struct {
	w       http.ResponseWriter
	attempt adapter.Attempt
	outer   http.Header // what middleware outside had set
	limit   int

	status   int
	answer   []byte // It stops growing just past the limit, which tells the guard not to keep it.
	sent     int    // how much of answer needs no more sending
	written  int64
	declared int64 // the Content-Length, or -1
	late     bool  // the response began after the time-out
	broken   bool  // the body's source failed, or the handler was told that its client had gone
	hijacked bool
}

func newRecorder(attempt adapter.Attempt, w http.ResponseWriter, limit int) *recorder {
	rec := &recorder{w: w, attempt: attempt, limit: limit, declared: -1}
	if len(w.Header()) > 0 {
		rec.outer = w.Header().Clone()
	}
	return rec
}

var _ interface {
	http.ResponseWriter
	http.Flusher
	http.Hijacker
	io.ReaderFrom
} = (*recorder)(nil)

func (rec *recorder) Header() http.Header { return rec.w.Header() }

// Unwrap lets an [http.ResponseController] set deadlines.
func (rec *recorder) Unwrap() http.ResponseWriter { return rec.w }

// CloseNotify is for routers that still ask for it. The handler is never told that its client has gone.
func (*recorder) CloseNotify() <-chan bool { return nil }

// silenced reports whether a step stopped the attempt before its response began. The refusal then takes its place.
func (rec *recorder) silenced() bool { return rec.status == 0 && rec.attempt.Refusal() != nil }

// finish reports whether the handler, which has returned, is known to have written all of its response.
func (rec *recorder) finish() bool {
	if rec.status == 0 && !rec.broken && rec.attempt.Context().Err() == nil {
		rec.start(http.StatusOK)
	}
	switch {
	case rec.broken || rec.hijacked:
		return false
	case rec.declared >= 0:
		return rec.written >= rec.declared
	}
	// A handler that the time-out finds silent, or part-way through, may simply have given up.
	return rec.attempt.Context().Err() == nil || rec.late
}

// start records the status and headers once, before middleware outside can change them.
func (rec *recorder) start(status int) {
	if rec.status != 0 {
		return
	}
	// A handler whose source failed before the first byte can still give a whole response of its own.
	rec.status, rec.late, rec.broken = status, rec.attempt.Context().Err() != nil, false
	rec.answer = appendHead(make([]byte, 0, 640), status, rec.outer, rec.w.Header())
	rec.sent = len(rec.answer)
	if lengths := rec.w.Header()["Content-Length"]; !rec.hasBody() {
		rec.declared = 0
	} else if len(lengths) > 0 {
		if n, err := strconv.ParseInt(lengths[0], 10, 64); err == nil {
			rec.declared = n
		}
	}
}

func (rec *recorder) hasBody() bool {
	return rec.status != http.StatusNoContent && rec.status != http.StatusNotModified
}

func (rec *recorder) WriteHeader(status int) {
	if rec.silenced() {
		return
	}
	if status >= http.StatusOK {
		rec.start(status)
	}
	rec.w.WriteHeader(status)
}

func (rec *recorder) Write(p []byte) (int, error) {
	if rec.silenced() {
		return len(p), nil
	}
	if rec.start(http.StatusOK); !rec.hasBody() || len(p) == 0 {
		return rec.w.Write(p)
	}
	kept := min(len(p), max(rec.limit+1-len(rec.answer), 0))
	rec.answer = append(rec.answer, p[:kept]...)
	first := rec.written == 0
	rec.written += int64(len(p))
	if kept < len(p) {
		rec.send()
		_, err := rec.w.Write(p[kept:])
		return len(p), rec.hide(err)
	}
	if first { // This fixes the headers at the moment that the handler expects.
		n := min(kept, sniffBytes)
		_, _ = rec.w.Write(p[:n])
		rec.sent += n
	}
	return len(p), nil
}

// ReadFrom sees a source break off, which a handler that calls io.Copy rarely reports.
func (rec *recorder) ReadFrom(source io.Reader) (int64, error) {
	n, err := io.Copy(struct{ io.Writer }{rec}, source)
	rec.broken = rec.broken || err != nil
	return n, err
}

// send writes what has been kept back. A connection's error lasts, so a later write or flush reports it.
func (rec *recorder) send() {
	if unsent := rec.answer[rec.sent:]; len(unsent) > 0 {
		rec.sent = len(rec.answer)
		_, _ = rec.w.Write(unsent)
	}
}

func (rec *recorder) Flush() { _ = rec.FlushError() }

func (rec *recorder) FlushError() error {
	if rec.silenced() {
		return nil
	}
	rec.start(http.StatusOK)
	rec.send()
	err := http.NewResponseController(rec.w).Flush()
	if errors.Is(err, http.ErrNotSupported) {
		return err
	}
	return rec.hide(err)
}

// hide drops a connection's error until the work's time is up. A handler that is told of it will stop early.
func (rec *recorder) hide(err error) error {
	if err == nil || rec.attempt.Context().Err() == nil {
		return nil
	}
	rec.broken = true
	return err
}

func (rec *recorder) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	rec.send()
	conn, buffers, err := http.NewResponseController(rec.w).Hijack()
	rec.hijacked = rec.hijacked || err == nil
	return conn, buffers, err
}
