package middleware

import (
	"maps"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"
)

// failures holds the record id of each keyed field that failed, by its alias.
type failures map[ast.PathElement]string

func (all *failures) add(f *fieldRun) {
	if *all == nil {
		*all = failures{}
	}
	(*all)[ast.PathName(f.field.Alias)] = f.attempt.RecordID()
}

// name gives the errors of those fields their record's id, as a refusal has it, so that an operator can find the key.
func (all failures) name(errs gqlerror.List) {
	for _, e := range errs {
		if e == nil || len(e.Path) == 0 || all[e.Path[0]] == "" {
			continue
		}
		extensions := map[string]any{"recordId": all[e.Path[0]]}
		maps.Copy(extensions, e.Extensions) // The application may share its map between errors.
		e.Extensions = extensions
	}
}
