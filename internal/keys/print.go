package keys

import (
	"fmt"
	"time"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/listing"
	"github.com/gqlonce/gqlonce/internal/triage"
	"github.com/gqlonce/gqlonce/step"
)

// keyRecord is a key as it is printed.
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

	Steps []step.Status `json:"steps,omitempty"`
}

func newKeyRecord(r triage.Key) keyRecord {
	if r.Err != nil {
		return keyRecord{ID: r.RecordID, State: triage.Unreadable, Error: r.Err.Error()}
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

func printKeys(f listing.Format, keys []triage.Key) error {
	records := make([]keyRecord, len(keys))
	for i, k := range keys {
		records[i] = newKeyRecord(k)
	}
	return printRecords(f, records...)
}

func printRecords(f listing.Format, records ...keyRecord) error {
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
