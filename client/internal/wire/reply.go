package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/gqlonce/gqlonce/internal/dated"
)

// MaxReply is the most of a response body that is held in memory.
const MaxReply = 4 << 20

// Reading is what a reply says about a write.
type Reading int

const (
	// Succeeded is a final answer: the write ran.
	Succeeded Reading = iota
	// Failed is a final answer that reports an error.
	Failed
	// Refused is final for this attempt, which ran nothing, and says nothing about earlier ones.
	Refused
	// Barred may come from in front of the guard, so it says nothing about earlier attempts. Nor will a retry help.
	Barred
	// Busy says that this attempt ran nothing, and that a later one may.
	Busy
	// Throttled is a bare 408 or 429. Usually nothing ran, but a handler may relay one after it has had an effect.
	Throttled
	// Unsettled says that the write may have begun, and that a retry may get its answer.
	Unsettled
	// Lost says that the write began, and that the server will never know how it ended.
	Lost
)

// Judge reads a reply. Without the body, it goes by the status alone.
func Judge(status int, header http.Header, body []byte) Reading {
	problems := readProblems(status, body)
	has := func(codes ...string) bool {
		return slices.ContainsFunc(problems, func(p problem) bool { return slices.Contains(codes, p.Code) })
	}
	// A replay is what every further retry would get.
	fresh := header.Get("Idempotency-Replay") != "true"
	switch {
	case fresh && has("IDEMPOTENCY_IN_PROGRESS", "E01004"):
		return Unsettled
	case has("IDEMPOTENCY_OUTCOME_UNKNOWN"):
		return Lost
	case fresh && has("IDEMPOTENCY_UNAVAILABLE", "E01033", "IDEMPOTENCY_BODY_INCOMPLETE"):
		return Busy
	case fresh && (status == http.StatusRequestTimeout || status == http.StatusTooManyRequests):
		return Throttled
	case fresh && (status >= http.StatusInternalServerError || slices.ContainsFunc(problems, func(p problem) bool { return p.Retryable })):
		return Unsettled
	case fresh && (slices.Contains(barring, status) || has("IDEMPOTENCY_NO_CALLER")):
		return Barred
	case fresh && (status == http.StatusRequestEntityTooLarge || has(refusals...)):
		return Refused
	case len(problems) == 1 && has("IDEMPOTENCY_RESULT_UNAVAILABLE"):
		// The write ran, and only its state is left to say how it ended.
		if problems[0].State == "failed" {
			return Failed
		}
		return Succeeded
	case fresh && status == http.StatusConflict && header.Get("Retry-After") != "":
		// The IETF draft gives "in progress" no code. A conflict that waiting can cure is taken to be that.
		return Unsettled
	case len(problems) == 0:
		return Succeeded
	}
	return Failed
}

// barring are the statuses that one request can get at one moment and not at another.
var barring = []int{
	http.StatusMovedPermanently, http.StatusFound, http.StatusTemporaryRedirect, http.StatusPermanentRedirect,
	http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusProxyAuthRequired,
}

// refusals are the guard's codes for a request that it will not run as it stands.
var refusals = []string{
	"IDEMPOTENCY_KEY_INVALID", "IDEMPOTENCY_KEY_REQUIRED", "IDEMPOTENCY_NOT_SUPPORTED", "E01002", "IDEMPOTENCY_KEY_REUSE", "E01005",
}

type problem struct {
	Code      string
	Retryable bool
	State     string
	// GraphQL and HTTP spell the details of a key that was refused for its date in different ways.
	ServerTime, RemembersFrom time.Time
	KeyEnding                 string
	HTTPKeyEnding             string    `json:"key_ending"`
	HTTPServerTime            time.Time `json:"server_time"`
	HTTPRemembersFrom         time.Time `json:"remembers_from"`
}

// NewKey returns a key to use in place of old, if the reply refuses that for its date.
// It returns "" unless the reply proves that no copy of the old key ran since its first send.
func NewKey(old string, status int, body []byte, sinceFirstSend time.Duration) string {
	problems := readProblems(status, body)
	if len(problems) == 0 || cmp.Or(problems[0].KeyEnding, problems[0].HTTPKeyEnding) != dated.Ending(old) {
		return ""
	}
	p := problems[0]
	return dated.Replace(cmp.Or(p.ServerTime, p.HTTPServerTime), cmp.Or(p.RemembersFrom, p.HTTPRemembersFrom), sinceFirstSend)
}

// Since is the longer of the times that the two clocks give. The monotonic one stops while a machine sleeps,
// and the wall clock can be set back.
func Since(t time.Time) time.Duration { return max(time.Since(t), time.Since(t.Round(0))) }

// readProblems returns a reply's errors, in GraphQL's form, Bird's or that of application/problem+json.
// An error status gives at least one.
func readProblems(status int, body []byte) (problems []problem) {
	var reply struct {
		problem
		Error  problem
		Errors []struct {
			Path       [1]string
			Extensions problem
		}
		Extensions struct {
			Idempotency map[string]struct{ Replayed bool }
		}
	}
	// A member of another type is skipped, and the others are still read.
	_ = json.NewDecoder(bytes.NewReader(body)).Decode(&reply)
	for _, e := range reply.Errors {
		e.Extensions.Retryable = e.Extensions.Retryable && !reply.Extensions.Idempotency[e.Path[0]].Replayed
		problems = append(problems, e.Extensions)
	}
	if problems == nil && status >= http.StatusBadRequest {
		return []problem{cmp.Or(reply.Error, reply.problem)}
	}
	return problems
}

// RetryAfter returns the wait that a reply asks for, which is zero if it is absent, past or illegible.
func RetryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	// On overflow ParseUint gives its largest value, which a Duration can hold.
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	at, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	// The server's clock, which may differ from ours.
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(at.Sub(now), 0)
}
