package server

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/internal/storage"
)

// Storage says where the storefront's data is. All its commands share these settings.
type Storage struct {
	storage.Settings
	RedisAllowEviction bool   `env:"REDIS_ALLOW_EVICTION" help:"Accept a Redis that may evict records, although a retry can then run twice."`
	RedisAllowDataLoss bool   `env:"REDIS_ALLOW_DATA_LOSS" help:"Accept a Redis that may forget records, although a retry can then run twice. For development."`
	AMQPURL            string `env:"AMQP_URL" name:"amqp-url" placeholder:"URL" help:"Queue inbound events in RabbitMQ, in place of a SQL table."`
}

// Config holds the server's settings.
type Config struct {
	Address
	WorkerConfig
	Worker          bool          `env:"WORKER" default:"true" negatable:"" help:"Handle queued events in this process too."`
	CORSOrigins     []string      `env:"CORS_ORIGINS" name:"cors-origins" placeholder:"ORIGIN" help:"Other origins whose pages may call the API, such as https://*.example.com. The default is none."`
	SandboxToken    bool          `env:"SANDBOX_TOKEN" default:"true" negatable:"" help:"Put a token for the sandbox workspace in the playground link, if the host is loopback. It replaces the last one."`
	Retention       time.Duration `env:"IDEMPOTENCY_RETENTION" default:"24h" help:"How long an answer is kept for retries."`
	Lease           time.Duration `env:"IDEMPOTENCY_LEASE" default:"30s" help:"How long the work of a crashed server still counts as running."`
	Timeout         time.Duration `env:"IDEMPOTENCY_TIMEOUT" default:"5m" help:"How long an operation may run."`
	MetricsToken    string        `env:"METRICS_TOKEN" placeholder:"TOKEN" help:"The bearer token for /metrics. Without one, that path is closed."`
	DrainTimeout    time.Duration `env:"DRAIN_TIMEOUT" default:"20s" help:"How long running requests get to finish after SIGTERM."`
	InboundMaxBytes int64         `env:"INBOUND_MAX_BYTES" placeholder:"N" help:"The largest webhook body that is accepted. The default, and the most, is 5 MiB."`
}

// checked returns the settings with origins written as browsers send them, or all that is wrong with them.
func (c Config) checked() (Config, error) {
	address, err := c.Checked()
	c.Address = address
	errs := []error{
		err,
		adapter.CheckDuration("IDEMPOTENCY_RETENTION", c.Retention, time.Millisecond),
		adapter.CheckDuration("IDEMPOTENCY_LEASE", c.Lease, time.Second),
		adapter.CheckDuration("IDEMPOTENCY_TIMEOUT", c.Timeout, time.Millisecond),
		adapter.CheckDuration("DRAIN_TIMEOUT", c.DrainTimeout, time.Millisecond),
	}
	if c.InboundMaxBytes < 0 || c.InboundMaxBytes > 5<<20 {
		errs = append(errs, fmt.Errorf("INBOUND_MAX_BYTES is %d: it must be from 1 to %d, so that the queue can hold the event", c.InboundMaxBytes, 5<<20))
	}
	if strings.TrimSpace(c.Host) == "" {
		errs = append(errs, errors.New("HOST is blank: use 127.0.0.1, or 0.0.0.0 for every interface"))
	}

	var origins []string
	for _, origin := range c.CORSOrigins {
		origin = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(origin)), "/")
		if origin == "" {
			continue
		}
		if u, err := url.Parse(origin); origin != "*" && (err != nil || origin != u.Scheme+"://"+u.Host) {
			errs = append(errs, fmt.Errorf("CORS_ORIGINS has %q: an origin is a scheme and a host, such as https://shop.example.com", origin))
		}
		origins = append(origins, origin)
	}
	c.CORSOrigins = origins
	return c, errors.Join(errs...)
}
