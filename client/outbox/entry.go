package outbox

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/gqlonce/gqlonce/client/internal/wire"
)

// Request is a write as it is stored. It has no headers, so that it holds no credentials; see [Config.Transport].
type Request struct {
	// Method is POST, the default, or PUT, PATCH or DELETE.
	Method string
	// Path starts with a slash, and may have a query.
	Path string
	// ContentType is application/json by default.
	ContentType string
	// Body is at most 10 MiB.
	Body []byte
}

// Response is the server's answer, or what [Config.Reconcile] gave in its place.
type Response struct {
	Status   int
	Location string
	Body     []byte
	// Truncated means that Body is the first 4 MiB of a longer one.
	Truncated bool
}

// State says how far an entry has come.
type State string

const (
	// Pending is yet to be sent, or to be answered.
	Pending State = "pending"
	// Committed has run, and is never sent again.
	Committed State = "committed"
	// Failed was answered with an error status or with GraphQL errors. Only [Outbox.Retry] sends it again.
	Failed State = "failed"
)

// Entry is one intended write.
type Entry struct {
	BusinessKey    string
	IdempotencyKey string
	State          State
	Request        Request
	// Response is empty while the entry is pending.
	Response Response
	// CreatedAt is by the database's clock. Nothing was sent before it.
	CreatedAt time.Time
}

// row is an entry with its bookkeeping. Times are in milliseconds, by the database's clock.
type row struct {
	Entry
	claims    int64
	sentAt    int64 // of the first send that may have run; zero if there is none
	retention int64 // the server's at that time
	now       int64

	format, createdAt int64
	location          []byte
}

func (r *row) columns() []any {
	return []any{
		&r.BusinessKey, &r.format, &r.State, &r.IdempotencyKey,
		&r.Request.Method, &r.Request.Path, &r.Request.ContentType, &r.Request.Body,
		&r.createdAt, &r.claims, &r.sentAt, &r.retention,
		&r.Response.Status, &r.location, &r.Response.Body, &r.Response.Truncated, &r.now,
	}
}

// only returns the row that a statement found.
func only(rows []row, err error) (row, error) {
	switch {
	case err != nil:
		return row{}, fmt.Errorf("outbox: read gqlonce_outbox: %w", err)
	case len(rows) == 0:
		return row{}, ErrNotFound
	case rows[0].format != 1:
		return row{}, fmt.Errorf("outbox: the entry has format %d, which needs a later release", rows[0].format)
	}
	r := rows[0]
	r.CreatedAt, r.Response.Location = time.UnixMilli(r.createdAt), string(r.location)
	return r, nil
}

func (r Request) withDefaults() Request {
	r.Method = cmp.Or(r.Method, http.MethodPost)
	r.ContentType = cmp.Or(r.ContentType, "application/json")
	return r
}

func (r Request) equal(other Request) bool {
	return r.Method == other.Method && r.Path == other.Path && r.ContentType == other.ContentType && bytes.Equal(r.Body, other.Body)
}

// validate refuses what could never be sent, while the caller can still do something about it.
func (r Request) validate(keyed bool) error {
	_, err := url.ParseRequestURI(r.Path)
	switch {
	case !slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}, r.Method):
		return fmt.Errorf("outbox: Method must be POST, PUT, PATCH or DELETE, not %q", r.Method)
	case err != nil || !strings.HasPrefix(r.Path, "/") || !isText(r.Path) || strings.ContainsAny(r.Path, " #"):
		return errors.New("outbox: Path must start with a slash, and be escaped as in a URL")
	case !isName(r.ContentType):
		return errors.New("outbox: ContentType " + nameRule)
	case len(r.Body) > wire.MaxRequest:
		return fmt.Errorf("outbox: Body must be at most %d MiB", wire.MaxRequest>>20)
	case keyed && wire.ReadWrites(r.ContentType, r.Body).Keyless > 1:
		return errors.New("outbox: one key cannot serve several GraphQL mutations; enqueue each by itself")
	}
	return nil
}

const nameRule = "must be 1 to 255 characters, not blank, with no control characters"

func isName(s string) bool {
	return isText(s) && strings.TrimSpace(s) != "" && utf8.RuneCountInString(s) <= 255
}

func isText(s string) bool { return utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl) }
