package guard

import (
	"context"
	"errors"

	"github.com/gqlonce/gqlonce/internal/adapter"
)

// Adapter is for this module's packages middleware and inbound. Applications have no use for it, and it may change.
func (g *Guard) Adapter() adapter.Guard { return adapted{g} }

// adapted implements [adapter.Guard].
type adapted struct{ guard *Guard }

func (a adapted) Begin(ctx context.Context, request adapter.Request) (adapter.Attempt, error) {
	attempt, refused := a.guard.begin(ctx, request)
	if refused != nil {
		return nil, refused
	}
	return attempt, nil
}

func (a adapted) Expect(ctx context.Context, request *adapter.Request) context.Context {
	return &call{Context: ctx, part: request.Part, guard: a.guard, request: request}
}

func (adapted) WithCall(ctx context.Context, part func(context.Context) string) context.Context {
	c := &call{Context: ctx, part: part}
	if outer := callOf(ctx); outer != nil {
		if c.work = outer.attempt(); c.work != nil {
			c.order = c.work.innerCalls.Add(1)
		}
	}
	return c
}

func (a adapted) Refused(ctx context.Context, operation string, refusal error) {
	if refused, ok := errors.AsType[*Error](refusal); ok {
		a.guard.emit(ctx, Event{Outcome: OutcomeRefused, Operation: operation, Code: refused.Code})
	}
}

func (a adapted) MaxAnswerBytes() int { return a.guard.config.MaxAnswerBytes }
