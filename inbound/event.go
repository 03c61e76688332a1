package inbound

import (
	"context"
	"time"
)

// Event is one verified webhook. Queues store its JSON form, which every later release must read.
type Event struct {
	// Source and ID identify the event. A queue may deliver it again, so a consumer keeps the pair unique.
	Source string `json:"source"`
	ID     string `json:"id"`
	// Tenant chooses the queue.
	Tenant     string    `json:"tenant"`
	ReceivedAt time.Time `json:"receivedAt"`
	// ContentType and Body are as the sender sent them. For an item of a batch, Body is the delivery without the other
	// items, and for a long SMS it is that of the first part.
	ContentType string `json:"contentType,omitempty"`
	Body        []byte `json:"body"`
	// Headers holds what a sender says about the event outside its body, such as Shopify's topic. It is not signed.
	Headers map[string]string `json:"headers,omitempty"`
	// SMS is set if the event is a text message.
	SMS *SMS `json:"sms,omitempty"`
	// Unreadable says why a correctly signed body could not be read, or that parts of a long SMS never came.
	// Such an event is only for inspection.
	Unreadable string `json:"unreadable,omitempty"`
}

// SMS is a text message. Its numbers are in E.164 where they are phone numbers.
type SMS struct {
	From string `json:"from"`
	To   string `json:"to"`
	Text string `json:"text"`
}

// Publisher takes events from the gateway.
type Publisher interface {
	// Publish returns nil only once the event is safely stored, and returns when ctx ends.
	// After an error the event may have been stored all the same.
	Publish(ctx context.Context, event Event) error
}
