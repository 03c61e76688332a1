package inbound

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
)

// Stripe returns the sender for a Stripe endpoint. A secret is its whole signing secret, whsec_ included.
func Stripe(secrets ...string) (*Sender, error) {
	keys, err := newKeyring(secrets)
	if err != nil {
		return nil, fmt.Errorf("inbound.Stripe: %w", err)
	}
	return &Sender{name: "stripe", read: single(stripe{keys}.read)}, nil
}

type stripe struct{ keys keyring }

func (s stripe) read(d delivery) (message, error) {
	var timestamp string
	var signatures [][]byte
	for item := range strings.SplitSeq(d.header.Get("Stripe-Signature"), ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(item), "="); name {
		case "t":
			timestamp = value
		case "v1":
			signatures = append(signatures, decoded(hex.DecodeString(value)))
		}
	}
	if timestamp == "" || signatures == nil {
		return message{}, errMissing("the header Stripe-Signature, with t and v1")
	}
	if !s.keys.made(hmacOf(sha256.New), append([]byte(timestamp+"."), d.body...), signatures...) {
		return message{}, errSignature
	}
	event, unreadable := parseJSON(d.body)
	m := message{unreadable: unreadable}
	m.id = m.need("id", idOf(event.Get("id")))
	return m, checkAge(timestamp, clockTolerance)
}
