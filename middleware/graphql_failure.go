package middleware

import (
	"errors"
	"maps"

	"github.com/vektah/gqlparser/v2/gqlerror"
)

// withRecordID gives a keyed field's error its record's id, as a refusal has it, so that an operator can find the key.
// gqlgen would wrap the error in the same way, so the application's presenter sees nothing else that is new.
func withRecordID(err error, id string) error {
	var named gqlerror.Error
	inner, _ := errors.AsType[*gqlerror.Error](err)
	_, several := errors.AsType[gqlerror.List](err)
	switch {
	case several || inner != nil && error(inner) != err: //nolint:errorlint // A copy would lose what wraps it.
		return err
	case inner != nil: // The application may return the same value to every caller.
		named = *inner
	default:
		named = *gqlerror.WrapPath(nil, err)
	}
	extensions := map[string]any{"recordId": id}
	maps.Copy(extensions, named.Extensions)
	named.Extensions = extensions
	return &named
}
