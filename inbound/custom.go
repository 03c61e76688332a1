package inbound

import (
	"errors"
	"net/http"
)

// Item is one event of a delivery, as a sender of your own reads it. Every field is optional.
type Item struct {
	// ID is one or more values that together identify the event, such as a message's id and its status. Take them from
	// what the signature covers. If there are none or the first is blank, equal deliveries are duplicates for a minute.
	ID []string
	// Body is the event's body. The default is the delivery's.
	Body []byte
	// Headers, SMS and Unreadable become the [Event]'s.
	Headers    map[string]string
	SMS        *SMS
	Unreadable string
}

// NewSender returns a sender of your own, for a provider that delivers by POST. read checks the signature and returns
// the delivery's events. It must be safe for concurrent use, and must not read the request's Body, which it is given.
//
// An error means that the delivery is not authentic, and gives 401. Its text goes to the sender and the log. For an
// authentic body that cannot be parsed, return an item with Unreadable set. With no items, the delivery is acknowledged
// and nothing is published.
func NewSender(read func(r *http.Request, body []byte) ([]Item, error)) (*Sender, error) {
	if read == nil {
		return nil, errors.New("inbound.NewSender: read is required")
	}
	return &Sender{name: "custom", read: func(d delivery) ([]message, error) {
		items, err := read(d.request, d.body)
		if err != nil {
			return nil, err
		}
		messages := make([]message, len(items))
		var size int
		for i, item := range items {
			if item.Body == nil {
				item.Body = d.body
			}
			if size += len(item.Body); tooLarge(i+1, size) {
				return nil, errBatchTooLarge
			}
			messages[i] = item.message()
		}
		if len(messages) == 1 {
			messages[0].signed = string(d.body) // The item's own Body may leave out what tells it from others.
		}
		return messages, nil
	}}, nil
}

func (i Item) message() message {
	m := message{body: i.Body, headers: i.Headers, unreadable: i.Unreadable}
	if i.SMS != nil {
		m.sms = newSMS(i.SMS.From, i.SMS.To, i.SMS.Text)
	}
	if len(i.ID) > 0 {
		m.id = qualify(m.need("Item.ID", i.ID[0]), i.ID[1:]...)
	}
	return m
}
