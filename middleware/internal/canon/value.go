package canon

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
)

// Value returns a literal as its JSON variable would arrive, and false for a variable that was not sent.
// Unlike gqlparser's own conversion, it loses no digit and applies no default of the schema.
func (o *Operation) Value(literal *ast.Value) (any, bool) {
	switch literal.Kind {
	case ast.Variable:
		o.variable = true
		value, sent := o.variables[literal.Raw]
		return value, sent
	case ast.IntValue, ast.FloatValue:
		return json.Number(literal.Raw), true
	case ast.BooleanValue:
		return literal.Raw == "true", true
	case ast.NullValue:
		return nil, true
	case ast.ListValue:
		items := make([]any, len(literal.Children))
		for i, child := range literal.Children {
			items[i], _ = o.Value(child.Value)
		}
		return items, true
	case ast.ObjectValue:
		members := make(map[string]any, len(literal.Children))
		for _, child := range literal.Children {
			if value, sent := o.Value(child.Value); sent {
				members[child.Name] = value
			}
		}
		return members, true
	default:
		return literal.Raw, true
	}
}

// opaque is the type of whatever lies inside a custom scalar.
var opaque = &ast.Type{}

func (o *Operation) member(name string, value any, t *ast.Type, ignored Paths, depth int) {
	o.tag(':')
	o.text(name)
	o.value(value, t, ignored, depth+1)
}

func (o *Operation) value(value any, t *ast.Type, ignored Paths, depth int) {
	if depth > maxDepth {
		o.fail(errTooDeep)
	}
	if o.written() > maxBytes {
		o.fail(errTooLarge)
	}
	if o.err != nil {
		return
	}
	if value == nil {
		o.tag('n')
		return
	}
	if items, ok := asList(value); ok || t.Elem != nil {
		if !ok {
			items = []any{value}
		}
		if t = t.Elem; t == nil {
			t = opaque
		}
		o.tag('[')
		for _, item := range items {
			o.value(item, t, ignored, depth+1)
		}
		o.tag(']')
		return
	}

	switch value := value.(type) {
	case string:
		o.scalar(value, t.NamedType == "Int" || t.NamedType == "Float")
	case json.Number:
		o.scalar(string(value), t.NamedType != "String" && t.NamedType != "ID")
	case int, int32, int64, float32, float64:
		o.value(json.Number(fmt.Sprint(value)), t, nil, depth)
	case bool:
		o.tag(strconv.FormatBool(value)[0])
	case map[string]any:
		o.object(value, o.inputs[t.NamedType], ignored, depth)
	case graphql.Upload:
		o.upload(value)
	default:
		o.fail(fmt.Errorf("a value of Go type %T has no canonical form", value))
	}
}

func asList(value any) ([]any, bool) {
	switch value := value.(type) {
	case []any:
		return value, true
	case string, json.Number, map[string]any:
		return nil, false
	}
	// Validation wraps a single value for a list in a slice of that value's own type.
	slice := reflect.ValueOf(value)
	if slice.Kind() != reflect.Slice {
		return nil, false
	}
	items := make([]any, slice.Len())
	for i := range items {
		items[i] = slice.Index(i).Interface()
	}
	return items, true
}

// object walks an input type's fields, which leaves out the __typename that clients copy from results into inputs.
func (o *Operation) object(members map[string]any, fields []inputField, ignored Paths, depth int) {
	if fields == nil { // inside a custom scalar
		for _, name := range slices.Sorted(maps.Keys(members)) {
			fields = append(fields, inputField{name, opaque})
		}
	}
	o.tag('{')
	for i, left := 0, len(members); i < len(fields) && left > 0; i++ {
		value, sent := members[fields[i].name]
		if !sent {
			continue
		}
		left--
		if within, ok := ignored[fields[i].name]; !ok || within != nil {
			o.member(fields[i].name, value, fields[i].t, within, depth)
		}
	}
	o.tag('}')
}

func (o *Operation) scalar(text string, numeric bool) {
	if !numeric || !o.number(text) {
		o.tag('s')
		o.text(text)
	}
}

// number writes a decimal as its sign, significant digits and exponent, or reports that text is not one.
func (o *Operation) number(text string) bool {
	o.hashed += len(text) // Reading it costs this much, however few digits count.
	var exponent int64
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		var err error
		if exponent, err = strconv.ParseInt(text[at+1:], 10, 48); err != nil {
			return false
		}
		text = text[:at]
	}
	sign := byte('+')
	if text != "" && (text[0] == '-' || text[0] == '+') {
		sign, text = text[0], text[1:]
	}
	whole, fraction, _ := strings.Cut(text, ".")
	digits := whole + fraction
	if digits == "" || strings.ContainsFunc(digits, func(r rune) bool { return r < '0' || r > '9' }) {
		return false
	}
	significant := strings.TrimRight(digits, "0")
	exponent += int64(len(digits) - len(significant) - len(fraction))
	if significant = strings.TrimLeft(significant, "0"); significant == "" {
		sign, exponent = '+', 0
	}
	o.tag(sign)
	o.text(significant)
	o.buf = binary.AppendVarint(o.buf, exponent)
	return true
}

func (o *Operation) upload(upload graphql.Upload) {
	sum, ok := o.uploads[upload.File]
	if !ok {
		hash := sha256.New()
		_, err := io.Copy(hash, upload.File)
		if err == nil {
			_, err = upload.File.Seek(0, io.SeekStart) // The resolver shares this reader.
		}
		if err != nil {
			o.fail(fmt.Errorf("the upload %q cannot be read", upload.Filename))
		}
		if o.uploads == nil {
			o.uploads = map[io.ReadSeeker][32]byte{}
		}
		hash.Sum(sum[:0])
		o.uploads[upload.File] = sum
	}
	o.tag('u')
	o.text(upload.Filename)
	o.text(upload.ContentType)
	o.buf = append(o.buf, sum[:]...)
}
