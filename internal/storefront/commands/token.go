package commands

import (
	"context"
	"errors"
	"fmt"

	"github.com/gqlonce/gqlonce/internal/listing"
	"github.com/gqlonce/gqlonce/internal/storefront/server"
	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

type tokenCommands struct {
	List   tokenList   `cmd:"" help:"List the ids of a workspace's tokens, and its customers'."`
	Revoke tokenRevoke `cmd:"" help:"End tokens at once, on running servers too."`
}

type tokenList struct {
	inWorkspace
	listing.Format
}

func (c *tokenList) Run(ctx context.Context, storage server.Storage) error {
	return c.run(ctx, storage, func(ctx context.Context, s *shop.Shop) error {
		return listing.Print(c.Format, s.Tokens(ctx), func(t *shop.Token) string {
			holder := "workspace"
			if t.Playground {
				holder = "playground"
			} else if t.Customer != "" {
				holder = fmt.Sprintf("customer %q", t.Customer)
			}
			return listing.Columns(t.ID, listing.Timestamp(t.CreatedAt), holder)
		})
	})
}

type tokenRevoke struct {
	Tokens []string `arg:"" name:"token" help:"A token, or its id."`
}

func (c *tokenRevoke) Run(ctx context.Context, storage server.Storage) error {
	return withShop(ctx, storage, func(s *shop.Shop) error {
		var errs []error
		for i, token := range c.Tokens {
			if err := s.RevokeToken(ctx, token); err != nil {
				errs = append(errs, fmt.Errorf("argument %d: %w", i+1, err))
			}
		}
		_, err := fmt.Printf("Revoked: %d.\n", len(c.Tokens)-len(errs))
		return errors.Join(append(errs, err)...)
	})
}
