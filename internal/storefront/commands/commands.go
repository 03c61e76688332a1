// Package commands is the storefront's part of the command line.
package commands

import (
	"context"
	"fmt"
	"os"

	"github.com/gqlonce/gqlonce/internal/storefront/server"
	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

// Commands are embedded in the command line.
type Commands struct {
	Serve     serve `cmd:"" default:"withargs" help:"Serve the storefront. This is the default command."`
	Worker    work  `cmd:"" help:"Handle queued events, and serve nothing."`
	Workspace struct {
		Create   workspaceCreate   `cmd:"" help:"Print a new token for a workspace, creating the workspace if need be."`
		Customer workspaceCustomer `cmd:"" help:"Print a token for one customer, which a browser may hold. It can only place, pay and read that customer's orders."`
	} `cmd:"" help:"Manage workspaces."`
	Token  tokenCommands  `cmd:"" help:"List and revoke tokens."`
	Source sourceCommands `cmd:"" help:"Manage the senders of inbound events."`
	Inbox  struct {
		List inboxList `cmd:"" help:"List a workspace's messages, oldest first."`
	} `cmd:"" help:"Read inbound messages."`
	Twins struct {
		List twinsList `cmd:"" help:"List the deliveries that were dropped as duplicates in the last 30 days."`
	} `cmd:"" help:"Export dropped duplicates."`
	DeadLetters struct {
		List    deadLettersList    `cmd:"" help:"List the events and forwards that were given up on."`
		Redrive deadLettersRedrive `cmd:"" help:"Give them fresh attempts."`
	} `cmd:"" help:"Manage dead letters."`
	Stores struct {
		Move storesMove `cmd:"" help:"Make the stores that REDIS_URL and AMQP_URL name the shop's own. No key or event is copied."`
	} `cmd:"" help:"Change where the shop keeps its keys and its queue."`
}

type serve struct{ server.Config }

func (c *serve) Run(ctx context.Context, storage server.Storage) error {
	return server.Run(ctx, storage, c.Config, os.Stdout)
}

type work struct{ server.WorkerConfig }

func (c *work) Run(ctx context.Context, storage server.Storage) error {
	return server.RunWorker(ctx, storage, c.WorkerConfig, os.Stdout)
}

type storesMove struct {
	Same bool `help:"This is another address of the same Redis, so its other addresses stay valid."`
}

func (c *storesMove) Run(ctx context.Context, storage server.Storage) error {
	return storage.MoveStores(ctx, c.Same, os.Stdout)
}

// withShop opens a shop that exists for one command.
func withShop(ctx context.Context, storage server.Storage, command func(*shop.Shop) error) error {
	opened, err := storage.OpenExistingShop(ctx)
	if err != nil {
		return err
	}
	defer opened.Close()
	return command(opened.Shop)
}

type workspaceCreate struct {
	Name    string `arg:"" help:"The workspace's name."`
	Sandbox bool   `default:"true" negatable:"" help:"Start a new workspace active, with USD 20 in its wallet."`
}

func (c *workspaceCreate) Run(ctx context.Context, storage server.Storage) error {
	s, err := storage.OpenShop(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	issue := s.IssueUnfundedToken
	if c.Sandbox {
		issue = s.IssueToken
	}
	token, created, err := issue(ctx, c.Name)
	if err != nil {
		return err
	}
	if !created {
		fmt.Fprintf(os.Stderr, "The workspace %q exists. This is one more token for it.\n", c.Name)
	}
	_, err = fmt.Println(token)
	return err
}

type workspaceCustomer struct {
	Name     string `arg:"" help:"The workspace's name."`
	Customer string `arg:"" help:"Your own name for the customer, such as a user id."`
}

func (c *workspaceCustomer) Run(ctx context.Context, storage server.Storage) error {
	return withShop(ctx, storage, func(s *shop.Shop) error {
		ctx, err := s.ActForName(ctx, c.Name)
		if err != nil {
			return err
		}
		token, err := s.IssueCustomerToken(ctx, c.Customer)
		if err != nil {
			return err
		}
		_, err = fmt.Println(token)
		return err
	})
}
