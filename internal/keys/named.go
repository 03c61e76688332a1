package keys

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/triage"
)

// objectID is the form of the storefront's ids, such as an order's: a kind and a UUID.
var objectID = regexp.MustCompile(`(?i)^[a-z_]+_[0-9a-f-]{36}$`)

// namedKey is the one key that a command is about. The command has the flag --scope that goes with it.
type namedKey struct {
	ID  string `arg:"" optional:"" help:"A record id, from a log or an error, or a downstream key. In the storefront, also the id of an order, a payment or a refund."`
	Key string `placeholder:"TEXT" help:"The client's idempotency key, exactly. With --scope, in place of an id."`
}

func (k namedKey) check(scope string) error {
	switch {
	case k.ID == "" && scope != "" && k.Key != "":
		return nil
	case k.ID == "" || scope != "" || k.Key != "":
		return errors.New("give either a record id, or both --scope and --key")
	case triage.RecordID(k.ID) == "" && !objectID.MatchString(triage.Unquote(k.ID)):
		return fmt.Errorf("%w; for a client's key, use --scope and --key", triage.ErrNotAKey)
	}
	return nil
}

func (k namedKey) find(ctx context.Context, d *desk, scope string) (found triage.Key, err error) {
	if k.ID != "" {
		found, err = d.ByID(ctx, k.ID)
	} else {
		found, err = d.ByKey(ctx, scope, k.Key)
	}
	switch {
	case errors.Is(err, triage.ErrNotAKey):
		return found, fmt.Errorf("the storefront has no order, payment or refund %q; check the id, and DATA_DIR or DATABASE_URL", k.ID)
	case err != nil:
		return found, fmt.Errorf("read the key in %s: %w", d.Location, err)
	case found.Standing() == guard.Unseen:
		return found, d.verify(ctx)
	}
	return found, nil
}
