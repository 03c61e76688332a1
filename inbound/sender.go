package inbound

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// clockTolerance is how far a signed timestamp may be from now.
const clockTolerance = 5 * time.Minute

// The text of these errors goes to the sender and the log, so none quotes the request.
var (
	errSignature = errors.New("the signature does not match: check the secret, and that no proxy changes the body")
	errTimestamp = errors.New("the signed timestamp is too far from now: check both clocks")
)

func errMissing(what string) error { return fmt.Errorf("the signature is missing: it needs %s", what) }

// Sender checks and reads the deliveries of one provider's account. It is cheap to make and safe for concurrent use.
//
// Each constructor takes one secret, or two during a rotation, and ignores white space around them.
type Sender struct {
	name string
	// read returns an error only if the delivery is not authentic, or is too large a batch.
	read func(delivery) ([]message, error)
	// usesQuery says that the fields of a delivery may be in its URL.
	usesQuery bool
	// handshake answers the GET by which a provider checks a new URL.
	handshake func(query url.Values) (reply string, err error)
	xmlReply  string
	// retention is how long ids are kept, if the provider retries for longer than idRetention.
	retention time.Duration
}

// delivery is a request whose signature is yet to be checked.
type delivery struct {
	request *http.Request
	header  http.Header
	query   string
	body    []byte
	inQuery bool // body is a copy of query
}

// single is for providers that put one event in a delivery.
func single(read func(delivery) (message, error)) func(delivery) ([]message, error) {
	return func(d delivery) ([]message, error) {
		m, err := read(d)
		return []message{m}, err
	}
}

func (s *Sender) methods() []string {
	if s.usesQuery || s.handshake != nil {
		return []string{http.MethodGet, http.MethodPost}
	}
	return []string{http.MethodPost}
}

func (s *Sender) open(r *http.Request, body []byte) (messages []message, err error) {
	d, contentType := delivery{request: r, header: r.Header, query: r.URL.RawQuery, body: body}, r.Header.Get("Content-Type")
	if s.usesQuery && len(body) == 0 {
		d.body, d.inQuery, contentType = []byte(d.query), true, "application/x-www-form-urlencoded"
	}
	err = contain(func() (err error) {
		messages, err = s.read(d)
		return err
	})
	for i := range messages {
		m := &messages[i]
		if m.contentType = contentType; m.body == nil {
			m.body = d.body
		}
	}
	return messages, err
}

// keyring is the live secrets.
type keyring []string

func newKeyring(secrets []string) (keyring, error) {
	if len(secrets) != 1 && len(secrets) != 2 {
		return nil, fmt.Errorf("%d secrets were given: give one, or two during a rotation", len(secrets))
	}
	keys := make(keyring, len(secrets))
	for i, secret := range secrets {
		if keys[i] = strings.TrimSpace(secret); keys[i] == "" {
			return nil, fmt.Errorf("secret %d is empty", i+1)
		}
	}
	return keys, nil
}

// scheme computes a signature.
type scheme func(secret string, signed []byte) []byte

func hmacOf(algorithm func() hash.Hash) scheme {
	return func(secret string, signed []byte) []byte {
		mac := hmac.New(algorithm, []byte(secret))
		mac.Write(signed)
		return mac.Sum(nil)
	}
}

// made reports whether a live secret made one of the signatures. Each comparison takes constant time.
func (k keyring) made(sign scheme, signed []byte, signatures ...[]byte) bool {
	return slices.ContainsFunc(k, func(secret string) bool {
		want := sign(secret, signed)
		return slices.ContainsFunc(signatures, func(got []byte) bool { return hmac.Equal(got, want) })
	})
}

// decoded returns a signature's bytes, or nil, which matches none, if it is malformed.
func decoded(signature []byte, err error) []byte {
	if err != nil {
		return nil
	}
	return signature
}

// hashes reports whether the SHA-256 of body is the one given in hex.
func hashes(body []byte, hash string) bool {
	sum := sha256.Sum256(body)
	return strings.EqualFold(hash, hex.EncodeToString(sum[:]))
}

// checkAge refuses Unix seconds that are older than maxAge or in the future.
func checkAge(timestamp string, maxAge time.Duration) error {
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if now := time.Now(); err != nil || seconds < now.Add(-maxAge).Unix() || seconds > now.Add(clockTolerance).Unix() {
		return errTimestamp
	}
	return nil
}

// choose looks up a setting's value, whatever its case and dashes.
func choose[T any](setting, value string, choices map[string]T) (T, error) {
	choice, ok := choices[strings.ToLower(strings.ReplaceAll(value, "-", ""))]
	if !ok {
		return choice, fmt.Errorf("%s must be one of %s", setting, strings.Join(slices.Sorted(maps.Keys(choices)), ", "))
	}
	return choice, nil
}
