package keys

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/gqlonce/gqlonce/internal/listing"
	"github.com/gqlonce/gqlonce/internal/storage"
	"github.com/gqlonce/gqlonce/step"
)

type show struct {
	namedKey
	Scope string `placeholder:"TEXT" help:"The caller's scope, exactly. In the storefront, a workspace's name will do."`
	storage.RecordsPlace
	storage.JournalPlace
	listing.Format
}

// Validate makes a badly named key wrong usage.
func (c *show) Validate() error { return c.check(c.Scope) }

func (c *show) Run(ctx context.Context, env Environment) error {
	return env.with(ctx, c.RecordsPlace, func(d *desk) error {
		key, err := c.find(ctx, d, c.Scope)
		if err != nil {
			return err
		}
		if key.Err != nil {
			return fmt.Errorf("read %s in %s: %w", key.RecordID, d.Location, key.Err)
		}
		r, journal := newKeyRecord(key), ""
		if r.Steps, journal, err = c.steps(ctx, env, r.ID); err != nil {
			return err
		}
		if key.Rerun && journal == "" && !c.JSON {
			fmt.Fprintln(os.Stderr, noJournal)
		}
		if c.JSON {
			return printRecords(c.Format, r)
		}

		fields := append([][2]string{{"store", d.Location}, {"id", r.ID}, {"state", string(r.State)}}, r.fields()...)
		if v := key.EarlierRelease; v != nil {
			fields = append(fields, [2]string{"released", fmt.Sprintf("%s by %q: %q", listing.Timestamp(v.At), v.By, v.Reason)})
		}
		if journal != "" {
			fields = append(fields, [2]string{"journal", journal})
		}
		for _, s := range r.Steps {
			fields = append(fields, [2]string{"step", fmt.Sprintf("%q %s", s.Name, strings.ToLower(key.OfStep(s.Finished)))})
		}
		var text strings.Builder
		for _, field := range fields {
			fmt.Fprintf(&text, "%-12s %s\n", field[0], listing.Inert(field[1]))
		}
		_, err = fmt.Printf("%s\n%s\n", &text, key.Meaning())
		return err
	})
}

const noJournal = "No journal of steps was found. If the application has steps, name its database with --journal to see them."

// steps also returns where they were read, or "" if there is no journal.
func (c *show) steps(ctx context.Context, env Environment, id string) ([]step.Status, string, error) {
	journal, err := env.OpenJournal(ctx, c.JournalPlace, c.RecordsPlace)
	if journal == nil {
		return nil, "", err
	}
	defer journal.Close()
	steps, err := journal.Journal.Steps(ctx, id)
	if err != nil {
		return nil, "", fmt.Errorf("read the steps in %s: %w", journal.Location, err)
	}
	return steps, journal.Location, nil
}
