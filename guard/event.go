package guard

import (
	"context"
	"log/slog"
	"time"

	"github.com/rs/zerolog"
)

// Outcome is what an [Event] reports.
type Outcome string

// Every keyed call ends in one of these.
const (
	OutcomeAnswered Outcome = "answered"  // the work ran and answered
	OutcomeFailed   Outcome = "failed"    // the work ran and failed
	OutcomeNoEffect Outcome = "no_effect" // the work changed nothing, or was rolled back
	OutcomeNoAnswer Outcome = "no_answer" // the work panicked or timed out, or its response was cut short
	OutcomeReplayed Outcome = "replayed"  // the caller got an earlier answer or failure
	OutcomeRefused  Outcome = "refused"   // the caller got an Error
)

// These report trouble with a record, beside its call's own outcome.
const (
	OutcomeLeaseLost    Outcome = "lease_lost"    // someone else took the key over
	OutcomeWriteDelayed Outcome = "write_delayed" // a write failed, and is retried in the background
	OutcomeWriteLanded  Outcome = "write_landed"  // a delayed write is done
	OutcomeWriteDropped Outcome = "write_dropped" // a delayed write was given up

	OutcomeAnswerDropped Outcome = "answer_dropped" // a delayed write goes on without its answer
)

// OutcomeStoreLost reports that the store has lost records. It belongs to no call.
const OutcomeStoreLost Outcome = "store_lost"

// These are an operator's verdicts.
const (
	OutcomeReleased Outcome = "released"
	OutcomeResolved Outcome = "resolved"
)

// Event is one outcome. It holds no key, input or answer, and a caller controls none of its text.
type Event struct {
	Outcome   Outcome
	Operation string
	RecordID  string
	// Code is set with [OutcomeRefused].
	Code Code
	// Rerun says that the attempt took over from one that failed or left no answer.
	Rerun bool
	// Waited is the time spent waiting for a running duplicate, and StoreTime that spent in store calls.
	Waited, StoreTime time.Duration
	// Err is the store's error, if one was the cause.
	Err error
}

func (e Event) level() zerolog.Level {
	switch {
	case e.Outcome == OutcomeNoAnswer, e.Outcome == OutcomeWriteDropped, e.Outcome == OutcomeStoreLost:
		return zerolog.ErrorLevel
	case e.Outcome == OutcomeLeaseLost, e.Outcome == OutcomeWriteDelayed, e.Outcome == OutcomeAnswerDropped,
		e.Outcome == OutcomeReleased, e.Outcome == OutcomeResolved,
		e.Code == CodeUnavailable, e.Code == CodeOutcomeUnknown:
		return zerolog.WarnLevel
	default:
		return zerolog.InfoLevel
	}
}

// Level is the level at which the guard logs the event, for an Observer that logs with slog.
func (e Event) Level() slog.Level { return slog.LevelWarn * slog.Level(e.level()-zerolog.InfoLevel) }

func (g *Guard) emit(ctx context.Context, e Event) {
	if g.config.Observer != nil {
		g.config.Observer(ctx, e)
	}
	line := g.config.Logger.WithLevel(e.level())
	if !line.Enabled() {
		return
	}
	line.Ctx(ctx).Str("outcome", string(e.Outcome)).Str("operation", e.Operation).Err(e.Err)
	if e.RecordID != "" {
		line.Str("record", e.RecordID)
	}
	if e.Code != "" {
		line.Str("code", string(e.Code))
	}
	if e.Rerun {
		line.Bool("rerun", true)
	}
	if e.Waited > 0 {
		line.Dur("waited", e.Waited)
	}
	line.Msg("idempotency")
}
