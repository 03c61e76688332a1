package shop

import (
	"context"
	"log/slog"

	"github.com/rs/zerolog"

	"github.com/gqlonce/gqlonce/guard"
)

// LogTo sends the guard's events to logger, and nothing to zerolog.
func LogTo(logger *slog.Logger, config *guard.Config) {
	config.Logger = new(zerolog.Nop())
	config.Observer = func(ctx context.Context, e guard.Event) {
		logger.Log(ctx, e.Level(), "idempotency", "outcome", e.Outcome, "operation", e.Operation, "record", e.RecordID, "code", e.Code, "error", e.Err)
	}
}
