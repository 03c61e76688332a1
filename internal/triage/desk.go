// Package triage is an operator's work on keys: finding them, putting them into words, and deciding them.
// The console and the command gqlonce keys are two faces of it.
package triage

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/listing"
)

const (
	// keysPerPage is modest because a page of completed keys holds their answers.
	keysPerPage = 256
	pageTimeout = 30 * time.Second
)

// Directory is console.Directory.
type Directory interface {
	Record(ctx context.Context, id string) (string, error)
	Scope(ctx context.Context, name string) (string, error)
}

// Desk is an operator's access to one store.
type Desk struct {
	Admin guard.Admin
	// Directory may be nil.
	Directory Directory
	// Logger gets a line for each verdict, whatever its level.
	Logger zerolog.Logger
	// Location says where the records are, or is empty.
	Location string
}

// Progress says how far a walk has come.
type Progress struct {
	// Read counts the records that were met, and Answered those among them that were passed over as whole answers.
	Read, Answered int
}

// Walk goes through the store. After each page it calls more, until that returns false, with the keys that match and
// that it has not given before.
func (d *Desk) Walk(ctx context.Context, f Filter, more func([]Key, Progress) bool) (Progress, error) {
	var progress Progress
	alias, err := d.scopeNamed(ctx, f.Scope)
	if err != nil {
		return progress, err
	}
	given := map[string]bool{}
	for page, going := (guard.Page{}), true; going; {
		if page, err = d.page(ctx, page.Next, f.needsAnswered()); err != nil {
			return progress, err
		}
		progress.Read += len(page.Records) + page.Answered
		progress.Answered += page.Answered
		var keys []Key
		for _, record := range page.Records {
			if k := (Key{record}); f.matches(k, alias) && !given[k.RecordID] {
				given[k.RecordID], keys = true, append(keys, k)
			}
		}
		going = more(keys, progress) && page.Next != ""
	}
	return progress, nil
}

func (d *Desk) page(ctx context.Context, cursor string, withAnswered bool) (page guard.Page, err error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	if !withAnswered {
		return d.Admin.Unsettled(ctx, cursor)
	}
	records, next, err := d.Admin.List(ctx, cursor, keysPerPage)
	for _, r := range records {
		if guard.IsRecordID(r.RecordID) { // Any other only shares the start of a Redis prefix.
			page.Records = append(page.Records, r)
		}
	}
	page.Next = next
	return page, err
}

// log ignores the logger's level: a record expires, or is replaced when its key runs, and this line is then all that is left.
func (d *Desk) log(operator, reason string, fields ...[2]string) {
	logger := d.Logger.Level(zerolog.WarnLevel)
	line := logger.Warn()
	for _, field := range append(fields, [2]string{"store", d.Location}, [2]string{"operator", operator}, [2]string{"reason", reason}) {
		if field[1] != "" {
			line.Str(field[0], listing.Inert(field[1]))
		}
	}
	line.Msg("idempotency")
}
