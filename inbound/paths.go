package inbound

import (
	"cmp"
	"strconv"

	"github.com/tidwall/gjson"
)

// This file reads a verified delivery by the paths and headers that an HMACConfig names.

func (c HMACConfig) messages(d delivery) ([]message, error) {
	var items batch
	if lists := listsOn(cmp.Or(c.IDPath, c.TextPath)); len(lists) > 0 {
		var err error
		if _, unreadable := parseJSON(d.body); unreadable == "" {
			err = split(string(content(d.body)), lists, items.add)
		} else if fields, _ := formOf(d.body); fields != nil {
			err = splitForm(fields, lists, items.add)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(items.bodies) <= 1 {
		return []message{c.message(d, d.body, 0)}, nil
	}
	messages := make([]message, len(items.bodies))
	for i, body := range items.bodies {
		messages[i] = c.message(d, []byte(body), i)
	}
	keepApart(messages)
	return messages, nil
}

// message reads the event at a place in its delivery.
func (c HMACConfig) message(d delivery, body []byte, place int) message {
	find, unreadable := parseFields(body)
	at := func(path string) gjson.Result {
		if path == "" {
			return gjson.Result{}
		}
		return find(path)
	}
	m := message{body: body, unreadable: unreadable, sentAt: scalar(at(c.TimestampPath)), headers: map[string]string{}}
	for _, name := range c.PassHeaders {
		if value := d.header.Get(name); value != "" {
			m.headers[name] = value
		}
	}
	from, to, text := scalar(at(c.FromPath)), scalar(at(c.ToPath)), at(c.TextPath)
	if from != "" && to != "" && (text.Type == gjson.String || text.Type == gjson.Number) {
		m.sms = newSMS(from, to, scalar(text))
	}

	var pieces []string
	if c.IDPath != "" {
		pieces = append(pieces, m.need(c.IDPath, idOf(at(c.IDPath))))
	}
	for _, path := range c.DetailPaths {
		pieces = append(pieces, m.need(path, detailOf(at(path))))
	}
	for _, name := range c.IDHeaders {
		pieces = append(pieces, m.need(name, d.header.Get(name)))
	}
	if c.IDPath == "" && len(pieces) > 0 && place > 0 { // The items of a batch share its headers.
		pieces = append(pieces, strconv.Itoa(place))
	}
	if len(pieces) > 0 {
		m.compose(len(c.IDHeaders) > 0, pieces...)
	} else if m.sms != nil && c.TimestampPath != "" {
		m.need(c.TimestampPath, m.sentAt)
	}
	return m
}

// detailOf is idOf for a value that only tells events apart, which true and false also do.
func detailOf(value gjson.Result) string {
	if value.IsBool() {
		return value.Raw
	}
	return idOf(value)
}
