package worker

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

const (
	forwardPoll = 200 * time.Millisecond
	// forwardsAtOnce is for each workspace.
	forwardsAtOnce = 8
	// forwardLease leaves time to record a call that took all of callTimeout.
	forwardLease = callTimeout + 10*time.Second
)

// forwarder gives each workspace that has forwards due a lane of its own, so that no webhook waits for another.
type forwarder struct {
	shop   *shop.Shop
	client *http.Client

	lanes sync.WaitGroup
	busy  sync.Map // the ids of the workspaces that have a lane
}

func (f *forwarder) startLanes(ctx context.Context) error {
	workspaces, err := f.shop.WorkspacesToForward(ctx)
	for _, id := range workspaces {
		if _, busy := f.busy.LoadOrStore(*id, true); !busy {
			f.lanes.Go(func() {
				defer f.busy.Delete(*id)
				f.runLane(shop.ActFor(ctx, *id))
			})
		}
	}
	return err
}

func (f *forwarder) wait() {
	f.lanes.Wait()
	f.client.CloseIdleConnections()
}

func (f *forwarder) runLane(ctx context.Context) {
	for ctx.Err() == nil {
		sent, err := f.sendBatch(ctx)
		if err != nil {
			zerolog.Ctx(ctx).Warn().Str("workspace", shop.WorkspaceID(ctx)).Err(err).Msg("cannot claim or record forwards")
		}
		if err != nil || sent == 0 {
			return
		}
	}
}

// sendBatch outlasts ctx, since a call that is cut short has to be made again.
func (f *forwarder) sendBatch(ctx context.Context) (int, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), forwardLease)
	defer cancel()
	webhook, err := f.shop.Webhook(ctx)
	if webhook == nil {
		return 0, err
	}
	forwards, err := f.shop.ClaimForwards(ctx, forwardsAtOnce, forwardLease)
	if err != nil {
		return 0, err
	}
	var calls errgroup.Group
	for _, forward := range forwards {
		calls.Go(func() error {
			failure := call(ctx, f.client, webhook, forward.Message)
			if failure != nil {
				zerolog.Ctx(ctx).Warn().Str("workspace", forward.WorkspaceID).Str("messageId", forward.Message.ID).
					Int("attempts", forward.Attempts).Bool("givenUp", forward.Attempts >= shop.MaxForwardAttempts).
					Err(failure).Msg("forward failed")
			}
			return f.shop.FinishForward(ctx, forward, failure)
		})
	}
	return len(forwards), calls.Wait()
}
