package inbound

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

const (
	// whatsAppRetention outlasts Meta's 7 days of retries.
	whatsAppRetention = 8 * 24 * time.Hour

	whatsAppValue    = "entry.0.changes.0.value"
	whatsAppMessages = whatsAppValue + ".messages"
	whatsAppStatuses = whatsAppValue + ".statuses"
	whatsAppContacts = whatsAppValue + ".contacts"
)

// WhatsApp returns the sender for Meta's WhatsApp Cloud API. A secret is the app's secret. verifyToken is a text of
// your choice that you also give to Meta, which sends it once to check the URL.
func WhatsApp(verifyToken string, secrets ...string) (*Sender, error) {
	g, err := newGeneric(HMACConfig{Header: "X-Hub-Signature-256", Prefix: "sha256="}, secrets)
	if verifyToken = strings.TrimSpace(verifyToken); verifyToken == "" {
		err = errors.Join(errors.New("the verify token is empty"), err)
	}
	if err != nil {
		return nil, fmt.Errorf("inbound.WhatsApp: %w", err)
	}
	w := whatsApp{g, verifyToken}
	return &Sender{name: "whatsapp", read: w.read, handshake: w.handshake, retention: whatsAppRetention}, nil
}

type whatsApp struct {
	signature   generic
	verifyToken string
}

func (w whatsApp) handshake(query url.Values) (string, error) {
	if query.Get("hub.mode") != "subscribe" || !query.Has("hub.challenge") {
		return "", errors.New("a GET must be Meta's check, with hub.mode=subscribe and hub.challenge")
	}
	if subtle.ConstantTimeCompare([]byte(query.Get("hub.verify_token")), []byte(w.verifyToken)) != 1 {
		return "", errors.New("hub.verify_token is not this source's verify token")
	}
	return query.Get("hub.challenge"), nil
}

func (w whatsApp) read(d delivery) ([]message, error) {
	if err := w.signature.verify(d); err != nil {
		return nil, err
	}
	if _, unreadable := parseJSON(d.body); unreadable != "" {
		return []message{{unreadable: unreadable}}, nil
	}
	var items batch
	err := split(string(content(d.body)), listsOn(whatsAppValue), func(change string) error { return splitChange(change, items.add) })
	if err != nil {
		return nil, err
	}
	messages := make([]message, len(items.bodies))
	for i, body := range items.bodies {
		messages[i] = whatsAppMessage(body)
	}
	if len(messages) == 1 {
		messages[0].body = d.body
	}
	return messages, nil
}

// splitChange gives each a copy of a change for every message and status in it. Of a list of several contacts, a copy
// keeps the one that it is about, since consumers read the first.
func splitChange(change string, each func(string) error) error {
	count := func(list string) int64 { return gjson.Get(change, list+".#").Int() }
	if count(whatsAppMessages)+count(whatsAppStatuses) <= 1 {
		return each(change)
	}
	contacts := map[string]string{}
	if count(whatsAppContacts) > 1 {
		for _, contact := range gjson.Get(change, whatsAppContacts).ForEach {
			for _, name := range []string{"wa_id", "user_id"} {
				contacts[contact.Get(name).Str] = contact.Raw
			}
		}
		delete(contacts, "")
	}
	rest := change
	if len(contacts) > 0 {
		rest = replaced(change, whatsAppContacts, "[]")
	}
	for _, kind := range []struct{ list, other, number, user string }{
		{whatsAppMessages, whatsAppStatuses, "from", "from_user_id"},
		{whatsAppStatuses, whatsAppMessages, "recipient_id", "recipient_user_id"},
	} {
		if count(kind.list) == 0 {
			continue
		}
		err := split(replaced(rest, kind.other, "[]"), []string{kind.list}, func(body string) error {
			for _, name := range []string{kind.number, kind.user} {
				if contact, ok := contacts[gjson.Get(body, kind.list+".0."+name).Str]; ok {
					return each(replaced(body, whatsAppContacts, "["+contact+"]"))
				}
			}
			return each(body)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// whatsAppMessage identifies a body that has one item. A change of another kind, such as to a template, has no id.
func whatsAppMessage(body string) message {
	m := message{body: []byte(body)}
	at := func(path string) string { return idOf(gjson.Get(body, path)) }
	need := func(path string) string { return m.need(path, at(path)) }
	if gjson.Get(body, whatsAppMessages+".0").Exists() {
		m.compose(false, need(whatsAppMessages+".0.id"))
	} else if status := whatsAppStatuses + ".0"; gjson.Get(body, status).Exists() {
		pieces := []string{need(status + ".id"), need(status + ".status")}
		if member := at(status + ".recipient_participant_id"); member != "" { // Each member of a group has statuses.
			pieces = append(pieces, member)
		}
		m.compose(false, pieces...)
	}
	return m
}
