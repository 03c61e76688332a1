// Package canon hashes a mutation field in a form that ignores how it was spelled.
// docs/format.md specifies the form; stored fingerprints depend on every byte of it.
package canon

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/vektah/gqlparser/v2/ast"
)

// The limits hold for all keyed fields of an operation together. They keep the cost linear in the request,
// however often it uses a variable or a fragment.
const (
	maxBytes      = 64 << 20
	maxSelections = 100_000
	maxDepth      = 100
)

var (
	errTooLarge   = fmt.Errorf("its arguments come to more than %d MiB", maxBytes>>20)
	errTooComplex = fmt.Errorf("its selection comes to more than %d fields and fragments", maxSelections)
	errTooDeep    = fmt.Errorf("it is nested more than %d levels deep", maxDepth)
	errDeferred   = errors.New("a response with @defer cannot be replayed")
)

// Hasher fingerprints the fields of one schema. It is safe for concurrent use.
type Hasher struct {
	schema *ast.Schema
	inputs map[string][]inputField // in order of name
	cache  selectionCache
}

type inputField struct {
	name string
	t    *ast.Type
}

// New returns a hasher for schema.
func New(schema *ast.Schema) *Hasher {
	h := &Hasher{schema: schema, inputs: map[string][]inputField{}}
	for name, def := range schema.Types {
		if def.Kind == ast.InputObject {
			for _, field := range def.Fields {
				h.inputs[name] = append(h.inputs[name], inputField{field.Name, field.Type})
			}
			slices.SortFunc(h.inputs[name], func(a, b inputField) int { return strings.Compare(a.name, b.name) })
		}
	}
	return h
}

// Operation fingerprints the fields of one validated operation.
type Operation struct {
	*Hasher
	variables map[string]any

	writer
	selections int
	variable   bool                       // a variable has been read
	uploads    map[io.ReadSeeker][32]byte // so that a file that is used many times is read once
	ids        map[part]uint64
	digests    map[string]Sums
	err        error
}

// Operation starts on an operation whose variables have been coerced.
func (h *Hasher) Operation(variables map[string]any) Operation {
	return Operation{Hasher: h, variables: variables}
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Sums are the two fingerprints of a field, or the two digests of a selection.
type Sums struct {
	// Exact covers everything.
	Exact [32]byte
	// Intent leaves out the selected fields that only read: those that take no arguments, and lead to none that does.
	Intent [32]byte
}

// Sum returns the fingerprints of a root field whose merged selections are given, leaving out the ignored arguments.
// An error completes the sentence "the field cannot be keyed, because ...".
func (o *Operation) Sum(field *ast.Field, selections ast.SelectionSet, ignored Paths) (Sums, error) {
	pooled := buffers.Get().(*[]byte)
	o.buf = (*pooled)[:0]

	selection := o.rootSelection(field, selections)
	outer := o.begin()
	o.text("graphql")
	o.field(field, ignored)
	sums := Sums{Intent: o.ifEndedWith(selection.Intent[:])}
	o.buf = append(o.buf, selection.Exact[:]...)
	sums.Exact = o.end(outer)

	*pooled, o.buf = o.buf, nil
	buffers.Put(pooled)
	return sums, o.err
}

// field writes all of a field but the digest of its selection, which follows.
func (o *Operation) field(field *ast.Field, ignored Paths) {
	o.text(field.Name)
	o.arguments(field.Arguments, field.Definition.Arguments, ignored)
	for _, directive := range field.Directives {
		if directive.Name != "skip" && directive.Name != "include" {
			o.tag('@')
			o.text(directive.Name)
			o.arguments(directive.Arguments, directive.Definition.Arguments, nil)
		}
	}
	o.tag('=')
}

func (o *Operation) arguments(given ast.ArgumentList, declared ast.ArgumentDefinitionList, ignored Paths) {
	given = append(make(ast.ArgumentList, 0, 8), given...)
	slices.SortFunc(given, func(a, b *ast.Argument) int { return strings.Compare(a.Name, b.Name) })
	o.tag('{')
	for _, argument := range given {
		if within, ok := ignored[argument.Name]; !ok || within != nil {
			if value, sent := o.Value(argument.Value); sent {
				o.member(argument.Name, value, declared.ForName(argument.Name).Type, within, 0)
			}
		}
	}
	o.tag('}')
}

func (o *Operation) fail(err error) {
	if o.err == nil {
		o.err = err
	}
}

// Paths is a tree of argument paths. A name that maps to nil is the end of a path.
type Paths map[string]Paths

// Add adds a path, unless a shorter one covers it.
func (p Paths) Add(path ...string) {
	switch within, ok := p[path[0]]; {
	case len(path) == 1:
		p[path[0]] = nil
	case !ok:
		p[path[0]] = Paths{}
		p[path[0]].Add(path[1:]...)
	case within != nil:
		within.Add(path[1:]...)
	}
}
