package inbound

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// Content-Type is never signed, so a body's format is told from the body alone.

// content is a body without its byte-order mark and the white space around it.
func content(body []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
}

// parseJSON returns a body's value, or why it is unreadable, in words that do not quote it.
func parseJSON(body []byte) (value gjson.Result, unreadable string) {
	text := content(body)
	switch {
	case len(text) == 0:
		return value, "the body is empty"
	case !utf8.Valid(text):
		return value, "the body is not UTF-8"
	case json.Valid(text): // Unlike gjson's check, this limits nesting.
		if text[0] != '{' && text[0] != '[' {
			return value, "the body is not a JSON object or array"
		}
		return gjson.ParseBytes(text), ""
	}
	unreadable = "the body is not JSON"
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		unreadable += fmt.Sprintf(": see byte %d", syntax.Offset)
	}
	return value, unreadable
}

// formStart is the beginning of a form. Other text that has an equals sign in it, such as XML, does not match.
var formStart = regexp.MustCompile(`^[\w.%+\[\]-]+=`)

// finder returns the value at a path, which is empty if there is none.
type finder func(path string) gjson.Result

// parseFields reads a body that is JSON or a form.
func parseFields(body []byte) (at finder, unreadable string) {
	value, notJSON := parseJSON(body)
	fields, unreadable := formOf(body)
	if fields == nil {
		return value.Get, cmp.Or(unreadable, notJSON)
	}
	return func(path string) gjson.Result {
		name, bracketed := fieldNames(path)
		if !fields.Has(name) {
			name = bracketed
		}
		if len(fields[name]) != 1 { // Of a repeated field, no one value stands for the event.
			return gjson.Result{}
		}
		return gjson.Result{Type: gjson.String, Str: fields.Get(name), Raw: fields.Get(name)}
	}, unreadable
}

// formOf returns the fields of a body that is a form, and what is wrong with it. Any other body has neither.
func formOf(body []byte) (fields url.Values, unreadable string) {
	if !formStart.Match(content(body)) {
		return nil, ""
	}
	text := string(content(body))
	fields, err := parseForm(text)
	if err != nil {
		return nil, "the body is a form that is malformed or has too many fields"
	}
	if plain, _ := url.QueryUnescape(text); !utf8.ValidString(plain) {
		return fields, "the body is a form that is not UTF-8"
	}
	return fields, ""
}

// fieldNames returns the two ways in which a form spells the path a.b, which are a.b and a[b].
func fieldNames(path string) (dotted, bracketed string) {
	dotted = strings.ReplaceAll(path, `\.`, ".")
	first, rest, nested := strings.Cut(dotted, ".")
	if !nested {
		return dotted, dotted
	}
	return dotted, first + "[" + strings.ReplaceAll(rest, ".", "][") + "]"
}

// scalar returns a string, or a number with every digit that was sent. Any other value is "".
func scalar(value gjson.Result) string {
	if value.Type == gjson.Number {
		return value.Raw
	}
	return value.Str
}

// idOf is scalar for an id. Decoding turns every lone surrogate into U+FFFD, so an id with one is left encoded.
func idOf(value gjson.Result) string {
	if strings.ContainsRune(value.Str, utf8.RuneError) {
		return value.Raw
	}
	return scalar(value)
}

// members returns a JSON object's members as form fields. A value that is not a string or null is its JSON text.
func members(object gjson.Result) url.Values {
	fields := url.Values{}
	if !object.IsObject() {
		return fields
	}
	for name, value := range object.ForEach {
		text := value.Raw
		if value.Type == gjson.String || value.Type == gjson.Null {
			text = value.Str
		}
		fields.Add(name.Str, text)
	}
	return fields
}

// parseForm reads form fields. A semicolon is text, which net/url would refuse.
func parseForm(form string) (url.Values, error) {
	fields, err := url.ParseQuery(strings.ReplaceAll(form, ";", "%3B"))
	if err != nil {
		return nil, errors.New("the signature cannot be checked: the form is malformed or has too many fields")
	}
	return fields, nil
}
