// Package dated reads and makes dated keys, which say when they were first sent: once_<Unix seconds>_<anything>.
package dated

import (
	"crypto/rand"
	"strconv"
	"strings"
	"time"
)

const (
	prefix = "once_"
	// back is how far a new key's date lies in the past. An early date is safe, and a late one from a fast clock is not.
	back = 5 * time.Minute
	// lastSecond is far enough ahead to be refused, and near enough for any arithmetic.
	lastSecond = 1 << 33
)

// Date returns a key's date, or zero if it has none.
func Date(key string) time.Time {
	rest, prefixed := strings.CutPrefix(key, prefix)
	digits, _, ended := strings.Cut(rest, "_")
	if !prefixed || !ended || digits == "" || strings.Trim(digits, "0123456789") != "" {
		return time.Time{}
	}
	seconds, _ := strconv.ParseUint(digits, 10, 63) // On overflow it gives its largest value.
	return time.Unix(min(int64(seconds), lastSecond), 0)
}

// New returns a random key for a request that is first sent at now.
func New(now time.Time) string { return key(now.Add(-back).Unix()) }

// Ending is the part of a key by which a refusal names it. It is too short to open the key's answer.
func Ending(key string) string { return strings.ToValidUTF8(key[max(len(key)-6, 0):], "") }

// Replace returns a key to use in place of one that a server refused for its date, or "" if that is not safe.
// It is safe only if the server remembers back to before the key was first sent, which proves that no copy of it ran.
func Replace(serverTime, remembersFrom time.Time, sinceFirstSend time.Duration) string {
	memory := serverTime.Sub(remembersFrom)
	if remembersFrom.IsZero() || sinceFirstSend < 0 || memory <= sinceFirstSend {
		return ""
	}
	// The date lies within the server's memory, and well inside it, since retention moves its start.
	return key(max(remembersFrom.Unix(), serverTime.Unix()-int64(min(back, memory/2+time.Second)/time.Second)))
}

func key(seconds int64) string {
	return prefix + strconv.FormatInt(max(seconds, 0), 10) + "_" + rand.Text()
}
