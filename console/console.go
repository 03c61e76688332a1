// Package console is a web console for whoever is on call. It shows how the store stands, finds keys, says what happened
// to them, and takes verdicts. It never shows an answer, an input or a client's key.
//
// The console signs nobody in. Mount it behind the application's own sign-in, for people who may see the keys of every
// tenant and decide whether work runs again:
//
//	pages, err := console.New(console.Config{Guard: g, Prefix: "/admin/gqlonce", Operator: staffName})
//	mux.Handle("/admin/gqlonce/", requireStaff(pages))
//
// Its pages are rendered on the server. They run no script and load nothing from another host.
package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/rs/zerolog"
	"github.com/rs/zerolog/log"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/triage"
	"github.com/gqlonce/gqlonce/step"
)

// Config holds a console's settings. Guard and Operator are required.
type Config struct {
	// Guard is the application's guard.
	Guard *guard.Guard

	// Operator names the person who is signed in, for the record of each verdict. If it returns "", the request is
	// refused. Take the name from the session, and never from something that a client can set.
	Operator func(*http.Request) string

	// Prefix is the path under which browsers see the console, such as "/admin/gqlonce". The default is the root.
	// A router or a proxy may strip it or leave it.
	Prefix string

	// ReadOnly hides and refuses verdicts, and the acceptance of a loss.
	ReadOnly bool

	// Journal lets a key's page list its steps.
	Journal *step.Journal

	// Directory lets an operator search by the application's own ids and names.
	Directory Directory

	// Name is shown on every page, to tell one store or environment from another.
	Name string

	// Logger gets a warning for each verdict, with its operator and reason, whatever its level.
	// The default is zerolog's global logger.
	Logger *zerolog.Logger
}

// Directory leads from what a customer knows to a key. Each method returns "" for text that means nothing to it.
type Directory interface {
	// Record returns the record id or a downstream key of the request that made an object, such as an order.
	Record(ctx context.Context, id string) (string, error)
	// Scope returns what [guard.Config.Scope] gives for a caller who has that name.
	Scope(ctx context.Context, name string) (string, error)
}

var plainPath = regexp.MustCompile(`^(/[\w~@-][\w.~@-]*)*$`)

// New returns the console, or an error that names each wrong setting. It does not call the store.
func New(config Config) (http.Handler, error) {
	if config.Prefix = strings.Trim(config.Prefix, "/ "); config.Prefix != "" {
		config.Prefix = "/" + config.Prefix
	}
	if config.Logger == nil {
		config.Logger = &log.Logger
	}
	if err := config.validate(); err != nil {
		return nil, fmt.Errorf("console.Config: %w", err)
	}
	return newHandler(config, triage.Desk{
		Admin: config.Guard.Admin(), Directory: config.Directory, Logger: *config.Logger, Location: config.Name,
	}), nil
}

func (c Config) validate() error {
	var errs []error
	if c.Guard == nil {
		errs = append(errs, errors.New("Guard is required"))
	}
	if c.Operator == nil {
		errs = append(errs, errors.New("Operator is required: give a function that names the person whom your sign-in has let through"))
	}
	if !plainPath.MatchString(c.Prefix) {
		errs = append(errs, fmt.Errorf("Prefix is %q: it must be a plain path, such as /admin/gqlonce", c.Prefix))
	}
	return errors.Join(errs...)
}
