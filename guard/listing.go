package guard

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gqlonce/gqlonce/store"
)

// scanLimit is modest because a page of a scan holds its records' answers.
const scanLimit = 256

// unsettled skips the records of whole answers, in each format, by their version, phase and flags.
// Its head has room for the rest of nearly any record, and so for little of a failure's answer.
var unsettled = store.Sieve{Head: 512, Skip: [][]byte{
	{1, byte(phaseAnswered), 0}, {1, byte(phaseAnswered), flagCompressed},
	{2, byte(phaseAnswered), 0}, {2, byte(phaseAnswered), flagCompressed},
}}

// Page is one page of [Admin.Unsettled].
type Page struct {
	Records []Record
	// Answered counts the records that were left out.
	Answered int
	// Next is the cursor of the next page, and is empty after the last.
	Next string
}

// List returns about limit records and the next page's cursor, as a store's Scan does.
func (ad Admin) List(ctx context.Context, cursor string, limit int) ([]Record, string, error) {
	asked := time.Now()
	entries, next, err := ad.guard.config.Store.Scan(ctx, cursor, limit)
	if err != nil {
		return nil, "", err
	}
	records := make([]Record, 0, len(entries))
	for _, entry := range entries {
		if !strings.HasPrefix(entry.ID, censusID) {
			s, err := sightEntry(entry, asked)
			records = append(records, s.describeOr(entry.ID, err))
		}
	}
	return records, next, nil
}

// Unsettled is List without the records of whole answers, which are nearly all of a store. If the store is a
// [store.Skimmer], they are not downloaded. The first cursor is empty, and a record may come twice.
func (ad Admin) Unsettled(ctx context.Context, cursor string) (Page, error) {
	asked := time.Now()
	skimmed, err := ad.skim(ctx, cursor)
	if err != nil {
		return Page{}, err
	}
	page := Page{Answered: skimmed.Skipped, Next: skimmed.Next}
	for _, entry := range skimmed.Entries {
		if !IsRecordID(entry.ID) { // It is the census, or only shares the start of a Redis prefix.
			continue
		}
		s, whole, fault := sightHead(entry, asked)
		if !whole {
			if entry, err = ad.guard.config.Store.Get(ctx, entry.ID); err != nil {
				return Page{}, err
			}
			if entry.Value == nil {
				continue
			}
			s, fault = sightEntry(entry, asked)
		}
		page.Records = append(page.Records, s.describeOr(entry.ID, fault))
	}
	return page, nil
}

// skim does a [store.Skimmer]'s work for a store that cannot. Its cursors say which of the two began the pass.
func (ad Admin) skim(ctx context.Context, cursor string) (store.Skimmed, error) {
	const scanned = "scan:"
	records := ad.guard.config.Store
	cursor, scanning := strings.CutPrefix(cursor, scanned)
	if skimmer, ok := records.(store.Skimmer); ok && !scanning {
		if page, err := skimmer.Skim(ctx, cursor, unsettled); cursor != "" || !errors.Is(err, errors.ErrUnsupported) {
			return page, err
		}
	}
	entries, next, err := records.Scan(ctx, cursor, scanLimit)
	var page store.Skimmed
	for _, entry := range entries {
		if slices.ContainsFunc(unsettled.Skip, func(prefix []byte) bool { return bytes.HasPrefix(entry.Value, prefix) }) {
			page.Skipped++
		} else {
			page.Entries = append(page.Entries, entry)
		}
	}
	if next != "" {
		page.Next = scanned + next
	}
	return page, err
}

// sightHead reads a value that may have been cut short, and reports whether that was enough. It is if the cut fell in
// the answer, which is a record's last part.
func sightHead(entry store.Entry, asked time.Time) (s *sighting, enough bool, err error) {
	s, err = sightEntry(entry, asked)
	if errors.Is(err, errCutAnswer) && len(entry.Value) == unsettled.Head {
		return s, true, nil
	}
	return s, len(entry.Value) != unsettled.Head || err == nil && len(s.sealed) > 0, err
}

func (s *sighting) describeOr(id string, unreadable error) Record {
	if unreadable != nil {
		return Record{Status: Status{RecordID: id}, Err: unreadable}
	}
	return s.describe(id)
}

// IsRecordID reports whether text has the form of a record's id, which is 32 hex digits in lower case.
func IsRecordID(text string) bool {
	return len(text) == 2*len(recordID{}) && strings.Trim(text, "0123456789abcdef") == ""
}
