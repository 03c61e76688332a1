package journal

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"sync"
)

// encode returns a result as JSON, and the copy that a rerun would get from that.
func encode[T any](value T) (text []byte, decoded T, err error) {
	if text, err = json.Marshal(&value); err == nil && len(text) > maxResultBytes {
		err = fmt.Errorf("it has %d bytes, and the limit is %d; return an id in its place", len(text), maxResultBytes)
	}
	if err == nil {
		err = json.Unmarshal(text, &decoded)
	}
	if err != nil {
		var zero T
		return nil, zero, fmt.Errorf("its result cannot be recorded as JSON: %w", err)
	}
	return text, decoded, nil
}

// justRun is a step in a call without a key. It too returns the decoded copy, so that tests see what a rerun would.
func justRun[T any](name string, work func() (T, error)) (T, error) {
	value, err := work()
	if err != nil {
		return value, err
	}
	if _, value, err = encode(value); err != nil {
		err = failed(name, err)
	}
	return value, err
}

var checkedTypes sync.Map // from a reflect.Type to the type within it that JSON cannot hold, or nil

// checkType refuses a result's type before the step runs, since afterwards the effect could not be taken back.
func checkType[T any]() error {
	t := reflect.TypeFor[T]()
	found, ok := checkedTypes.Load(t)
	if !ok {
		found, _ = checkedTypes.LoadOrStore(t, unencodable(t, map[reflect.Type]bool{}))
	}
	if found != nil {
		return fmt.Errorf("its result cannot be recorded as JSON, because of the type %v; nothing ran", found)
	}
	return nil
}

func unencodable(t reflect.Type, seen map[reflect.Type]bool) reflect.Type {
	pointer := reflect.PointerTo(t)
	if seen[t] || pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return nil
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return t
	case reflect.Interface: // Nothing says which type to decode into.
		if t.NumMethod() > 0 {
			return t
		}
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return unencodable(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if field.IsExported() && field.Tag.Get("json") != "-" {
				if found := unencodable(field.Type, seen); found != nil {
					return found
				}
			}
		}
	}
	return nil
}
