package canon

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
)

// A selection's canonical form is the sorted set of its fields, each under the type conditions that can fail.
// Fields with one response key are merged, and stand for their own selections by digest.

// part is one occurrence of a field, with the type that it returns there.
type part struct {
	field   *ast.Field
	returns *ast.Definition
}

// selected is a part under its type conditions, which are sorted and joined by spaces.
type selected struct {
	part
	conditions string
}

// narrowing is what the enclosing fragments say about an object's type.
type narrowing struct {
	known      *ast.Definition // the declared type, or the object type that a condition named
	conditions string
}

// collector flattens the fragments of one selection.
type collector struct {
	*Operation
	fields  []selected
	visited map[visit]bool
}

type visit struct {
	fragment *ast.FragmentDefinition
	under    narrowing
}

func (o *Operation) rootSelection(field *ast.Field, selections ast.SelectionSet) Sums {
	whole := len(selections) == len(field.SelectionSet) // Otherwise a repeat of the field added to it.
	if sum, ok := o.cache.get(field); ok && whole {
		return sum
	}
	// Remembered digests would hide the variables that they read.
	o.variable, o.ids, o.digests = false, nil, nil
	merged := &ast.Field{SelectionSet: selections}
	sum := o.selection([]selected{{part: part{merged, o.schema.Types[field.Definition.Type.Name()]}}}, 0)
	if whole && !o.variable && o.err == nil {
		o.cache.add(field, sum)
	}
	return sum
}

// selection returns the digests of the merged selections of parts. A digest of no fields at all is zeros.
func (o *Operation) selection(parts []selected, depth int) Sums {
	if depth > maxDepth {
		o.fail(errTooDeep)
	}
	if o.err != nil || parts[0].returns.IsLeafType() {
		return Sums{}
	}
	key := o.keyOf(parts)
	if sum, ok := o.digests[key]; ok {
		return sum
	}

	c := collector{Operation: o}
	for _, p := range parts {
		c.collect(p.field.SelectionSet, narrowing{known: p.returns})
	}
	order := func(a, b selected) int {
		return cmp.Or(cmp.Compare(a.conditions, b.conditions), cmp.Compare(a.field.Alias, b.field.Alias))
	}
	slices.SortStableFunc(c.fields, order)

	type acting struct {
		selected
		inner [32]byte
	}
	var acts []acting
	outer := o.begin()
	for rest := c.fields; len(rest) > 0 && o.err == nil; {
		same := 1
		for same < len(rest) && order(rest[0], rest[same]) == 0 {
			same++
		}
		inner := o.selection(rest[:same], depth+1)
		o.selected(rest[0], &inner.Exact)
		if len(rest[0].field.Definition.Arguments) > 0 || inner.Intent != [32]byte{} {
			acts = append(acts, acting{rest[0], inner.Intent})
		}
		rest = rest[same:]
	}
	sums := Sums{Exact: o.end(outer)}
	if acts != nil {
		outer = o.begin()
		for _, act := range acts {
			o.selected(act.selected, &act.inner)
		}
		sums.Intent = o.end(outer)
	}
	o.digests[key] = sums
	return sums
}

func (o *Operation) selected(s selected, inner *[32]byte) {
	if o.written() > maxBytes {
		o.fail(errTooLarge)
	}
	o.text(s.conditions)
	o.text(s.field.Alias)
	o.field(s.field, nil)
	o.buf = append(o.buf, inner[:]...)
}

// keyOf names a list of parts, so that a fragment that is reached by many paths is hashed once.
func (o *Operation) keyOf(parts []selected) string {
	if o.ids == nil {
		o.ids, o.digests = map[part]uint64{}, map[string]Sums{}
	}
	var key []byte
	for _, p := range parts {
		if _, ok := o.ids[p.part]; !ok {
			o.ids[p.part] = uint64(len(o.ids))
		}
		key = binary.AppendUvarint(key, o.ids[p.part])
	}
	return string(key)
}

func (c *collector) collect(set ast.SelectionSet, under narrowing) {
	for _, selection := range set {
		if c.selections++; c.selections > maxSelections {
			c.fail(errTooComplex)
		}
		if c.err != nil {
			return
		}
		switch s := selection.(type) {
		case *ast.Field:
			if c.included(s.Directives) {
				// An object's field may return a narrower type than the interface's through which it was selected.
				definition := cmp.Or(under.known.Fields.ForName(s.Name), s.Definition)
				c.fields = append(c.fields, selected{part{s, c.schema.Types[definition.Type.Name()]}, under.conditions})
			}
		case *ast.InlineFragment:
			if inner, possible := c.narrow(under, s.TypeCondition); possible && c.included(s.Directives) {
				c.collect(s.SelectionSet, inner)
			}
		case *ast.FragmentSpread:
			inner, possible := c.narrow(under, s.Definition.TypeCondition)
			if v := (visit{s.Definition, inner}); possible && c.included(s.Directives) && !c.visited[v] {
				if c.visited == nil {
					c.visited = map[visit]bool{}
				}
				c.visited[v] = true
				c.collect(s.Definition.SelectionSet, inner)
			}
		}
	}
}

// narrow applies a type condition, dropping one that must hold. It reports false for one that cannot.
func (c *collector) narrow(under narrowing, condition string) (narrowing, bool) {
	if condition == "" || condition == under.known.Name {
		return under, true
	}
	if under.known.Kind == ast.Object {
		return under, c.belongs(under.known, condition)
	}
	conditions := strings.Fields(under.conditions)
	if named := c.schema.Types[condition]; named.Kind == ast.Object {
		excluded := slices.ContainsFunc(conditions, func(abstract string) bool { return !c.belongs(named, abstract) })
		return narrowing{named, condition}, !excluded
	}
	conditions = append(conditions, condition)
	slices.Sort(conditions)
	return narrowing{under.known, strings.Join(slices.Compact(conditions), " ")}, true
}

func (c *collector) belongs(object *ast.Definition, abstract string) bool {
	return slices.Contains(object.Interfaces, abstract) || slices.Contains(c.schema.Types[abstract].Types, object.Name)
}

// included evaluates @skip and @include, and refuses @defer on what they leave in.
func (c *collector) included(directives ast.DirectiveList) bool {
	if d := directives.ForName("skip"); d != nil && c.condition(d) {
		return false
	}
	if d := directives.ForName("include"); d != nil && !c.condition(d) {
		return false
	}
	if d := directives.ForName("defer"); d != nil && c.condition(d) {
		c.fail(errDeferred)
	}
	return true
}

func (c *collector) condition(directive *ast.Directive) bool {
	argument := directive.Arguments.ForName("if")
	if argument == nil {
		return true
	}
	value, _ := c.Value(argument.Value)
	condition, ok := value.(bool)
	if !ok {
		c.fail(fmt.Errorf("the condition of @%s is not true or false", directive.Name))
	}
	return condition
}
