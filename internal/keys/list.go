package keys

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/listing"
	"github.com/gqlonce/gqlonce/internal/storage"
)

const (
	// keysPerPage is modest because a page holds its records' answers.
	keysPerPage   = 256
	pageTimeout   = 30 * time.Second
	progressEvery = 2 * time.Second
)

type list struct {
	State []guard.State `enum:"running,unknown,failed,completed,unreadable" placeholder:"STATE" help:"Only keys in these states: ${enum}. Unreadable records are always listed, since they may be in any."`
	storage.RecordsPlace
	listing.Format
}

func (c *list) Run(ctx context.Context, settings storage.Settings) error {
	admin, err := settings.OpenAdmin(ctx, c.RecordsPlace)
	if err != nil {
		return err
	}
	defer admin.Close()

	listed := map[string]bool{} // A scan may return a record twice.
	var printErr error
	read, err := scanKeys(ctx, admin, func(page []keyRecord) bool {
		var fresh []keyRecord
		for _, r := range page {
			if c.wants(r.State) && !listed[r.ID] {
				listed[r.ID], fresh = true, append(fresh, r)
			}
		}
		printErr = printKeys(c.Format, fresh...)
		return printErr == nil
	})
	if err != nil {
		return err
	}
	if printErr == nil {
		fmt.Fprintf(os.Stderr, "Listed %d of %d records in %s.\n", len(listed), read, admin.Location)
	}
	return printErr
}

// wants leaves out the markers of freed keys, which are unseen.
func (c *list) wants(state guard.State) bool {
	return state == unreadable || slices.Contains(c.State, state) || len(c.State) == 0 && state != guard.Unseen
}

// scanKeys hands each page that has records to more, until that returns false, and returns how many it read.
// It fails if the store turns out to be no record store.
func scanKeys(ctx context.Context, admin *storage.Admin, more func([]keyRecord) bool) (int64, error) {
	var read atomic.Int64
	defer reportProgress(&read)()
	for cursor := ""; ; {
		page, next, err := readPage(ctx, admin, cursor)
		if err != nil {
			return 0, fmt.Errorf("the scan of %s is incomplete, after %d records: %w", admin.Location, read.Load(), err)
		}
		read.Add(int64(len(page)))
		if cursor = next; len(page) > 0 && !more(page) || cursor == "" {
			break
		}
	}
	if read.Load() == 0 && !admin.Verified {
		return 0, fmt.Errorf("there are no records at all in %s: unless the application has had no keyed call lately, "+
			"check REDIS_URL, its database number and --redis-prefix", admin.Location)
	}
	return read.Load(), nil
}

// readPage leaves out what only shares the start of a Redis prefix, and so has no record id for the rest of its name.
func readPage(ctx context.Context, admin *storage.Admin, cursor string) (page []keyRecord, next string, err error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	records, next, err := admin.List(ctx, cursor, keysPerPage)
	for _, r := range records {
		if match := idOrDownstreamKey.FindStringSubmatch(r.RecordID); match != nil && match[1] == r.RecordID {
			page = append(page, newKeyRecord(r))
		}
	}
	return page, next, err
}

func reportProgress(read *atomic.Int64) (stop func()) {
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-time.After(progressEvery):
				fmt.Fprintf(os.Stderr, "Still scanning: %d records read.\n", read.Load())
			case <-done:
				return
			}
		}
	}()
	return func() { done <- struct{}{} }
}

func printKeys(f listing.Format, records ...keyRecord) error {
	rows := func(yield func(keyRecord, error) bool) {
		for _, r := range records {
			if !yield(r, nil) {
				return
			}
		}
	}
	return listing.Print(f, rows, func(r keyRecord) string {
		texts := []string{r.ID, fmt.Sprintf("%-9s", r.State)}
		for _, field := range r.fields() {
			texts = append(texts, field[0]+"="+field[1])
		}
		return listing.Columns(texts...)
	})
}
