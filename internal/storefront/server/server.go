// Package server assembles the reference storefront: its stores, its guard and its HTTP routes.
package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/gqlonce/gqlonce/graph"
	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/internal/storefront/shop"
	"github.com/gqlonce/gqlonce/internal/storefront/worker"
	"github.com/gqlonce/gqlonce/middleware"
)

const (
	headerTimeout = 10 * time.Second
	// transferTimeout is for reading a request, and again for writing its response.
	transferTimeout = 30 * time.Second
	idleTimeout     = 2 * time.Minute
	// settleTimeout is what the guard gets, after the drain, to write its last records.
	settleTimeout = 5 * time.Second
)

// Run serves until ctx ends, and then drains. It logs to ctx's logger, and writes how to reach it to out.
func Run(ctx context.Context, storage Storage, config Config, out io.Writer) error {
	config, err := config.checked()
	if err != nil {
		return err
	}
	logger := zerolog.Ctx(ctx)

	listener, err := net.Listen("tcp", config.hostPort())
	if err != nil {
		return fmt.Errorf("%w; set PORT to a free port, and HOST to an address of this machine", err)
	}
	defer listener.Close()
	addr := listener.Addr().(*net.TCPAddr)
	config.Port = addr.AddrPort().Port()
	storefront, err := storage.OpenShop(ctx)
	if err != nil {
		return err
	}
	defer storefront.Close()
	records, err := storage.openOwnRecords(ctx, storefront)
	if err != nil {
		return err
	}
	defer records.Close()
	sources, err := storage.openSources(ctx, config.Address)
	if err != nil {
		return err
	}
	defer sources.db.Close()
	queue, err := storage.openOwnQueue(ctx, storefront)
	if err != nil {
		return err
	}
	defer queue.Close()

	monitor, err := newMonitor(config.MetricsToken, sources.db)
	if err != nil {
		return err
	}
	g, err := guard.New(guard.Config{
		Store: records.Store, Scope: shop.Scope, Reference: graph.Reference, Logger: logger, Observer: monitor.observe,
		Retention: config.Retention, Lease: config.Lease, Timeout: config.Timeout,
	})
	if err != nil {
		return err
	}
	if err := monitor.watch(ctx, g, queue); err != nil {
		return err
	}
	schema, err := middleware.GraphQL(graph.NewSchema(&graph.Resolver{Shop: storefront.Shop, Guard: g, Egress: config.egress()}), g)
	if err != nil {
		return err
	}
	gateway, err := newGateway(ctx, sources, storefront.Shop, g, queue, config.InboundMaxBytes)
	if err != nil {
		return err
	}
	running := newOperations(config.Timeout)
	server := &http.Server{
		Handler:           routes(config, storefront.Shop, g, monitor, newGraphQL(schema, config, storefront.Shop, running), gateway),
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       transferTimeout,
		WriteTimeout:      config.Timeout + 2*transferTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          log.New(logger, "", 0),
		BaseContext:       func(net.Listener) context.Context { return context.WithoutCancel(ctx) },
	}

	link, err := playgroundLink(ctx, addr, config, storefront.Shop)
	if err != nil {
		return err
	}
	fmt.Fprint(out, banner(link, storage, config, storefront.db.Location, records.Location, queue.location))

	tasks, working := errgroup.WithContext(ctx)
	tasks.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	if config.Worker {
		tasks.Go(func() error { return worker.Run(working, storefront.Shop, queue, config.egress()) })
	} else { // A shop that receives no webhooks may have no worker anywhere.
		tasks.Go(func() error { return worker.FinishPending(working, storefront.Shop) })
	}
	<-working.Done()
	logger.Info().Stringer("timeout", config.DrainTimeout).Msg("draining")
	return errors.Join(drain(server, running, g, gateway, config.DrainTimeout), tasks.Wait())
}

// drain lets running requests finish, and then lets the guard record what they answered, and the gateway its twins.
func drain(server *http.Server, running *operations, g *guard.Guard, gateway *inbound.Gateway, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	err := server.Shutdown(ctx)
	if err == nil {
		err = running.drain(ctx)
	}
	if err != nil {
		err = fmt.Errorf("requests were still running after DRAIN_TIMEOUT (%v): %w", timeout, err)
	}

	ctx, cancel = context.WithTimeout(context.Background(), settleTimeout)
	defer cancel()
	return errors.Join(err, g.Shutdown(ctx), gateway.Flush(ctx))
}
