package server

import (
	"cmp"
	"context"
	"net/http"

	"github.com/rs/zerolog"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/internal/database"
	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

// sourceReaders is the size of the pool that only looks up sources.
const sourceReaders = 4

// sources finds a request's source afresh each time, so that a change takes effect at once on every server.
type sources struct {
	db      *database.DB
	address Address
}

func (s Storage) openSources(ctx context.Context, address Address) (*sources, error) {
	db, err := s.OpenSQL(ctx, shopFile)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(sourceReaders)
	db.SetMaxIdleConns(sourceReaders)
	return &sources{db: db, address: address}, nil
}

func (s *sources) find(r *http.Request) (inbound.Source, error) {
	source, err := shop.FindSource(r.Context(), s.db, r.PathValue("name"))
	if source == nil {
		return inbound.Source{}, cmp.Or(err, inbound.ErrUnknownSource)
	}
	found := inbound.Source{Name: source.Name, Tenant: source.WorkspaceID, FailOpen: source.FailOpen}
	source.Name = r.PathValue("name") // Twilio signs the URL in the letter case that it was given.
	found.Sender, err = source.Sender(s.address.Base(source))
	return found, err
}

func newGateway(ctx context.Context, sources *sources, s *shop.Shop, g *guard.Guard, queue inbound.Publisher, maxBytes int64) (*inbound.Gateway, error) {
	logger := zerolog.Ctx(ctx)
	return inbound.New(inbound.Config{
		Guard: g, Publisher: queue, Source: sources.find, Logger: logger, MaxBodyBytes: maxBytes,
		OnTwins: func(twins []inbound.Twin, lost int) {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), transferTimeout)
			defer cancel()
			if err := s.RecordTwins(ctx, twins); err != nil || lost > 0 {
				logger.Warn().Err(err).Int("batch", len(twins)).Int("overflow", lost).Msg("some dropped duplicates are missing from the export")
			}
		},
	})
}
