// Package graph is the gqlgen server that every stack in the benchmark serves.
package graph

//go:generate go tool gqlgen generate

import (
	"context"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/google/uuid"
)

// Line is one line of an order.
type Line struct {
	Sku       string  `json:"sku"`
	Quantity  int     `json:"quantity"`
	UnitPrice float64 `json:"unitPrice"`
}

// Address is where an order goes.
type Address struct {
	Name       string `json:"name"`
	Street     string `json:"street"`
	City       string `json:"city"`
	PostalCode string `json:"postalCode"`
	Country    string `json:"country"`
}

// Resolver counts its runs, and calls Pause in each if it is set.
type Resolver struct {
	Runs  atomic.Int64
	Pause func()
	// Save, if it is set, has a note's effects and returns its id.
	Save func(ctx context.Context, item string) (string, error)
}

// Query implements ResolverRoot.
func (r *Resolver) Query() QueryResolver { return resolvers{r} }

// Mutation implements ResolverRoot.
func (r *Resolver) Mutation() MutationResolver { return resolvers{r} }

type resolvers struct{ *Resolver }

func (r resolvers) OrderSubmit(_ context.Context, in OrderInput) (*Order, error) {
	if r.Runs.Add(1); r.Pause != nil {
		r.Pause()
	}
	order := &Order{
		ID: uuid.NewString(), Status: "AWAITING_PAYMENT", Reference: in.Reference, Currency: in.Currency, Email: in.Email,
		CreatedAt: time.Now().UTC().Format(time.RFC3339), ShipTo: in.ShipTo, Lines: in.Lines,
	}
	for _, line := range in.Lines {
		order.Total += float64(line.Quantity) * line.UnitPrice
	}
	return order, nil
}

func (r resolvers) OrderCreate(ctx context.Context, in OrderInput) (*Order, error) {
	return r.OrderSubmit(ctx, in)
}

func (r resolvers) OrderUpsert(ctx context.Context, in OrderInput) (*Order, error) {
	return r.OrderSubmit(ctx, in)
}

func (r resolvers) OrderQuoted(ctx context.Context, in OrderInput) (*Order, error) {
	return r.OrderSubmit(ctx, in)
}

var noteText = strings.Repeat("Leave it with the neighbour. ", 15)

func (r resolvers) NoteSubmit(ctx context.Context, item string) (note *Note, err error) {
	r.Runs.Add(1)
	note = &Note{Text: noteText}
	if r.Save == nil {
		note.ID = uuid.NewString()
	} else {
		note.ID, err = r.Save(ctx, item)
	}
	return note, err
}

func (r resolvers) NoteCreate(ctx context.Context, item string) (*Note, error) {
	return r.NoteSubmit(ctx, item)
}

func (r resolvers) LabelSubmit(_ context.Context, files []*graphql.Upload) (total int, err error) {
	r.Runs.Add(1)
	for _, file := range files {
		size, err := io.Copy(io.Discard, file.File)
		if err != nil {
			return 0, err
		}
		total += int(size)
	}
	return total, nil
}

func (r resolvers) LabelCreate(ctx context.Context, files []*graphql.Upload) (int, error) {
	return r.LabelSubmit(ctx, files)
}
