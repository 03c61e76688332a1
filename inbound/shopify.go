package inbound

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
)

// Shopify returns the sender for a Shopify app or store. A secret is the app's client secret, or the store's
// webhook key.
func Shopify(secrets ...string) (*Sender, error) {
	keys, err := newKeyring(secrets)
	if err != nil {
		return nil, fmt.Errorf("inbound.Shopify: %w", err)
	}
	return &Sender{name: "shopify", read: single(shopify{keys}.read)}, nil
}

type shopify struct{ keys keyring }

func (s shopify) read(d delivery) (message, error) {
	get := func(name string) string {
		return cmp.Or(d.header.Get("X-Shopify-"+name), d.header.Get("Shopify-"+name))
	}
	signature := get("Hmac-Sha256")
	if signature == "" {
		return message{}, errMissing("the header X-Shopify-Hmac-Sha256")
	}
	if !s.keys.made(hmacOf(sha256.New), d.body, decoded(base64.StdEncoding.DecodeString(signature))) {
		return message{}, errSignature
	}

	// No header is signed. Bound to the rest, an id sent with some other signed body cannot displace its own event.
	m := message{signed: digest(get("Topic"), get("Shop-Domain"), string(d.body)), headers: map[string]string{}}
	m.id = qualify(m.need("X-Shopify-Webhook-Id", cmp.Or(get("Webhook-Id"), get("Event-Id"))), m.signed)
	for _, name := range []string{"Topic", "Sub-Topic", "Name", "Shop-Domain", "Triggered-At", "Event-Id", "Webhook-Id", "API-Version"} {
		if value := get(name); value != "" {
			m.headers["X-Shopify-"+name] = value
		}
	}
	if isXML := bytes.HasPrefix(content(d.body), []byte("<")); !isXML {
		_, m.unreadable = parseJSON(d.body)
	}
	return m, nil
}
