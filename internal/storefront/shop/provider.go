package shop

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/gqlonce/gqlonce/inbound"
)

// providers lists the kinds of source, for messages.
const providers = "standard, twilio, vonage, vonage-messages, whatsapp, github, stripe, shopify or hmac"

// SourceSettings says how a source's deliveries are checked and read. Its JSON form is stored.
type SourceSettings struct {
	// Provider is one of providers.
	Provider     string             `json:"provider"`
	VonageMethod string             `json:"vonageMethod,omitempty"`
	VerifyToken  string             `json:"verifyToken,omitempty"`
	HMAC         inbound.HMACConfig `json:"hmac,omitzero"`
	FailOpen     bool               `json:"failOpen,omitempty"`
	// PublicURL is where the server was said to be when the source was added, if anywhere.
	PublicURL string `json:"publicUrl,omitempty"`
}

// URL returns the address to give the sender, for a server at base.
func (s *Source) URL(base string) string {
	url := base + "/inbound/" + s.Name
	if s.Provider == "twilio" {
		url += "#rc=5&rp=all" // Otherwise Twilio does not retry a 503.
	}
	return url
}

// Sender returns what checks the source's deliveries to a server at base.
func (s *Source) Sender(base string) (*inbound.Sender, error) {
	secrets := []string{s.secret}
	if s.Rotating() {
		secrets = append(secrets, *s.oldSecret)
	}
	switch {
	case s.Provider != "vonage" && s.VonageMethod != "":
		return nil, errors.New("only the provider vonage has a method")
	case (s.Provider == "whatsapp") != (s.VerifyToken != ""):
		return nil, errors.New("the provider whatsapp needs --verify-token, and no other has one")
	case s.Provider != "hmac" && !reflect.ValueOf(s.HMAC).IsZero():
		return nil, errors.New("only the provider hmac has headers, an algorithm, encoding, prefix or paths")
	}
	switch s.Provider {
	case "standard":
		return inbound.StandardWebhooks(secrets...)
	case "twilio":
		return inbound.Twilio(s.URL(base), secrets...)
	case "vonage":
		return inbound.Vonage(s.VonageMethod, secrets...)
	case "vonage-messages":
		return inbound.VonageMessages(secrets...)
	case "whatsapp":
		return inbound.WhatsApp(s.VerifyToken, secrets...)
	case "github":
		return inbound.GitHub(secrets...)
	case "stripe":
		return inbound.Stripe(secrets...)
	case "shopify":
		return inbound.Shopify(secrets...)
	case "hmac":
		return inbound.HMAC(s.HMAC, secrets...)
	}
	return nil, fmt.Errorf("the provider is %q: use %s", s.Provider, providers)
}
