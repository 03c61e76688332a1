package inbound

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/gqlonce/gqlonce/internal/phone"
)

const (
	// maxLabelBytes is the longest AMQP short string.
	maxLabelBytes      = 255
	maxShortCodeDigits = 8
)

// message is one event of a verified delivery. Its text is as the sender sent it.
type message struct {
	id string // blank if the sender gave none
	// signed is what identifies a message that has no id, if that is not its body.
	signed string
	// missed names the path or header that should have given the id, or a piece of it, and found nothing.
	missed string

	sms    *SMS
	sentAt string // an SMS's timestamp, if it has one
	part   *partOf
	// shared says that other deliveries bring the same event by design, so that dropping it is no news.
	shared bool

	headers     map[string]string
	unreadable  string
	contentType string
	body        []byte
}

func (m message) event(source Source, id string, received time.Time) Event {
	event := Event{
		Source: source.Name, ID: id, Tenant: source.Tenant, ReceivedAt: received,
		ContentType: label(m.contentType), Body: m.body, Unreadable: storable(m.unreadable),
	}
	if len(m.headers) > 0 {
		event.Headers = make(map[string]string, len(m.headers))
		for name, value := range m.headers {
			event.Headers[label(name)] = label(value)
		}
	}
	if m.sms != nil {
		event.SMS = &SMS{From: label(m.sms.From), To: label(m.sms.To), Text: storable(m.sms.Text)}
	}
	return event
}

// need returns a piece of the id, and notes where it should have been if it is blank.
func (m *message) need(where, piece string) string {
	if isBlank(piece) && m.missed == "" {
		m.missed = where
	}
	return piece
}

// compose makes the id of its pieces. If one is missing or not signed, the body's hash is added, so that two events
// cannot pass for one. Without the first there is no id.
func (m *message) compose(unsigned bool, pieces ...string) {
	if unsigned || m.missed != "" {
		pieces = append(slices.Clip(pieces), m.bodyHash())
	}
	if m.id = pieces[0]; len(pieces) > 1 {
		m.id = qualify(pieces[0], pieces[1:]...)
	}
}

// bodyHash ignores the layout of JSON, which for an item depends on the batch that it came in.
func (m message) bodyHash() string {
	var compact bytes.Buffer
	if json.Compact(&compact, content(m.body)) != nil {
		return digest(string(m.body))
	}
	return digest(compact.String())
}

func newSMS(from, to, text string) *SMS {
	return &SMS{From: address(from), To: address(to), Text: text}
}

// address gives a phone number in E.164, and anything else, such as a short code or a name, as it is.
func address(text string) string {
	text = strings.TrimSpace(text)
	// Some short codes would also be whole numbers in a small country.
	shortCode := len(text) <= maxShortCodeDigits && !strings.HasPrefix(text, "+")
	if shortCode || len(text) > maxLabelBytes {
		return text
	}
	if number, err := phone.NormalizeReceived(text); err == nil {
		return number
	}
	return text
}

// storable replaces what a SQL text column refuses.
func storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// label is storable text that fits in a header.
func label(text string) string {
	text = storable(text)
	return strings.ToValidUTF8(text[:min(len(text), maxLabelBytes)], "")
}
