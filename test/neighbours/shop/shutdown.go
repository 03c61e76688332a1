package shop

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/gqlonce/gqlonce/guard"
)

// The pod's grace period must cover its preStop hook and both of these.
const (
	DrainTime  = 20 * time.Second
	SettleTime = 5 * time.Second
)

// Stop is for SIGTERM. Close the store's client, and exit, only once it has returned.
func Stop(server *http.Server, g *guard.Guard) error {
	drain, cancel := context.WithTimeout(context.Background(), DrainTime)
	defer cancel()
	err := server.Shutdown(drain)

	settle, cancel := context.WithTimeout(context.Background(), SettleTime)
	defer cancel()
	return errors.Join(err, g.Shutdown(settle))
}
