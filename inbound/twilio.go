package inbound

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	signedSid    = regexp.MustCompile(`(OriginalReplied)?(?:Message|Sms)Sid=?([A-Z]{2}[0-9a-f]{32})`)
	signedStatus = regexp.MustCompile(`(?:Message|Sms)Status=?(received)?`)
	signedHash   = regexp.MustCompile(`[?&]bodySHA256=[0-9a-fA-F]{64}$`)
	signedRetry  = regexp.MustCompile(`(?s)^(.*RetryCount=?)[0-9]+`)
	wholeSid     = regexp.MustCompile(`^[A-Z]{2}[0-9a-f]{32}$`)

	errTwilioSignature = errors.New("the signature does not match: check the auth token, and that the public URL is the one that Twilio calls")
)

// Twilio returns the sender for Twilio's messages and status callbacks. A secret is the account's auth token, or the
// secret of the shared key that signs its webhooks.
//
// Twilio signs the URL that it calls, which a proxy hides, so publicURL is that whole URL.
// Its query and fragment are ignored: the query is taken from each request.
func Twilio(publicURL string, secrets ...string) (*Sender, error) {
	urls, urlErr := signedURLs(publicURL)
	keys, err := newKeyring(secrets)
	if err = errors.Join(urlErr, err); err != nil {
		return nil, fmt.Errorf("inbound.Twilio: %w", err)
	}
	return &Sender{
		name: "twilio", read: single(twilio{keys, urls}.read), usesQuery: true,
		xmlReply: "<Response/>", // Twilio would send plain text on as an SMS.
	}, nil
}

// signedURLs spells a URL without and with its port, since Twilio may sign either.
func signedURLs(publicURL string) ([]string, error) {
	u, err := url.Parse(strings.TrimSpace(publicURL))
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the public URL must be whole, as in https://example.com/inbound/sms")
	}
	origin := u.Scheme + "://" + strings.TrimSuffix(u.Host, ":"+u.Port())
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return []string{origin + u.EscapedPath(), origin + ":" + port + u.EscapedPath()}, nil
}

type twilio struct {
	keys keyring
	urls []string
}

func (t twilio) read(d delivery) (message, error) {
	header := d.header.Get("X-Twilio-Signature")
	if header == "" {
		return message{}, errMissing("the header X-Twilio-Signature")
	}
	query, err := parseForm(d.query)
	if err != nil {
		return message{}, err
	}

	var fields url.Values
	var signed, unreadable string
	if d.query != "" {
		signed = "?" + d.query
	}
	switch {
	case query.Has("bodySHA256"):
		if !hashes(d.body, query.Get("bodySHA256")) {
			return message{}, errSignature
		}
		object, why := parseJSON(d.body)
		fields, unreadable = members(object), why
	case d.inQuery:
		fields = query
	default:
		if fields, err = parseForm(string(d.body)); err != nil {
			return message{}, err
		}
		signed += twilioText(fields)
	}

	signature := decoded(base64.StdEncoding.DecodeString(header))
	sign := hmacOf(sha1.New)
	if len(signature) == sha256.Size { // The header that names the algorithm says no more than this.
		sign = hmacOf(sha256.New)
	}
	if !slices.ContainsFunc(t.urls, func(u string) bool { return t.keys.made(sign, []byte(u+signed), signature) }) {
		return message{}, errTwilioSignature
	}
	switch {
	case query.Has("bodySHA256"):
		signed = twilioText(fields)
	case signedHash.MatchString(signed): // A JSON delivery's query, cut into a form.
		return message{}, errSignature
	}
	m, err := twilioMessage(fields, firstTry(signed))
	if m.unreadable = unreadable; query.Has("bodySHA256") && len(fields) == 0 {
		m.signed = d.query // The body is no object, and the query has its hash.
	}
	return m, err
}

// firstTry is a signed text as it was when Twilio Conversations first sent it.
func firstTry(text string) string {
	if !strings.Contains(text, "RetryCount") {
		return text
	}
	return signedRetry.ReplaceAllString(text, "${1}0")
}

func twilioText(fields url.Values) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		for _, value := range slices.Compact(slices.Sorted(slices.Values(fields[name]))) {
			text.WriteString(name)
			text.WriteString(value)
		}
	}
	return text.String()
}

// twilioMessage takes the id from the signed text, in which fields have nothing between them: a copy that is cut at
// other places has other fields, but the same signature and so must have the same id.
func twilioMessage(fields url.Values, text string) (message, error) {
	sid, sids := cmp.Or(fields.Get("MessageSid"), fields.Get("SmsSid")), sidsIn(text)
	if len(sids) > 0 {
		if !wholeSid.MatchString(sid) {
			return message{}, errSignature
		}
		sid = sids[0]
	}
	// Every callback about a message has its sid.
	m := message{id: qualify(sid, digest(text)), signed: text}
	if len(sids) <= 1 && onlyReceived(text) {
		m.id = qualify(sid)
	}
	status := cmp.Or(fields.Get("MessageStatus"), fields.Get("SmsStatus"), "received")
	if isTwilioSMS(fields.Has) && status == "received" {
		m.sms = newSMS(fields.Get("From"), fields.Get("To"), fields.Get("Body"))
	}
	return m, nil
}

func isTwilioSMS(has func(field string) bool) bool {
	return has("From") && (has("Body") || has("NumMedia")) && !has("EventType")
}

// onlyReceived reports whether no cut of a signed text could be a callback that Twilio sent.
func onlyReceived(text string) bool {
	return isTwilioSMS(func(field string) bool { return strings.Contains(text, field) }) &&
		!slices.ContainsFunc(signedStatus.FindAllStringSubmatch(text, -1), func(match []string) bool { return match[1] == "" })
}

// sidsIn returns each sid that a signed text may give as its own. There are several if an SMS spells one out.
func sidsIn(text string) (sids []string) {
	for _, match := range signedSid.FindAllStringSubmatch(text, -1) {
		if match[1] == "" {
			sids = append(sids, match[2])
		}
	}
	return slices.Compact(sids)
}
