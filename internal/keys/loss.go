package keys

import (
	"context"
	"errors"
	"fmt"

	"github.com/gqlonce/gqlonce/internal/listing"
	"github.com/gqlonce/gqlonce/internal/storage"
	"github.com/gqlonce/gqlonce/internal/triage"
)

type acceptLoss struct {
	storage.RecordsPlace
	Reason string `placeholder:"TEXT" help:"Why, for the log."`
}

func (c *acceptLoss) Run(ctx context.Context, env Environment) error {
	return env.with(ctx, c.RecordsPlace, func(d *desk) error {
		was, err := d.AcceptLoss(ctx, operator(), c.Reason)
		switch {
		case errors.Is(err, triage.ErrNoLoss):
			return fmt.Errorf("%w in %s, so nothing was changed. A running instance records one when it next "+
				"looks at the store; if keys are being refused, check REDIS_URL, its database number and --redis-prefix", err, d.Location)
		case err != nil:
			return fmt.Errorf("%s: %w", d.Location, err)
		}
		_, err = fmt.Printf("The loss at %s is accepted. Keys without a date run again, even if they were used before then.\n", listing.Timestamp(was.Lost))
		return err
	})
}
