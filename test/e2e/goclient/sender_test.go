package goclient_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/Khan/genqlient/graphql"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/gqlonce/gqlonce/client/outbox"
	"github.com/gqlonce/gqlonce/test/e2e/goclient/api"
	"github.com/gqlonce/gqlonce/test/e2e/harness"
)

const senderVariable = "RUN_AS_SENDER"

// TestMain lets the test binary stand in for an application that has an outbox.
func TestMain(m *testing.M) {
	settings := os.Getenv(senderVariable)
	if settings == "" {
		os.Exit(m.Run())
	}
	var s sender
	if err := json.Unmarshal([]byte(settings), &s); err != nil {
		log.Fatal(err)
	}
	if err := s.run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

// sender enqueues every order, and drains the outbox after each.
type sender struct {
	Driver, Source string
	Dialect        outbox.Dialect
	URL, Token     string
	Retention      time.Duration
	Orders         int
	// It gets SIGKILL a time Fuse after its step number Steps; a request's leaving and its reply are one step each.
	Steps int
	Fuse  time.Duration
}

func (s *sender) run(ctx context.Context) error {
	db, err := sql.Open(s.Driver, s.Source)
	if err != nil {
		return err
	}
	box, err := s.outbox(db)
	if err != nil {
		return err
	}
	for i := range s.Orders {
		body, _ := json.Marshal(graphql.Request{Query: api.OrderCreate_Operation, Variables: map[string]string{"total": total(i)}})
		if err := box.Enqueue(ctx, db, total(i), outbox.Request{Path: "/query", Body: body}); err != nil {
			return err
		}
		if _, err := box.Drain(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *sender) outbox(db *sql.DB) (*outbox.Outbox, error) {
	return outbox.New(outbox.Config{
		DB: db, Dialect: s.Dialect, Name: "shop", URL: s.URL, Transport: s, Retention: s.Retention, Reconcile: s.reconcile,
	})
}

func (s *sender) RoundTrip(r *http.Request) (*http.Response, error) {
	s.step()
	defer s.step()
	return harness.Bearer(s.Token).RoundTrip(r)
}

func (s *sender) step() {
	if s.Steps--; s.Steps != 0 {
		return
	}
	kill := func() { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) }
	if s.Fuse == 0 {
		kill()
	}
	time.AfterFunc(s.Fuse, kill)
}

func (s *sender) reconcile(ctx context.Context, entry outbox.Entry) (outbox.Response, error) {
	fmt.Println("reconciling")
	listed, err := api.Orders(ctx, graphql.NewClient(s.URL+"/query", &http.Client{Transport: s}))
	if err != nil {
		return outbox.Response{}, err
	}
	for _, order := range listed.Orders.Nodes {
		if order.GrandTotal == entry.BusinessKey {
			return outbox.Response{Body: []byte(order.Id)}, nil
		}
	}
	return outbox.Response{}, outbox.ErrNeverRan
}
