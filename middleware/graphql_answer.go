package middleware

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/gqlonce/gqlonce/internal/adapter"
)

// A field's stored answer is its kind, the length of its data, the data, and its errors as JSON if it has any.
// gqlgen has two nulls, Null and RequiredNull, which marshal alike. So the kind records which it was.
const (
	kindValue        = 'v'
	kindNull         = 'n'
	kindRequiredNull = 'r'

	answerHead = 1 + 4
)

type storedErrors struct {
	// Document identifies the text that the locations point into.
	Document []byte        `json:"document"`
	Errors   []storedError `json:"errors"`
}

type storedError struct {
	Message    string              `json:"message"`
	Locations  []gqlerror.Location `json:"locations,omitempty"`
	Extensions map[string]any      `json:"extensions,omitempty"`
	// Path lacks the root field's alias if Relative is set.
	Path     ast.Path `json:"path,omitempty"`
	Relative bool     `json:"relative,omitempty"`
	// Wrapped says that the error had a Go error as its cause, which is how many interceptors decide to mask.
	Wrapped bool `json:"wrapped,omitempty"`
}

type rawJSON []byte

func (r rawJSON) MarshalGQL(w io.Writer) { _, _ = w.Write(r) }

// startAnswer marshals result once, and returns a marshaler of the same bytes for the first response.
func startAnswer(result graphql.Marshaler) ([]byte, graphql.Marshaler) {
	switch result {
	case graphql.Null:
		return []byte{kindNull, 0, 0, 0, 0}, result
	case graphql.RequiredNull:
		return []byte{kindRequiredNull, 0, 0, 0, 0}, result
	}
	buf := bytes.NewBuffer(make([]byte, answerHead, 640))
	result.MarshalGQL(buf)
	answer := buf.Bytes()
	answer[0] = kindValue
	binary.BigEndian.PutUint32(answer[1:], uint32(len(answer)-answerHead))
	return answer, rawJSON(answer[answerHead:])
}

func (f *fieldRun) appendErrors(answer []byte, errs gqlerror.List) ([]byte, error) {
	if len(errs) == 0 {
		return answer, nil
	}
	stored := storedErrors{Document: f.document()}
	for _, e := range errs {
		item := storedError{Message: e.Message, Locations: e.Locations, Extensions: e.Extensions, Path: e.Path, Wrapped: e.Err != nil}
		if len(e.Path) > 0 && e.Path[0] == ast.PathName(f.field.Alias) {
			item.Path, item.Relative = e.Path[1:], true
		}
		stored.Errors = append(stored.Errors, item)
	}
	text, err := json.Marshal(stored)
	return append(answer, text...), err
}

// storedAnswer is an answer as it is replayed.
type storedAnswer struct {
	result graphql.Marshaler
	errors gqlerror.List
	// failure is what the field's middleware gets, if the field itself failed.
	failure error
}

func (f *fieldRun) decodeAnswer(result adapter.Result) (*storedAnswer, error) {
	answer := result.Answer
	if len(answer) < answerHead || int64(binary.BigEndian.Uint32(answer[1:])) > int64(len(answer)-answerHead) {
		return nil, errAnswerFormat
	}
	end := answerHead + int(binary.BigEndian.Uint32(answer[1:]))
	stored := &storedAnswer{}
	switch answer[0] {
	case kindValue:
		stored.result = rawJSON(answer[answerHead:end])
	case kindNull:
		stored.result = graphql.Null
	case kindRequiredNull:
		stored.result = graphql.RequiredNull
	default:
		return nil, errAnswerFormat
	}
	var err error
	if end < len(answer) {
		stored.errors, err = f.decodeErrors(answer[end:])
	}
	// A nested error that turned the whole field to null fails it for the caller too.
	if len(stored.errors) > 0 && (result.Failed || answer[0] != kindValue) {
		first := *stored.errors[0] // Middleware may edit it.
		first.Extensions = maps.Clone(first.Extensions)
		stored.failure = &first
	}
	return stored, err
}

func (f *fieldRun) decodeErrors(text []byte) (gqlerror.List, error) {
	var stored storedErrors
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&stored); err != nil {
		return nil, err
	}
	sameDocument := bytes.Equal(stored.Document, f.document())
	var errs gqlerror.List
	for _, item := range stored.Errors {
		e := &gqlerror.Error{Message: item.Message, Extensions: item.Extensions, Path: item.Path}
		if item.Relative {
			e.Path = append(ast.Path{ast.PathName(f.field.Alias)}, item.Path...)
		}
		if sameDocument {
			e.Locations = item.Locations
		}
		if item.Wrapped {
			e.Err = errors.New(item.Message)
		}
		errs = append(errs, e)
	}
	return errs, nil
}

// errorsBeside leaves out the errors that the field's middleware has just added again.
func (s *storedAnswer) errorsBeside(fresh gqlerror.List) gqlerror.List {
	repeated := map[[2]string]bool{}
	for _, e := range fresh {
		repeated[[2]string{e.Message, e.Path.String()}] = true
	}
	return slices.DeleteFunc(s.errors, func(e *gqlerror.Error) bool { return repeated[[2]string{e.Message, e.Path.String()}] })
}

func (f *fieldRun) document() []byte {
	op := f.operation
	if op.query == nil {
		sum := sha256.Sum256([]byte(op.context.RawQuery))
		op.query = sum[:]
	}
	sum := sha256.Sum256(append([]byte(f.field.Alias), op.query...))
	return sum[:8]
}
