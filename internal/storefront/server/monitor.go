package server

import (
	"context"
	"crypto/subtle"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/zerolog"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/database"
	"github.com/gqlonce/gqlonce/otelguard"
)

const readyTimeout = 2 * time.Second

// monitor observes the guard, and answers Prometheus and load balancers.
type monitor struct {
	observe  func(context.Context, guard.Event)
	exported http.Handler
	token    string
	shop     *database.DB
}

func newMonitor(token string, shop *database.DB) (*monitor, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	reader, err := exporter.New(exporter.WithRegisterer(registry), exporter.WithoutScopeInfo(), exporter.WithoutTargetInfo())
	if err != nil {
		return nil, err
	}
	observe, err := otelguard.Observer(metric.NewMeterProvider(metric.WithReader(reader)))
	if err != nil {
		return nil, err
	}
	exported := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return &monitor{observe: observe, exported: exported, token: token, shop: shop}, nil
}

// metrics tell how much business all workspaces do, so no workspace's token opens them. Nor does a loopback address,
// since a proxy on this machine may pass on anyone's request and leave no sign of it.
func (m *monitor) metrics(w http.ResponseWriter, r *http.Request) {
	switch {
	case m.token == "":
		http.Error(w, "to serve metrics, set METRICS_TOKEN", http.StatusForbidden)
	case subtle.ConstantTimeCompare([]byte(tokenIn(r.Header)), []byte(m.token)) != 1:
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "send METRICS_TOKEN as Authorization: Bearer", http.StatusUnauthorized)
	default:
		m.exported.ServeHTTP(w, r)
	}
}

// ready fails without the shop's database, which every request needs. It never asks the record store: queries and
// calls without a key outlive that, and its outage would take every server out of service at once.
func (m *monitor) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
	defer cancel()
	if err := m.shop.PingContext(ctx); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("not ready")
		http.Error(w, "the shop's database does not answer", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
