package inbound

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// vonageMaxAge covers Vonage's 24 hours of retries, which may keep their first timestamp.
// It is within idRetention, so a copy that is accepted is a duplicate.
const vonageMaxAge = 48 * time.Hour

var (
	vonageSchemes = map[string]scheme{
		"md5hash": func(secret string, signed []byte) []byte {
			sum := md5.Sum(slices.Concat(signed, []byte(secret)))
			return sum[:]
		},
		"md5":    hmacOf(md5.New),
		"sha1":   hmacOf(sha1.New),
		"sha256": hmacOf(sha256.New),
		"sha512": hmacOf(sha512.New),
	}
	asVonageSigns = strings.NewReplacer("&", "_", "=", "_").Replace
)

// Vonage returns the sender for messages and delivery receipts from Vonage's SMS API. A secret is the account's
// signature secret. The method is the account's too: md5hash (the default, if empty), or md5, sha1, sha256 or sha512
// for an HMAC.
func Vonage(method string, secrets ...string) (*Sender, error) {
	keys, err := newKeyring(secrets)
	sign, methodErr := choose("the signature method", cmp.Or(method, "md5hash"), vonageSchemes)
	if err = errors.Join(methodErr, err); err != nil {
		return nil, fmt.Errorf("inbound.Vonage: %w", err)
	}
	return &Sender{name: "vonage", read: single(vonage{keys, sign}.read), usesQuery: true}, nil
}

type vonage struct {
	keys keyring
	sign scheme
}

func (v vonage) read(d delivery) (message, error) {
	fields, err := vonageFields(d.body)
	if err != nil {
		return message{}, err
	}
	if !fields.Has("sig") {
		return message{}, errMissing("the field sig, which Vonage sends only if signed webhooks are turned on")
	}
	var signed []byte
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		// Such a name could swallow its neighbours, and a repeated one could carry an unsigned value.
		if strings.ContainsAny(name, "&=") || len(fields[name]) > 1 {
			return message{}, errSignature
		}
		if name != "sig" {
			signed = fmt.Appendf(signed, "&%s=%s", name, asVonageSigns(fields.Get(name)))
		}
	}
	if !v.keys.made(v.sign, signed, decoded(hex.DecodeString(fields.Get("sig")))) {
		return message{}, errSignature
	}
	if fields.Has("timestamp") {
		err = checkAge(fields.Get("timestamp"), vonageMaxAge)
	}
	m := vonageMessage(fields)
	m.signed = string(signed)
	return m, err
}

func vonageFields(body []byte) (url.Values, error) {
	if !bytes.HasPrefix(content(body), []byte("{")) {
		return parseForm(string(content(body)))
	}
	object, unreadable := parseJSON(body)
	if unreadable != "" {
		return nil, errors.New("the signature cannot be checked: " + unreadable)
	}
	return members(object), nil
}

func vonageMessage(fields url.Values) message {
	// An id is made of values as they are signed, so that respelling one does not give a new event.
	signed := func(name string) string { return asVonageSigns(fields.Get(name)) }
	if fields.Has("status") {
		return message{id: qualify(signed("messageId"), "receipt", signed("status"))}
	}
	m := message{id: qualify(signed("messageId")), sentAt: fields.Get("message-timestamp")}
	if fields.Has("msisdn") && fields.Has("text") && fields.Get("type") != "binary" {
		m.sms = newSMS(fields.Get("msisdn"), fields.Get("to"), fields.Get("text"))
	}
	part := signed("concat-part")
	if part == "" {
		return m
	}
	m.id = qualify(cmp.Or(signed("messageId"), digest(signed("msisdn"), m.sentAt, signed("concat-ref"), signed("text"))), "part", part)
	number, _ := strconv.Atoi(part)
	switch total, _ := strconv.Atoi(signed("concat-total")); {
	case m.sms == nil, number == 1 && total == 1:
	case number < 1 || number > total || total > maxParts:
		m.unreadable = "it is a part of a long SMS, but concat-part and concat-total do not say which"
	default:
		m.part = &partOf{reference: signed("concat-ref"), number: number, total: total}
	}
	return m
}
