package keys

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/gqlonce/gqlonce/console"
	"github.com/gqlonce/gqlonce/internal/storage"
)

const (
	headerTimeout = 10 * time.Second
	drainTimeout  = 10 * time.Second
)

// Console is the command gqlonce console.
type Console struct {
	Port     uint16 `placeholder:"PORT" help:"The port to listen on, at 127.0.0.1. The default is any free one."`
	ReadOnly bool   `help:"Show keys, and take no verdicts."`
	storage.RecordsPlace
	storage.JournalPlace
}

// Run serves the console until ctx ends.
func (c *Console) Run(ctx context.Context, env Environment) error {
	return env.with(ctx, c.RecordsPlace, func(d *desk) error {
		// Other users of this machine can reach loopback too, so the path is a secret. A cookie would go to their ports.
		name := operator()
		config := console.Config{
			Guard: d.store.Guard, Operator: func(*http.Request) string { return name }, Prefix: "/" + strings.ToLower(rand.Text()),
			Name: d.Location, ReadOnly: c.ReadOnly, Directory: env.Directory, Logger: &d.Logger,
		}
		steps := noJournal
		journal, err := env.OpenJournal(ctx, c.JournalPlace, c.RecordsPlace)
		if err != nil {
			return err
		}
		if journal != nil {
			defer journal.Close()
			config.Journal, steps = journal.Journal, journal.Location
		}
		if err := d.verify(ctx); err != nil { // A store that has just been emptied needs its console all the more.
			fmt.Fprintf(os.Stderr, "Warning: %v.\n", err)
		}
		pages, err := console.New(config)
		if err != nil {
			return err
		}
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", c.Port))
		if err != nil {
			return fmt.Errorf("%w; give another --port, or none", err)
		}
		fmt.Printf("Console  http://%s%s/\nRecords  %s\nSteps    %s\n\nWhoever has this link acts as %s. Press Ctrl+C to stop.\n",
			listener.Addr(), config.Prefix, d.Location, steps, name)
		return serve(ctx, listener, onLoopback(config.Prefix, pages))
	})
}

// onLoopback refuses a request for any other host, which is what a page sends that has pointed its own name at this
// machine. Any port will do, since an SSH tunnel may have another.
func onLoopback(prefix string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		addr, _ := netip.ParseAddr(host)
		switch {
		case !addr.IsLoopback() && !strings.EqualFold(host, "localhost"):
			http.Error(w, "This console answers only as 127.0.0.1 or localhost.", http.StatusForbidden)
		case !strings.HasPrefix(r.URL.Path+"/", prefix+"/"):
			http.Error(w, "Open the whole link that gqlonce console printed. It is new at each start.", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// serve lets the verdicts that are under way finish when ctx ends.
func serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: headerTimeout}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	return errors.Join(server.Shutdown(ctx), server.Close())
}
