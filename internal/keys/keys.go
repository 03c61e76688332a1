// Package keys is the commands with which an operator looks into any application's store, and decides unknown outcomes.
package keys

import (
	"context"
	"fmt"

	"github.com/rs/zerolog"

	"github.com/gqlonce/gqlonce/internal/storage"
	"github.com/gqlonce/gqlonce/internal/triage"
)

// Commands are the subcommands of gqlonce keys.
type Commands struct {
	List    list    `cmd:"" help:"List keys, in no order."`
	Show    show    `cmd:"" help:"Show one key, its steps, and what its retry gets."`
	Release release `cmd:"" help:"Say that the work of unknown or failed keys did not happen. A retry runs it."`
	Resolve resolve `cmd:"" help:"Say that the work of unknown or failed keys did happen. A retry gets RESULT_UNAVAILABLE."`

	AcceptLoss acceptLoss `cmd:"" help:"Let keys without a date run again, after Redis has lost records."`
}

// Environment is what the command line gives to each of these commands.
type Environment struct {
	storage.Settings
	// Directory knows the storefront's names, if its data is at hand.
	Directory triage.Directory
}

// desk is an open store.
type desk struct {
	triage.Desk
	store *storage.Admin
}

// with opens the store for one command.
func (e Environment) with(ctx context.Context, place storage.RecordsPlace, command func(*desk) error) error {
	admin, err := e.OpenAdmin(ctx, place)
	if err != nil {
		return err
	}
	defer admin.Close()
	return command(&desk{triage.Desk{Admin: admin.Guard.Admin(), Directory: e.Directory, Logger: *zerolog.Ctx(ctx), Location: admin.Location}, admin})
}

// verify looks for any record at all, because in the wrong place every key is unseen.
func (d *desk) verify(ctx context.Context) error {
	if d.store.Verified {
		return nil
	}
	progress, err := d.Walk(ctx, triage.Filter{States: unsettled}, func(_ []triage.Key, p triage.Progress) bool { return p.Read == 0 })
	return d.judgeWalk(progress, err)
}

// judgeWalk fails a walk that did not end, or that shows the store to be no record store.
func (d *desk) judgeWalk(progress triage.Progress, err error) error {
	switch {
	case err != nil:
		return fmt.Errorf("the scan of %s is incomplete, after %d records: %w", d.Location, progress.Read, err)
	case progress.Read == 0 && !d.store.Verified:
		return fmt.Errorf("there are no records at all in %s: unless the application has had no keyed call lately, "+
			"check REDIS_URL, its database number and --redis-prefix", d.Location)
	}
	return nil
}
