package worker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

const (
	pendingPoll = 5 * time.Second
	// pendingAtOnce is for each kind of row.
	pendingAtOnce = 8
	finishTimeout = 30 * time.Second
	// pendingLease outlasts finishTimeout. It is also the wait between two attempts on one row.
	pendingLease = time.Minute
)

// FinishPending finishes the payments, top-ups and text messages that their requests left pending, until ctx ends.
// Run does this too.
func FinishPending(ctx context.Context, s *shop.Shop) error {
	return repeat(ctx, pendingPoll, "cannot look for pending work", func(ctx context.Context) error {
		for {
			claimed, err := s.ClaimUnfinished(ctx, pendingAtOnce, pendingLease)
			var batch sync.WaitGroup
			for _, row := range claimed {
				batch.Go(func() { finish(ctx, s, row) })
			}
			batch.Wait()
			if len(claimed) == 0 {
				return err
			}
		}
	})
}

func finish(ctx context.Context, s *shop.Shop, row *shop.Unfinished) {
	ctx, cancel := context.WithTimeout(ctx, finishTimeout)
	defer cancel()
	about := zerolog.Ctx(ctx).With().Str("workspace", row.WorkspaceID).Str("id", row.ID).Str("downstreamKey", row.DownstreamKey)
	if row.OrderID != "" {
		about = about.Str("orderId", row.OrderID)
	}
	logger := about.Logger()

	status, err := s.Finish(ctx, row)
	switch e, fromShop := errors.AsType[*shop.Error](err); {
	case err == nil:
		logger.Info().Str("status", status).Msg("pending work finished")
	case fromShop && e.Code == shop.SMSOutcomeUnknown:
		logger.Error().Err(err).Msg("pending work given up")
	default:
		logger.Warn().Err(err).AnErr("cause", errors.Unwrap(err)).Msg("pending work is still unconfirmed")
	}
}
