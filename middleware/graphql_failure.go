package middleware

import (
	"errors"
	"maps"

	"github.com/vektah/gqlparser/v2/gqlerror"
)

// This file gives a keyed field's error its record's id, as a refusal has it, so that an operator can find the key.
// The id is added after the application's presenter has run, since that may mask an error for having no extensions.

// own returns err in the wrapping that gqlgen would give it, as a value that [fieldRun.nameFailure] may change.
func (f *fieldRun) own(err error) error {
	inner, _ := errors.AsType[*gqlerror.Error](err)
	_, several := errors.AsType[gqlerror.List](err)
	switch {
	case several || inner != nil && error(inner) != err: //nolint:errorlint // A copy would lose what wraps it.
		return err
	case inner != nil: // The application may return the same value to every caller.
		f.failure = new(*inner)
	default:
		f.failure = gqlerror.WrapPath(nil, err)
	}
	return f.failure
}

// nameFailure has no effect on the response if the presenter has put an error of its own in the failure's place.
func (f *fieldRun) nameFailure() {
	if f.failure != nil {
		extensions := map[string]any{"recordId": f.attempt.RecordID()}
		maps.Copy(extensions, f.failure.Extensions)
		f.failure.Extensions = extensions
	}
}
