package inbound

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/internal/framed"
)

// This file says which deliveries are one event. Its keys are stored: changing one lets duplicates through after a deploy.

const (
	// idRetention outlasts the usual retry schedules, of up to 76 hours.
	idRetention = 4 * 24 * time.Hour
	// contentWindow is short, because equal content may be a new event.
	contentWindow = time.Minute

	maxIDBytes = 128
	// ownPrefix starts every id that the gateway makes, and no id that it passes on.
	ownPrefix = "gqlonce-"
)

type basis int

const (
	byID    basis = iota // the sender's id
	bySMS                // an SMS's numbers, timestamp and text
	byBytes              // all that was signed
)

type identity struct {
	basis     basis
	key       string
	retention time.Duration
	// madePrefix is set if the key comes of content, and starts the event's id.
	madePrefix string
}

func identify(sender *Sender, m message) identity {
	retention := cmp.Or(sender.retention, idRetention)
	switch {
	case isPlain(m.id):
		return identity{byID, m.id, retention, ""}
	case !isBlank(m.id):
		return identity{byID, ownPrefix + "id-" + digest(m.id), retention, ""}
	case m.sms != nil && m.sms.Text != "" && !isBlank(m.sentAt):
		return ofContent(bySMS, "sms-", m.sms.From, m.sms.To, m.sentAt, m.sms.Text)
	default:
		return ofContent(byBytes, "body-", cmp.Or(m.signed, string(m.body)))
	}
}

func ofContent(b basis, kind string, content ...string) identity {
	return identity{b, ownPrefix + kind + digest(content...), contentWindow, ownPrefix + kind}
}

// eventID is the same for every attempt on one record. Consumers remember ids for good, so one that comes of content
// includes the first claim's time: the same content after the window is another event.
func (i identity) eventID(attempt adapter.Attempt) string {
	if i.madePrefix == "" {
		return i.key
	}
	return i.madePrefix + attempt.RecordID() + "-" + strconv.FormatInt(attempt.Started().UnixMilli(), 10)
}

// isPlain reports whether a sender's id can go as it is into a key, a header and a text column.
func isPlain(id string) bool {
	return id != "" && len(id) <= maxIDBytes && !strings.HasPrefix(id, ownPrefix) &&
		!strings.ContainsFunc(id, func(r rune) bool { return r <= ' ' || r > '~' })
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// qualify tells apart events that share a sender's id. No id stays no id.
func qualify(id string, details ...string) string {
	if isBlank(id) {
		return ""
	}
	parts := []string{url.QueryEscape(id)}
	for _, detail := range details {
		parts = append(parts, url.QueryEscape(detail))
	}
	return strings.Join(parts, ":")
}

// digest hashes each part after its length, so that ("1", "23") and ("12", "3") differ.
func digest(parts ...string) string {
	var all []byte
	for _, part := range parts {
		all = framed.Append(all, part)
	}
	sum := sha256.Sum256(all)
	return hex.EncodeToString(sum[:16])
}
