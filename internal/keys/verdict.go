package keys

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"

	"github.com/rs/zerolog"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/listing"
	"github.com/gqlonce/gqlonce/internal/storage"
)

type verdict struct {
	namedKey
	Reason string `placeholder:"TEXT" help:"Why. The record keeps it."`
}

type release struct{ verdict }

func (c *release) Run(ctx context.Context, settings storage.Settings) error {
	return c.give(ctx, settings, guard.Admin.Release, guard.OutcomeReleased, "A retry runs.")
}

type resolve struct{ verdict }

func (c *resolve) Run(ctx context.Context, settings storage.Settings) error {
	return c.give(ctx, settings, guard.Admin.Resolve, guard.OutcomeResolved, "A retry gets RESULT_UNAVAILABLE.")
}

type ruling func(admin guard.Admin, ctx context.Context, id, by, reason string) (guard.Record, error)

func (v verdict) give(ctx context.Context, settings storage.Settings, rule ruling, outcome guard.Outcome, consequence string) error {
	return v.run(ctx, settings, func(admin *storage.Admin, r keyRecord) error {
		was, err := rule(admin.Admin, ctx, r.ID, operator(), v.Reason)
		if errors.Is(err, guard.ErrWrongState) {
			return fmt.Errorf("%s: %w. %s", r.ID, err, newKeyRecord(was).meaning())
		}
		if err != nil {
			return fmt.Errorf("%s: %w", r.ID, err)
		}
		v.log(ctx, outcome, was, admin.Location)
		_, err = fmt.Printf("%s was %s, and is %s. %s\n", r.ID, was.State, outcome, consequence)
		return err
	})
}

// log ignores LOG_LEVEL: a record expires, or is replaced when its key runs, and this line is then all that is left.
func (v verdict) log(ctx context.Context, outcome guard.Outcome, was guard.Record, location string) {
	logger := zerolog.Ctx(ctx).Level(zerolog.WarnLevel)
	line := logger.Warn().Str("outcome", string(outcome)).Str("record", was.RecordID).
		Str("was", string(was.State)).Str("started", listing.Timestamp(was.Started))
	for _, field := range [][2]string{
		{"operation", was.Operation}, {"scope", cmp.Or(was.Scope, v.Scope)}, {"reference", was.Reference},
		{"store", location}, {"operator", operator()}, {"reason", v.Reason},
	} {
		if field[1] != "" {
			line.Str(field[0], listing.Inert(field[1]))
		}
	}
	line.Msg("idempotency")
}

// operator is who runs the command, as user@host.
func operator() string {
	name := fmt.Sprint("uid ", os.Getuid()) // A container may have no name for it.
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	return cmp.Or(os.Getenv("SUDO_USER"), name) + "@" + host
}
