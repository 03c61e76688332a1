package step

import (
	"context"

	"github.com/gqlonce/gqlonce/step/internal/journal"
)

// Status is what an operator can see of a step that has begun. It holds no result.
type Status struct {
	Name string `json:"name"`
	// Finished says that the step has recorded its result. If not, it is still running or is in doubt.
	Finished bool `json:"finished"`
}

// Steps lists the steps of a key, given its record id, with the finished ones first.
// A step whose transaction has not committed is not among them.
func (j *Journal) Steps(ctx context.Context, recordID string) ([]Status, error) {
	return journal.List(ctx, (*journal.Journal)(j), recordID, func(s *Status) []any { return []any{&s.Name, &s.Finished} })
}
