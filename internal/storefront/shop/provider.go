package shop

import (
	"errors"
	"fmt"

	"github.com/gqlonce/gqlonce/inbound"
)

// SourceSettings says how a source's deliveries are checked and read. Its JSON form is stored.
type SourceSettings struct {
	// Provider is standard, twilio, vonage, stripe, shopify or hmac.
	Provider     string             `json:"provider"`
	VonageMethod string             `json:"vonageMethod,omitempty"`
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
	case s.Provider != "hmac" && s.HMAC != inbound.HMACConfig{}:
		return nil, errors.New("only the provider hmac has a header, algorithm, encoding, prefix or paths")
	}
	switch s.Provider {
	case "standard":
		return inbound.StandardWebhooks(secrets...)
	case "twilio":
		return inbound.Twilio(s.URL(base), secrets...)
	case "vonage":
		return inbound.Vonage(s.VonageMethod, secrets...)
	case "stripe":
		return inbound.Stripe(secrets...)
	case "shopify":
		return inbound.Shopify(secrets...)
	case "hmac":
		return inbound.HMAC(s.HMAC, secrets...)
	}
	return nil, fmt.Errorf("the provider is %q: use standard, twilio, vonage, stripe, shopify or hmac", s.Provider)
}
