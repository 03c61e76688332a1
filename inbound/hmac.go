package inbound

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// HMACConfig describes a sender that puts an HMAC of its body in a header. The body is JSON or a form.
//
// A path names a value in the body, with dots between member names and list indexes: data.messages.0.id.
// The index 0 in IDPath, or in TextPath if there is no IDPath, marks a batch. Each item of that list is then an event,
// whose body is the delivery without the other items, and every path is read in that body.
type HMACConfig struct {
	// Header holds the signature. It is required.
	Header string `json:"header"`
	// Algorithm is sha1, sha256 (the default) or sha512.
	Algorithm string `json:"algorithm,omitempty"`
	// Encoding is hex (the default) or base64, in either alphabet.
	Encoding string `json:"encoding,omitempty"`
	// Prefix comes before the signature, as sha256= does.
	Prefix string `json:"prefix,omitempty"`

	// IDPath leads to the id of the event, not of its subject: an order's id would merge all of the order's updates.
	// Only a number or a string that is not blank is an id.
	IDPath string `json:"idPath,omitempty"`
	// DetailPaths lead to values that tell apart events which share the id at IDPath, such as a message's status.
	DetailPaths []string `json:"detailPaths,omitempty"`
	// IDHeaders are headers that make up the id, with IDPath or without. The signature does not cover them, so the id
	// then includes a hash of the body, which must not change between retries.
	IDHeaders []string `json:"idHeaders,omitempty"`
	// PassHeaders are copied to [Event.Headers].
	PassHeaders []string `json:"passHeaders,omitempty"`

	// FromPath, ToPath and TextPath are set together. An event that has all three is an SMS.
	FromPath string `json:"fromPath,omitempty"`
	ToPath   string `json:"toPath,omitempty"`
	TextPath string `json:"textPath,omitempty"`
	// TimestampPath leads to when the SMS was sent, not delivered. It identifies an SMS that has no id.
	TimestampPath string `json:"timestampPath,omitempty"`
}

var (
	hmacSchemes  = map[string]scheme{"sha1": hmacOf(sha1.New), "sha256": hmacOf(sha256.New), "sha512": hmacOf(sha512.New)}
	hmacDecoders = map[string]func(string) ([]byte, error){"hex": hex.DecodeString, "base64": decodeAnyBase64}

	headerName      = regexp.MustCompile(`^[\w.-]+$`)
	asRawBase64     = strings.NewReplacer("-", "+", "_", "/", "=", "").Replace
	foreignPathSign = regexp.MustCompile(`^[$/.]|[\[\]]|\.$|\.\.|^\s|\s$`)
)

// HMAC returns a sender that config describes. A secret's own bytes are the key.
func HMAC(config HMACConfig, secrets ...string) (*Sender, error) {
	g, err := newGeneric(config, secrets)
	if err != nil {
		return nil, fmt.Errorf("inbound.HMAC: %w", err)
	}
	return &Sender{name: "hmac", read: g.read}, nil
}

func (c HMACConfig) validate() error {
	var errs []error
	if !headerName.MatchString(c.Header) {
		errs = append(errs, errors.New("Header must be the name of the signature's header, as in X-Signature"))
	}
	isSMS := c.FromPath != "" && c.ToPath != "" && c.TextPath != ""
	if !isSMS && c.FromPath+c.ToPath+c.TextPath+c.TimestampPath != "" {
		errs = append(errs, errors.New("an SMS needs all of FromPath, ToPath and TextPath"))
	}
	for _, name := range slices.Concat(c.IDHeaders, c.PassHeaders) {
		if !headerName.MatchString(name) {
			errs = append(errs, fmt.Errorf("%q in IDHeaders or PassHeaders is not the name of a header", name))
		}
	}
	if len(c.DetailPaths) > 0 && (c.IDPath == "" || slices.Contains(c.DetailPaths, "")) {
		errs = append(errs, errors.New("DetailPaths need an IDPath, and none may be empty"))
	}
	// A path in another notation would match nothing.
	for _, path := range append([]string{c.IDPath, c.FromPath, c.ToPath, c.TextPath, c.TimestampPath}, c.DetailPaths...) {
		if foreignPathSign.MatchString(path) {
			errs = append(errs, fmt.Errorf("the path %q must be names and indexes with dots between, as in data.messages.0.id", path))
		}
	}
	return errors.Join(errs...)
}

func decodeAnyBase64(text string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(asRawBase64(text))
}

type generic struct {
	config HMACConfig
	keys   keyring
	sign   scheme
	decode func(string) ([]byte, error)
}

func newGeneric(config HMACConfig, secrets []string) (generic, error) {
	keys, err := newKeyring(secrets)
	sign, algorithmErr := choose("Algorithm", cmp.Or(config.Algorithm, "sha256"), hmacSchemes)
	decode, encodingErr := choose("Encoding", cmp.Or(config.Encoding, "hex"), hmacDecoders)
	return generic{config, keys, sign, decode}, errors.Join(config.validate(), algorithmErr, encodingErr, err)
}

func (g generic) verify(d delivery) error {
	signature, ok := strings.CutPrefix(d.header.Get(g.config.Header), g.config.Prefix)
	if !ok || signature == "" {
		return errMissing(fmt.Sprintf("the header %s: %s<signature>", g.config.Header, g.config.Prefix))
	}
	if !g.keys.made(g.sign, d.body, decoded(g.decode(strings.TrimSpace(signature)))) {
		return errSignature
	}
	return nil
}

func (g generic) read(d delivery) ([]message, error) {
	if err := g.verify(d); err != nil {
		return nil, err
	}
	return g.config.messages(d)
}
