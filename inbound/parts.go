package inbound

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/internal/backoff"
)

// This file joins the parts of a long SMS. Parts meet in a note in the record store, since they may reach different
// gateways. None is acknowledged until its text has been published, so neither a crash nor a lost note loses any text.
// The wait for a part that never comes is ended by the sender's retry, or by a timer in case the sender has given up.

const (
	maxParts = 255
	// partsWait is how long a part waits for the others before it is published without them.
	partsWait = 5 * time.Minute
	// partsApart is the longest time between two parts of one message. A phone uses its references again.
	partsApart = time.Hour
	// A request waits up to partsLinger for the other parts, which mostly spares the sender a retry.
	partsLinger = 2 * time.Second
	partsPoll   = 100 * time.Millisecond
)

var errAwaitingParts = errors.New("this part of a long SMS is waiting for the others; deliver it again")

// partOf says which part of a long SMS a message is.
type partOf struct {
	reference     string
	number, total int
}

// heldPart is a part in a note. Every later release must read it.
type heldPart struct {
	ID     string    `json:"id"`
	Number int       `json:"number"`
	Text   []byte    `json:"text"`
	Body   []byte    `json:"body"`
	Type   string    `json:"type,omitempty"`
	At     time.Time `json:"at"`
	// Event is the id of the event that the part belongs to. It is set once, so that every retry makes the same event.
	Event string `json:"event,omitempty"`
	// Incomplete says that its event lacks parts, and that no late part has completed the message yet.
	Incomplete bool `json:"incomplete,omitempty"`
}

// join returns the message that a part belongs to, or errAwaitingParts.
func (g *Gateway) join(ctx context.Context, source Source, m message) (message, error) {
	records := g.config.Guard.Adapter()
	note := adapter.Request{
		Source: source.Name, Retention: idRetention,
		Key: ownPrefix + "parts-" + digest(m.sms.From, m.sms.To, m.part.reference, strconv.Itoa(m.part.total)),
	}
	own := heldPart{ID: m.id, Number: m.part.number, Text: []byte(m.sms.Text), Body: m.body, Type: label(m.contentType), At: time.Now().UTC()}
	// This is false for a retry, whose part an earlier request has put in the note.
	isOwn := func(p heldPart) bool { return p.ID == own.ID && p.At.Equal(own.At) }
	for until := own.At.Add(min(partsLinger, g.config.Timeout/2)); ; {
		var held, joined []heldPart
		err := await(ctx, func() error {
			return records.Update(ctx, note, func(old []byte) []byte {
				held = nil
				_ = json.Unmarshal(old, &held) // What a note has lost is delivered again.
				held, joined = gather(held, own, m.part.total, time.Now())
				if encoded, err := json.Marshal(held); err == nil && len(encoded) <= records.MaxAnswerBytes() {
					return encoded
				}
				joined = []heldPart{own} // There is no room to wait in.
				joined[0].Event = own.ID
				return old
			})
		})
		if refused, ok := errors.AsType[*guard.Error](err); ok {
			err = causeOf(refused)
		}
		switch {
		case err != nil:
			return m, err
		case joined != nil:
			m.shared = m.shared || slices.ContainsFunc(joined, isOwn)
			return m.joinedFrom(joined), nil
		case time.Now().After(until) || !backoff.Sleep(ctx, partsPoll):
			if slices.ContainsFunc(held, isOwn) {
				time.AfterFunc(partsWait, func() { g.stopWaiting(context.WithoutCancel(ctx), source, m) })
			}
			return m, errAwaitingParts
		}
	}
}

// stopWaiting does for a part what the sender's retry would do.
func (g *Gateway) stopWaiting(ctx context.Context, source Source, m message) {
	ctx, cancel := context.WithTimeout(ctx, g.config.Timeout)
	defer cancel()
	m.shared = true
	if err := contain(func() error { return g.admit(ctx, source, []message{m}, m.body) }); err != nil {
		g.config.Logger.Warn().Ctx(ctx).Str("source", source.Name).Err(err).
			Msg("inbound part of a long SMS is left to the sender's retry")
	}
}

// gather adds a part to those held. It returns the parts of its event in order, or nil while it must wait for more.
func gather(held []heldPart, own heldPart, total int, now time.Time) (all, joined []heldPart) {
	held = slices.DeleteFunc(held, func(p heldPart) bool { return now.Sub(p.At) > idRetention })
	i := slices.IndexFunc(held, func(p heldPart) bool { return p.ID == own.ID })
	if i < 0 {
		i, held = len(held), append(held, own)
	}
	if held[i].Event == "" {
		held = assign(held, &held[i], total, now)
	}
	if held[i].Event == "" {
		return held, nil
	}
	for _, p := range held {
		if p.Event == held[i].Event {
			joined = append(joined, p)
		}
	}
	slices.SortFunc(joined, func(a, b heldPart) int { return cmp.Compare(a.Number, b.Number) })
	return held, joined
}

// assign gives an event to a part and the free parts that came nearest to it, if they are all there or time is up.
// Only then do parts of incomplete events fill the gaps, because they may be left from an earlier message.
func assign(held []heldPart, own *heldPart, total int, now time.Time) []heldPart {
	free := nearest(held, own, func(p *heldPart) bool { return p.Event == "" })
	if len(free) < total && now.Sub(own.At) < partsWait {
		return held
	}
	event := free[slices.Min(slices.Collect(maps.Keys(free)))].ID
	if len(free) > 1 {
		event += ":joined"
	}
	var copies []heldPart // The originals keep their event, for their own retries.
	earlier := nearest(held, own, func(p *heldPart) bool { return p.Incomplete && free[p.Number] == nil })
	if delete(earlier, own.Number); len(earlier) > 0 && len(free)+len(earlier) == total {
		event = own.ID + ":completed"
		for _, p := range earlier {
			p.Incomplete = false
			copies = append(copies, *p)
			copies[len(copies)-1].Event = event
		}
	}
	for _, p := range free {
		p.Event, p.Incomplete = event, len(free)+len(copies) < total
	}
	return append(held, copies...)
}

// nearest returns own and, for each other number, the eligible part that came nearest to it in time.
func nearest(held []heldPart, own *heldPart, eligible func(*heldPart) bool) map[int]*heldPart {
	apart := func(p *heldPart) time.Duration { return p.At.Sub(own.At).Abs() }
	chosen := map[int]*heldPart{own.Number: own}
	for i := range held {
		p := &held[i]
		if other := chosen[p.Number]; eligible(p) && apart(p) <= partsApart && (other == nil || apart(p) < apart(other)) {
			chosen[p.Number] = p
		}
	}
	return chosen
}

// joinedFrom is the message that parts make. A gap in its text is marked with U+FFFD.
func (m message) joinedFrom(parts []heldPart) message {
	texts := slices.Repeat([]string{"\uFFFD"}, m.part.total)
	for _, p := range parts {
		texts[p.Number-1] = string(p.Text)
	}
	if len(parts) < m.part.total {
		m.unreadable = fmt.Sprintf("the SMS is incomplete: only %d of its %d parts came", len(parts), m.part.total)
	}
	m.id, m.body, m.contentType = parts[0].Event, parts[0].Body, parts[0].Type
	m.sms, m.part = &SMS{From: m.sms.From, To: m.sms.To, Text: strings.Join(texts, "")}, nil
	return m
}
