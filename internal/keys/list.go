package keys

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/listing"
	"github.com/gqlonce/gqlonce/internal/storage"
	"github.com/gqlonce/gqlonce/internal/triage"
)

const progressEvery = 2 * time.Second

// unsettled are the states that take a verdict.
var unsettled = []guard.State{guard.Unknown, guard.Failed}

type list struct {
	triage.FilterText
	storage.RecordsPlace
	listing.Format

	filter triage.Filter
}

// Validate makes a bad filter wrong usage.
func (c *list) Validate() (err error) {
	c.filter, err = c.Parse(time.Now())
	return err
}

func (c *list) Run(ctx context.Context, env Environment) error {
	return env.with(ctx, c.RecordsPlace, func(d *desk) error {
		listed := 0
		read, err := d.scan(ctx, c.filter, func(keys []triage.Key) error {
			listed += len(keys)
			return printKeys(c.Format, keys)
		})
		if err == nil {
			fmt.Fprintf(os.Stderr, "Listed %d of %d records in %s.\n", listed, read, d.Location)
		}
		return err
	})
}

// scan hands the keys that match to use, page by page, and returns how many records it met. It reports its progress.
func (d *desk) scan(ctx context.Context, f triage.Filter, use func([]triage.Key) error) (int, error) {
	var (
		read   atomic.Int64
		useErr error
	)
	defer reportProgress(&read)()
	progress, err := d.Walk(ctx, f, func(keys []triage.Key, p triage.Progress) bool {
		read.Store(int64(p.Read))
		useErr = use(keys)
		return useErr == nil
	})
	if useErr != nil {
		return 0, useErr
	}
	return progress.Read, d.judgeWalk(progress, err)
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
