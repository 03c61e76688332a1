package server

import (
	"context"
	"fmt"
	"io"

	"github.com/gqlonce/gqlonce/internal/storefront/egress"
	"github.com/gqlonce/gqlonce/internal/storefront/worker"
)

// WorkerConfig holds the worker's settings.
type WorkerConfig struct {
	WebhookAllowPrivate bool `env:"WEBHOOK_ALLOW_PRIVATE" help:"Let webhooks reach private, loopback and link-local addresses. For development and tests only."`
}

func (c WorkerConfig) egress() egress.Policy {
	return egress.Policy{AllowPrivate: c.WebhookAllowPrivate}
}

// RunWorker runs the worker alone until ctx ends. It logs to ctx's logger, and writes what it works on to out.
func RunWorker(ctx context.Context, storage Storage, config WorkerConfig, out io.Writer) error {
	storefront, err := storage.OpenShop(ctx)
	if err != nil {
		return err
	}
	defer storefront.Close()
	queue, err := storage.openOwnQueue(ctx, storefront)
	if err != nil {
		return err
	}
	defer queue.Close()
	fmt.Fprintf(out, "Shop        %s\nQueue       %s\n", storefront.db.Location, queue.location)
	return worker.Run(ctx, storefront.Shop, queue, config.egress())
}
