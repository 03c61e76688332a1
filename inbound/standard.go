package inbound

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
)

// StandardWebhooks returns the sender for the Standard Webhooks specification's v1 signatures. It also takes the
// header names of Svix, which delivers for Clerk, Resend and others. A secret is base64, with or without whsec_ before it.
func StandardWebhooks(secrets ...string) (*Sender, error) {
	keys, err := newKeyring(secrets)
	if err != nil {
		return nil, fmt.Errorf("inbound.StandardWebhooks: %w", err)
	}
	for i, secret := range keys {
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
		if err != nil || len(key) == 0 {
			return nil, fmt.Errorf("inbound.StandardWebhooks: secret %d must be whsec_ and then base64", i+1)
		}
		keys[i] = string(key)
	}
	return &Sender{name: "standard", read: single(standard{keys}.read)}, nil
}

type standard struct{ keys keyring }

func (s standard) read(d delivery) (message, error) {
	prefix := "Webhook-"
	if d.header.Get(prefix+"Signature") == "" {
		prefix = "Svix-"
	}
	id, timestamp, header := d.header.Get(prefix+"Id"), d.header.Get(prefix+"Timestamp"), d.header.Get(prefix+"Signature")
	if id == "" || timestamp == "" || header == "" {
		return message{}, errMissing("the headers webhook-id, webhook-timestamp and webhook-signature, or the same with svix-")
	}
	var signatures [][]byte
	for item := range strings.FieldsSeq(header) {
		if signature, ok := strings.CutPrefix(item, "v1,"); ok {
			signatures = append(signatures, decoded(base64.StdEncoding.DecodeString(signature)))
		}
	}
	if !s.keys.made(hmacOf(sha256.New), append([]byte(id+"."+timestamp+"."), d.body...), signatures...) {
		return message{}, errSignature
	}
	_, unreadable := parseJSON(d.body)
	return message{id: id, unreadable: unreadable}, checkAge(timestamp, clockTolerance)
}
