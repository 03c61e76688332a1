// Package worker turns queued events into inbox rows, debits, auto-replies and calls to webhooks, and finishes
// what requests left pending.
// Any number of workers may share a queue and a shop, and any may be killed at any moment.
package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/internal/backoff"
	"github.com/gqlonce/gqlonce/internal/storefront/egress"
	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

// Run works until ctx ends, and lets what it has started finish. It logs to ctx's logger.
func Run(ctx context.Context, s *shop.Shop, queue inbound.Queue, policy egress.Policy) error {
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error {
		return queue.Consume(ctx, func(ctx context.Context, event inbound.Event) error { return handle(ctx, s, event) })
	})
	tasks.Go(func() error {
		f := &forwarder{shop: s, client: policy.Client(forwardsAtOnce)}
		defer f.wait()
		return repeat(ctx, forwardPoll, "cannot look for forwards", f.startLanes)
	})
	tasks.Go(func() error { return repeat(ctx, time.Hour, "cannot prune twins", s.PruneTwins) })
	tasks.Go(func() error { return FinishPending(ctx, s) })
	return tasks.Wait()
}

// handle is safe to repeat, and a repeat finishes what an earlier call left undone.
func handle(ctx context.Context, s *shop.Shop, event inbound.Event) error {
	ctx = shop.ActFor(ctx, event.Tenant)
	receipt, err := s.Receive(ctx, event)
	if _, refused := errors.AsType[*shop.Error](err); refused {
		return fmt.Errorf("%w: %w", err, inbound.ErrDeadLetter)
	}
	if err != nil || receipt.Reply == nil || event.SMS == nil {
		return err
	}
	err = s.SendReply(ctx, receipt, event.SMS.From)
	if e, ok := errors.AsType[*shop.Error](err); ok && e.Code != shop.SMSUnconfirmed {
		zerolog.Ctx(ctx).Warn().Str("messageId", receipt.MessageID).Str("code", string(e.Code)).Err(err).Msg("auto-reply given up")
		return nil
	}
	return err
}

// repeat runs a task now and then at intervals, until ctx ends. It logs the first failure of each run of failures.
func repeat(ctx context.Context, interval time.Duration, complaint string, task func(context.Context) error) error {
	for failing := false; ; {
		err := task(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			zerolog.Ctx(ctx).Warn().Err(err).Msg(complaint)
		}
		failing = err != nil
		if !backoff.Sleep(ctx, interval) {
			return nil
		}
	}
}
