package inbound

import (
	"errors"
	"fmt"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// StandardWebhooks returns the sender for the Standard Webhooks specification's v1 signatures.
// A secret is base64, with or without its whsec_ prefix.
func StandardWebhooks(secrets ...string) (*Sender, error) {
	keys, err := newKeyring(secrets)
	if err != nil {
		return nil, fmt.Errorf("inbound.StandardWebhooks: %w", err)
	}
	verifiers := make(standard, len(keys))
	for i, secret := range keys {
		if verifiers[i], err = standardwebhooks.NewWebhook(secret); err != nil || secret == "whsec_" {
			return nil, fmt.Errorf("inbound.StandardWebhooks: secret %d must be whsec_ and then base64", i+1)
		}
	}
	return &Sender{name: "standard", read: verifiers.read}, nil
}

type standard []*standardwebhooks.Webhook

func (s standard) read(d delivery) (message, error) {
	for _, verifier := range s {
		switch err := verifier.Verify(d.body, d.header); {
		case err == nil:
			_, unreadable := parseJSON(d.body)
			return message{id: d.header.Get(standardwebhooks.HeaderWebhookID), unreadable: unreadable}, nil
		case errors.Is(err, standardwebhooks.ErrRequiredHeaders):
			return message{}, errMissing("the headers webhook-id, webhook-timestamp and webhook-signature")
		case !errors.Is(err, standardwebhooks.ErrNoMatchingSignature):
			return message{}, errTimestamp
		}
	}
	return message{}, errSignature
}
