// Package cli is the gqlonce command line.
package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"regexp"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/gqlonce/gqlonce/internal/adopt"
	"github.com/gqlonce/gqlonce/internal/keys"
	"github.com/gqlonce/gqlonce/internal/storefront/commands"
	"github.com/gqlonce/gqlonce/internal/storefront/server"
)

const description = `gqlonce makes gqlgen mutations safe to retry. It is a Go library, and this tool comes with it.

To add it to a project, run "gqlonce init" there. With no command, this serves the reference storefront, a small shop that shows the library at work.`

var groups = kong.Groups{
	"project":    "For your gqlgen project:",
	"store":      "For the store that keeps your application's keys:",
	"storefront": "For the reference storefront:",
	"storage":    "Where the data is:",
}

type commandLine struct {
	Project    adopt.Commands    `embed:"" group:"project"`
	Keys       keys.Commands     `cmd:"" group:"store" help:"Look into the idempotency keys of any application, and decide unknown outcomes."`
	Storefront commands.Commands `embed:"" group:"storefront"`

	server.Storage `group:"storage"`

	LogLevel string           `env:"LOG_LEVEL" default:"info" help:"The least level that is logged: debug, info, warn or error."`
	Version  kong.VersionFlag `help:"Print the version."`
}

// afterScheme is the part of a URL that may hold a password. kong quotes an argument that it did not expect.
var afterScheme = regexp.MustCompile(`://\S+`)

// Run carries out a command line and returns the exit code: 2 for wrong usage, and 1 for a failure that has none of its own.
func Run(args []string) int {
	var cli commandLine
	parser := kong.Must(&cli, kong.Name("gqlonce"), kong.Vars{"version": "gqlonce " + version()},
		kong.Description(description), groups, kong.ConfigureHelp(kong.HelpOptions{Compact: true, FlagsLast: true}))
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
	if err := command.Run(cli.Storage, cli.Settings); err != nil {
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
