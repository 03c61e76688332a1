package sqlstore

import (
	"context"

	"github.com/gqlonce/gqlonce/store"
)

var _ store.Inspector = (*Store)(nil)

// Inspect implements [store.Inspector].
func (s *Store) Inspect(ctx context.Context) (store.Durability, error) {
	switch fault, err := s.db.Fault(ctx, "gqlonce_records"); {
	case err != nil:
		return store.Durability{}, err
	case fault != "":
		return store.Durability{Detail: "The database may forget records, since " + fault + "."}, nil
	default:
		return store.Durability{Durable: true, Detail: "The database commits each write to disk."}, nil
	}
}
