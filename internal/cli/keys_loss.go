package cli

import (
	"context"
	"fmt"

	"github.com/rs/zerolog"

	"github.com/gqlonce/gqlonce/internal/server"
)

type keysAcceptLoss struct {
	server.RecordsPlace
	Reason string `placeholder:"TEXT" help:"Why, for the log."`
}

func (c *keysAcceptLoss) Run(ctx context.Context, storage server.Storage) error {
	admin, err := storage.OpenAdmin(ctx, c.RecordsPlace)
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
	logger.Warn().Str("outcome", "loss_accepted").Str("lost", timestamp(was.Lost)).Str("store", inert(admin.Location)).
		Str("operator", inert(operator())).Str("reason", inert(c.Reason)).Msg("idempotency")
	_, err = fmt.Printf("The loss at %s is accepted. Keys without a date run again, even if they were used before then.\n", timestamp(was.Lost))
	return err
}
