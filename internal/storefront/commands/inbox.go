package commands

import (
	"context"
	"fmt"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/internal/listing"
	"github.com/gqlonce/gqlonce/internal/storefront/server"
	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

type inWorkspace struct {
	Workspace string `required:"" placeholder:"NAME" help:"The workspace's name."`
}

// run opens the shop for one command, which acts for the workspace.
func (w inWorkspace) run(ctx context.Context, storage server.Storage, command func(context.Context, *shop.Shop) error) error {
	return withShop(ctx, storage, func(s *shop.Shop) error {
		ctx, err := s.ActForName(ctx, w.Workspace)
		if err != nil {
			return err
		}
		return command(ctx, s)
	})
}

type inboxList struct {
	inWorkspace
	listing.Format
}

func (c *inboxList) Run(ctx context.Context, storage server.Storage) error {
	return c.run(ctx, storage, func(ctx context.Context, s *shop.Shop) error {
		return listing.Print(c.Format, s.Inbox(ctx), func(e *shop.InboxEntry) string {
			return listing.Columns(listing.Timestamp(e.ReceivedAt), e.Source, e.EventID, gist(e.Message))
		})
	})
}

type twinsList struct {
	inWorkspace
	listing.Format
}

func (c *twinsList) Run(ctx context.Context, storage server.Storage) error {
	return c.run(ctx, storage, func(ctx context.Context, s *shop.Shop) error {
		return listing.Print(c.Format, s.Twins(ctx), func(t *inbound.Twin) string {
			columns := []string{listing.Timestamp(t.At), t.Source, t.EventID, "first at " + listing.Timestamp(t.FirstAt), "lock " + t.LockKey}
			if t.Differs {
				columns = append(columns, "body differs")
			}
			return listing.Columns(columns...)
		})
	})
}

// gist is the start of what a message says.
func gist(m shop.Message) string {
	switch {
	case m.Unreadable != "":
		return fmt.Sprintf("unreadable: %q", m.Unreadable)
	case m.SMS != nil:
		return fmt.Sprintf("%q to %q: %.160q", m.SMS.From, m.SMS.To, m.SMS.Text)
	default:
		return fmt.Sprintf("%.80q", m.Body)
	}
}
