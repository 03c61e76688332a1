package inbound

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// VonageMessages returns the sender for messages and statuses from Vonage's Messages API.
// A secret is the account's signature secret.
func VonageMessages(secrets ...string) (*Sender, error) {
	keys, err := newKeyring(secrets)
	if err != nil {
		return nil, fmt.Errorf("inbound.VonageMessages: %w", err)
	}
	return &Sender{name: "vonage-messages", read: single(vonageMessages{keys}.read)}, nil
}

type vonageMessages struct{ keys keyring }

func (v vonageMessages) read(d delivery) (message, error) {
	if err := v.verify(d); err != nil {
		return message{}, err
	}
	event, unreadable := parseJSON(d.body)
	m := message{body: d.body, unreadable: unreadable}
	m.signed = m.bodyHash() // One token signs every layout of the JSON.
	id := m.need("message_uuid", idOf(event.Get("message_uuid")))
	if status := event.Get("status"); status.Type != gjson.Null {
		m.compose(false, id, m.need("status", idOf(status)))
		return m, nil
	}
	m.compose(false, id)
	if text := event.Get("text"); strings.EqualFold(strings.TrimSpace(event.Get("channel").Str), "sms") && text.Type == gjson.String {
		m.sms = newSMS(scalar(event.Get("from")), scalar(event.Get("to")), text.Str)
	}
	return m, nil
}

// verify checks a JSON Web Token. The algorithm is always HS256, whatever the token says.
func (v vonageMessages) verify(d delivery) error {
	scheme, token, _ := strings.Cut(d.header.Get("Authorization"), " ")
	pieces := strings.SplitN(strings.TrimSpace(token), ".", 4)
	if !strings.EqualFold(scheme, "Bearer") || len(pieces) != 3 {
		return errMissing("the header Authorization: Bearer <JWT>")
	}
	if !v.keys.made(hmacOf(sha256.New), []byte(pieces[0]+"."+pieces[1]), decoded(base64.RawURLEncoding.DecodeString(pieces[2]))) {
		return errSignature
	}
	claims, _ := parseJSON(decoded(base64.RawURLEncoding.DecodeString(pieces[1])))
	hash := claims.Get("payload_hash").Str
	if hash == "" {
		return errors.New("the token has no payload_hash, so it does not sign the body")
	}
	var compact bytes.Buffer // Vonage documents the hash as that of compact JSON.
	if !hashes(d.body, hash) && (json.Compact(&compact, d.body) != nil || !hashes(compact.Bytes(), hash)) {
		return errSignature
	}
	if expires := claims.Get("exp"); expires.Exists() && expires.Int() < time.Now().Add(-clockTolerance).Unix() {
		return errTimestamp
	}
	return checkAge(scalar(claims.Get("iat")), vonageMaxAge)
}
