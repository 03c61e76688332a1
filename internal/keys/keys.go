// Package keys is the commands with which an operator looks into any application's store, and decides unknown outcomes.
package keys

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/listing"
	"github.com/gqlonce/gqlonce/internal/storage"
)

// Commands are the subcommands of gqlonce keys.
type Commands struct {
	List    list    `cmd:"" help:"List keys, in no order."`
	Show    show    `cmd:"" help:"Show one key, and what its retry gets."`
	Release release `cmd:"" help:"Say that the work of an unknown or failed key did not happen. A retry runs it."`
	Resolve resolve `cmd:"" help:"Say that the work of an unknown or failed key did happen. A retry gets RESULT_UNAVAILABLE."`

	AcceptLoss acceptLoss `cmd:"" help:"Let keys without a date run again, after Redis has lost records."`
}

// unreadable stands for the state of a record that is damaged, or from a newer release.
const unreadable guard.State = "unreadable"

// keyRecord is a guard.Record as it is printed.
type keyRecord struct {
	ID         string      `json:"id"`
	State      guard.State `json:"state"`
	Started    time.Time   `json:"started,omitzero"`
	Expires    time.Time   `json:"expires,omitzero"`
	Operation  string      `json:"operation,omitempty"`
	Scope      string      `json:"scope,omitempty"`
	Reference  string      `json:"reference,omitempty"`
	Rerun      bool        `json:"rerun"`
	ByOperator bool        `json:"by_operator"`
	Operator   string      `json:"operator,omitempty"`
	Decided    time.Time   `json:"decided,omitzero"`
	Reason     string      `json:"reason,omitempty"`
	Error      string      `json:"error,omitempty"`
}

func newKeyRecord(r guard.Record) keyRecord {
	if r.Err != nil {
		return keyRecord{ID: r.RecordID, State: unreadable, Error: r.Err.Error()}
	}
	printed := keyRecord{
		ID: r.RecordID, State: r.State, Started: r.Started.UTC(), Expires: r.Expires.UTC().Truncate(time.Millisecond),
		Operation: r.Operation, Scope: r.Scope, Reference: r.Reference, Rerun: r.Rerun,
	}
	if v := r.Verdict; v != nil {
		printed.ByOperator, printed.Operator, printed.Decided, printed.Reason = true, v.By, v.At.UTC(), v.Reason
	}
	return printed
}

// fields returns the names and values of what is set, besides the id and state. The application's text is quoted,
// so that it cannot pass for another field.
func (r keyRecord) fields() (fields [][2]string) {
	add := func(set bool, name, value string) {
		if set {
			fields = append(fields, [2]string{name, value})
		}
	}
	text := func(name, value string) { add(value != "", name, fmt.Sprintf("%q", value)) }
	add(!r.Started.IsZero(), "started", listing.Timestamp(r.Started))
	add(!r.Expires.IsZero(), "expires", listing.Timestamp(r.Expires))
	text("operation", r.Operation)
	text("scope", r.Scope)
	text("reference", r.Reference)
	text("error", r.Error)
	add(r.Rerun, "rerun", "true")
	add(r.ByOperator, "by_operator", "true")
	text("operator", r.Operator)
	add(!r.Decided.IsZero(), "decided", listing.Timestamp(r.Decided))
	text("reason", r.Reason)
	return fields
}

// meaning says what the state means for the key's next retry.
func (r keyRecord) meaning() string {
	switch {
	case r.State == guard.Unseen && r.ByOperator:
		return "An operator released it. A retry runs."
	case r.State == guard.Unseen:
		return "It was never claimed, changed nothing, has expired or was lost, or the scope or key is not exact. A retry runs, unless the store may have forgotten it."
	case r.State == guard.Running:
		return "Its work is in progress. If its server has died, it becomes unknown at " + listing.Timestamp(r.Expires) + "."
	case r.State == guard.Completed && r.ByOperator:
		return "An operator resolved it. A retry gets RESULT_UNAVAILABLE."
	case r.State == guard.Completed:
		return "Its work answered. A retry does not run it again."
	case r.Rerun:
		return "Its work may have had an effect. A retry runs it again, with the same steps and downstream keys. If a step is in doubt, the retry gets OUTCOME_UNKNOWN."
	case r.State == guard.Failed:
		return "Its work failed, perhaps after an effect. A retry gets that failure."
	default:
		return "Its work began and left no answer. A retry gets OUTCOME_UNKNOWN."
	}
}

// namedKey is the one key that a command is about.
type namedKey struct {
	ID    string `arg:"" optional:"" help:"A record id, from a log or an error, or a downstream key."`
	Scope string `placeholder:"TEXT" help:"The caller's scope, exactly. With --key, in place of an id."`
	Key   string `placeholder:"TEXT" help:"The client's idempotency key, exactly."`
	storage.RecordsPlace
}

var idOrDownstreamKey = regexp.MustCompile(`^([0-9a-f]{32})(-[0-9a-f]{24})?$`)

func (k namedKey) recordID() (string, error) {
	switch {
	case k.ID == "" && k.Scope != "" && k.Key != "":
		return guard.RecordID(k.Scope, k.Key), nil
	case k.ID == "" || k.Scope != "" || k.Key != "":
		return "", errors.New("give either a record id, or both --scope and --key")
	}
	match := idOrDownstreamKey.FindStringSubmatch(strings.ToLower(strings.TrimSpace(k.ID)))
	if match == nil {
		return "", errors.New("a record id has 32 hex digits, and a downstream key 57 characters; for a client's key, use --scope and --key")
	}
	return match[1], nil
}

// Validate makes a badly named key wrong usage.
func (k namedKey) Validate() error {
	_, err := k.recordID()
	return err
}

// run opens the store and reads the key, for one command.
func (k namedKey) run(ctx context.Context, settings storage.Settings, command func(*storage.Admin, keyRecord) error) error {
	id, err := k.recordID()
	if err != nil {
		return err
	}
	admin, err := settings.OpenAdmin(ctx, k.RecordsPlace)
	if err != nil {
		return err
	}
	defer admin.Close()
	record, err := admin.Show(id)
	if err != nil {
		return fmt.Errorf("read %s in %s: %w", id, admin.Location, err)
	}
	if record.State == guard.Unseen && !admin.Verified {
		// In the wrong place every key is unseen, so look for any record at all.
		if _, err := scanKeys(ctx, admin, func([]keyRecord) bool { return false }); err != nil {
			return err
		}
	}
	return command(admin, newKeyRecord(record))
}

type show struct {
	namedKey
	listing.Format
}

func (c *show) Run(ctx context.Context, settings storage.Settings) error {
	return c.run(ctx, settings, func(admin *storage.Admin, r keyRecord) error {
		if c.JSON {
			return printKeys(c.Format, r)
		}
		var text strings.Builder
		for _, field := range append([][2]string{{"store", admin.Location}, {"id", r.ID}, {"state", string(r.State)}}, r.fields()...) {
			fmt.Fprintf(&text, "%-12s %s\n", field[0], listing.Inert(field[1]))
		}
		_, err := fmt.Printf("%s\n%s\n", &text, r.meaning())
		return err
	})
}
