package keys

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strings"
	"time"

	"github.com/gqlonce/gqlonce/internal/listing"
	"github.com/gqlonce/gqlonce/internal/storage"
	"github.com/gqlonce/gqlonce/internal/triage"
)

// verdict is given to one named key or, with --state, to every key that a filter picks.
type verdict struct {
	namedKey
	triage.FilterText
	Reason  string `placeholder:"TEXT" help:"Why. The record keeps it. It is required with --state."`
	Confirm string `placeholder:"CODE" help:"The code that this command printed when it listed the keys. It is needed with --state, and for a key that has been released before."`
	storage.RecordsPlace

	filter triage.Filter
}

type release struct{ verdict }

func (c *release) Run(ctx context.Context, env Environment) error {
	return c.give(ctx, env, triage.Release)
}

type resolve struct{ verdict }

func (c *resolve) Run(ctx context.Context, env Environment) error {
	return c.give(ctx, env, triage.Resolve)
}

func (c *verdict) inBulk() bool { return len(c.filter.States) > 0 }

// Validate makes it wrong usage to name keys badly, or in both ways.
func (c *verdict) Validate() (err error) {
	switch c.filter, err = c.Parse(time.Now()); {
	case err != nil:
		return err
	case !c.inBulk() && (c.Operation != "" || c.Since != "" || c.Until != ""):
		return errors.New("--operation, --since and --until are for many keys: add --state unknown, or --state failed")
	case !c.inBulk():
		return c.check(c.Scope)
	case c.ID != "" || c.Key != "":
		return errors.New("give either one key, or --state for many")
	case strings.TrimSpace(c.Reason) == "":
		return errors.New("a verdict on many keys needs a --reason")
	}
	for _, state := range c.filter.States {
		if !slices.Contains(unsettled, state) {
			return fmt.Errorf("only an unknown or failed key takes a verdict, and --state has %s", state)
		}
	}
	return nil
}

func (c *verdict) give(ctx context.Context, env Environment, v triage.Verdict) error {
	return env.with(ctx, c.RecordsPlace, func(d *desk) error {
		keys, err := c.pick(ctx, d, v)
		if err != nil {
			return err
		}
		var errs []error
		for _, decision := range d.Decide(ctx, v, keys, operator(), c.Reason) {
			if was := decision.Was; decision.Err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", was.RecordID, decision.Err))
			} else {
				fmt.Printf("%s was %s, and is %s. %s\n", was.RecordID, was.State, v.Outcome, v.Consequence)
			}
		}
		if c.inBulk() {
			fmt.Fprintf(os.Stderr, "%d of %d keys were %s.\n", len(keys)-len(errs), len(keys), v.Outcome)
		}
		return errors.Join(errs...)
	})
}

// pick returns the keys to decide.
func (c *verdict) pick(ctx context.Context, d *desk, v triage.Verdict) (keys []triage.Key, err error) {
	if !c.inBulk() {
		key, err := c.find(ctx, d, c.Scope)
		keys = []triage.Key{key}
		// A command that is repeated, or that two operators both give, must not pass for a verdict on the next attempt.
		if earlier := key.EarlierRelease; err == nil && earlier != nil && key.Decidable() {
			return keys, c.confirmed(v, keys, fmt.Sprintf("%q released this key at %s, and it has run again since. "+
				"Find out what that attempt did", earlier.By, listing.Timestamp(earlier.At)))
		}
		return keys, err
	}
	_, err = d.scan(ctx, c.filter, func(page []triage.Key) error {
		keys = append(keys, slices.DeleteFunc(page, func(k triage.Key) bool { return !k.Decidable() })...)
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case len(keys) == 0:
		return nil, fmt.Errorf("no key in %s matches, so nothing was changed", d.Location)
	}
	return keys, c.confirmed(v, keys, "The keys that match now are listed above. Read the list")
}

// confirmed lists the keys and fails, unless --confirm has the code of this verdict on exactly these attempts.
// Their number alone would still fit after one key had taken another's place.
func (c *verdict) confirmed(v triage.Verdict, keys []triage.Key, advice string) error {
	attempts := make([]string, len(keys))
	for i, k := range keys {
		attempts[i] = k.RecordID + "." + k.Revision
	}
	slices.Sort(attempts)
	sum := sha256.Sum256(fmt.Append(nil, v.Verb, attempts))
	code := fmt.Sprintf("%d-%x", len(keys), sum[:5])
	if strings.EqualFold(triage.Unquote(c.Confirm), code) {
		return nil
	}
	return cmp.Or(printKeys(listing.Format{}, keys),
		fmt.Errorf("nothing was changed. %s, and then to %s, run this again with --confirm %s", advice, v.Verb, code))
}

// operator is who runs the command, as user@host.
func operator() string {
	name := fmt.Sprint("uid ", os.Getuid()) // A container may have no name for it.
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	return cmp.Or(os.Getenv("SUDO_USER"), name) + "@" + host
}
