package commands

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/internal/listing"
	"github.com/gqlonce/gqlonce/internal/storefront/server"
	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

// deadLetter is an event that the queue gave up on, or a forward that the worker did.
type deadLetter struct {
	Stage     string       `json:"stage"`
	Tenant    string       `json:"tenant"`
	Reason    string       `json:"reason"`
	Attempts  int          `json:"attempts"`
	At        time.Time    `json:"at"`
	Message   shop.Message `json:"message,omitzero"`
	Undecoded []byte       `json:"undecoded,omitempty"`
}

// deadFilter chooses dead letters. A flag that is given with an empty value is a mistake, and does not choose all.
type deadFilter struct {
	Workspace *string `placeholder:"NAME" help:"Only this workspace's."`
	Source    *string `placeholder:"NAME" help:"Only this source's."`
	Event     *string `placeholder:"ID" help:"Only those with this event id."`

	tenant string
}

func (f *deadFilter) keep(l deadLetter) (deadLetter, bool) {
	return l, (f.Workspace == nil || f.tenant == l.Tenant) &&
		(f.Source == nil || strings.EqualFold(*f.Source, l.Message.Source)) &&
		(f.Event == nil || *f.Event == l.Message.EventID)
}

func (f *deadFilter) fromQueue(l inbound.DeadLetter) (deadLetter, bool) {
	return f.keep(deadLetter{"queue", l.Event.Tenant, l.Reason, l.Attempts, l.At, shop.NewMessage(l.Event), l.Undecoded})
}

func (f *deadFilter) fromForward(l *shop.Forward) (deadLetter, bool) {
	return f.keep(deadLetter{"forward", l.WorkspaceID, l.Reason, l.Attempts, l.FailedAt, l.Message, nil})
}

func (f *deadFilter) run(ctx context.Context, storage server.Storage, command func(*shop.Shop, inbound.Queue) error) error {
	s, err := storage.OpenExistingShop(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	if f.Workspace != nil {
		acting, err := s.ActForName(ctx, *f.Workspace)
		if err != nil {
			return err
		}
		f.tenant = shop.WorkspaceID(acting)
	}
	queue, err := storage.OpenExistingQueue(ctx, s)
	if err != nil {
		return err
	}
	defer queue.Close()
	return command(s.Shop, queue)
}

type deadLettersList struct {
	deadFilter
	listing.Format
}

func (c *deadLettersList) Run(ctx context.Context, storage server.Storage) error {
	summary := func(l deadLetter) string {
		return listing.Columns(listing.Timestamp(l.At), l.Stage, l.Message.Source, l.Message.EventID, fmt.Sprintf("attempts=%d", l.Attempts), l.Reason)
	}
	return c.run(ctx, storage, func(s *shop.Shop, queue inbound.Queue) error {
		return errors.Join(
			listing.Print(c.Format, listing.Convert(s.FailedForwards(ctx), c.fromForward), summary),
			listing.Print(c.Format, listing.Convert(queue.DeadLetters(ctx), c.fromQueue), summary),
		)
	})
}

type deadLettersRedrive struct{ deadFilter }

func (c *deadLettersRedrive) Run(ctx context.Context, storage server.Storage) error {
	return c.run(ctx, storage, func(s *shop.Shop, queue inbound.Queue) error {
		forwards, forwardsErr := s.RedriveForwards(ctx, kept(c.fromForward))
		events, eventsErr := queue.Redrive(ctx, kept(c.fromQueue))
		_, err := fmt.Printf("Re-driven: %d from the queue, %d to webhooks.\n", events, forwards)
		return errors.Join(forwardsErr, eventsErr, err)
	})
}

func kept[T any](filter func(T) (deadLetter, bool)) func(T) bool {
	return func(letter T) bool {
		_, keep := filter(letter)
		return keep
	}
}
