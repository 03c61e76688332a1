// Package cli is the gqlonce command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/gqlonce/gqlonce/internal/adopt"
	"github.com/gqlonce/gqlonce/internal/server"
	"github.com/gqlonce/gqlonce/internal/shop"
)

type commands struct {
	server.Storage
	adopt.Commands

	LogLevel string           `env:"LOG_LEVEL" default:"info" help:"The least level that is logged: debug, info, warn or error."`
	Version  kong.VersionFlag `help:"Print the version."`

	Serve     serve `cmd:"" default:"withargs" help:"Serve the storefront. This is the default command."`
	Worker    work  `cmd:"" help:"Handle queued events, and serve nothing."`
	Workspace struct {
		Create   workspaceCreate   `cmd:"" help:"Print a new token for a workspace, creating the workspace if need be."`
		Customer workspaceCustomer `cmd:"" help:"Print a token for one customer, which a browser may hold. It can only place, pay and read that customer's orders."`
	} `cmd:"" help:"Manage workspaces."`
	Keys   keysCommands   `cmd:"" help:"Look into the idempotency keys of any application, and decide unknown outcomes."`
	Source sourceCommands `cmd:"" help:"Manage the senders of inbound events."`
	Inbox  struct {
		List inboxList `cmd:"" help:"List a workspace's messages, oldest first."`
	} `cmd:"" help:"Read inbound messages."`
	Twins struct {
		List twinsList `cmd:"" help:"List the deliveries that were dropped as twins in the last 30 days."`
	} `cmd:"" help:"Export dropped twins."`
	DeadLetters struct {
		List    deadLettersList    `cmd:"" help:"List the events and forwards that were given up on."`
		Redrive deadLettersRedrive `cmd:"" help:"Give them fresh attempts."`
	} `cmd:"" help:"Manage dead letters."`
}

// afterScheme is the part of a URL that may hold a password. kong quotes an argument that it did not expect.
var afterScheme = regexp.MustCompile(`://\S+`)

// Run carries out a command line and returns the exit code: 2 for wrong usage, and 1 for a failure that has none of its own.
func Run(args []string) int {
	var cli commands
	parser := kong.Must(&cli, kong.Name("gqlonce"), kong.Vars{"version": "gqlonce " + version()},
		kong.Description("A storefront whose GraphQL mutations are safe to retry. `gqlonce serve --help` lists its settings."))
	trimEnvironment(parser.Model.Node)
	command, err := parser.Parse(args)
	if err != nil {
		parser.Errorf("%s (see --help)", afterScheme.ReplaceAllString(err.Error(), "://…"))
		return 2
	}
	logger, err := setUpLogging(cli.LogLevel)
	if err != nil {
		parser.Errorf("%s", err)
		return 2
	}

	ctx, stop := signal.NotifyContext(logger.WithContext(context.Background()), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	command.BindTo(ctx, (*context.Context)(nil))
	if err := command.Run(cli.Storage); err != nil {
		parser.Errorf("%s", err)
		if own := kong.ExitCoder(nil); errors.As(err, &own) {
			return own.ExitCode()
		}
		return 1
	}
	return 0
}

// trimEnvironment drops the space around each flag's variable, and makes a blank one mean the default.
// Otherwise HOST= in a compose file would listen on every interface.
func trimEnvironment(node *kong.Node) {
	for _, flag := range node.Flags {
		for _, name := range flag.Envs {
			if value := strings.TrimSpace(os.Getenv(name)); value == "" {
				_ = os.Unsetenv(name)
			} else {
				_ = os.Setenv(name, value)
			}
		}
	}
	for _, child := range node.Children {
		trimEnvironment(child)
	}
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

type serve struct{ server.Config }

func (c *serve) Run(ctx context.Context, storage server.Storage) error {
	return server.Run(ctx, storage, c.Config, os.Stdout)
}

type work struct{ server.WorkerConfig }

func (c *work) Run(ctx context.Context, storage server.Storage) error {
	return server.RunWorker(ctx, storage, c.WorkerConfig, os.Stdout)
}

// withShop opens the shop for one command.
func withShop(ctx context.Context, storage server.Storage, command func(*shop.Shop) error) error {
	opened, err := storage.OpenShop(ctx)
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
	return withShop(ctx, storage, func(s *shop.Shop) error {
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
	})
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
