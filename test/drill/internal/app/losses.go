package app

import (
	"context"
	"io"
	"time"

	"github.com/rs/zerolog"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/test/drill/internal/ledger"
)

// lossLogger notes the store's errors. It logs only one, when this instance is the first that it knows of to find a loss.
func lossLogger(notes *ledger.Writer) zerolog.Logger {
	return zerolog.New(io.Discard).Level(zerolog.ErrorLevel).Hook(zerolog.HookFunc(func(*zerolog.Event, zerolog.Level, string) {
		notes.Note(ledger.LossNoticed, 0, "")
	}))
}

// acceptLoss does what an operator would, until it succeeds or ctx ends.
func acceptLoss(ctx context.Context, g *guard.Guard) {
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		if _, err := g.Admin().AcceptLoss(ctx); err == nil {
			return
		}
	}
}
