package keys

import (
	"context"
	"fmt"

	"github.com/rs/zerolog"

	"github.com/gqlonce/gqlonce/internal/listing"
	"github.com/gqlonce/gqlonce/internal/storage"
)

type acceptLoss struct {
	storage.RecordsPlace
	Reason string `placeholder:"TEXT" help:"Why, for the log."`
}

func (c *acceptLoss) Run(ctx context.Context, settings storage.Settings) error {
	admin, err := settings.OpenAdmin(ctx, c.RecordsPlace)
	if err != nil {
		return err
	}
	defer admin.Close()
	was, err := admin.AcceptLoss(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", admin.Location, err)
	case was.Lost.IsZero():
		return fmt.Errorf("no loss is on record in %s, so nothing was changed. A running instance records one when it next "+
			"looks at the store; if keys are being refused, check REDIS_URL, its database number and --redis-prefix", admin.Location)
	}
	logger := zerolog.Ctx(ctx).Level(zerolog.WarnLevel)
	logger.Warn().Str("outcome", "loss_accepted").Str("lost", listing.Timestamp(was.Lost)).Str("store", listing.Inert(admin.Location)).
		Str("operator", listing.Inert(operator())).Str("reason", listing.Inert(c.Reason)).Msg("idempotency")
	_, err = fmt.Printf("The loss at %s is accepted. Keys without a date run again, even if they were used before then.\n", listing.Timestamp(was.Lost))
	return err
}
