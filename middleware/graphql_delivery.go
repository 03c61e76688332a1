package middleware

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/gqlonce/gqlonce/guard"
)

// Middleware outside the guard may throw a response away, as entgql's Transactioner does when it rolls back.
// So under GraphQLHandler an answer is held until it is seen in what is sent, and is settled just before that leaves.

// receiptTime is how long a response on a WebSocket may take to get from the schema to the transport.
const receiptTime = 30 * time.Second

// delivery is the part of an operation that follows its answers out.
type delivery struct {
	deferral  *guard.Deferral
	held      []*ranField
	response  *graphql.Response
	data      []byte      // the response's, before any middleware saw it
	ownErrors int         // how many it had then
	streamed  bool        // the transport has asked for a next response
	receipt   *time.Timer // set if the response is followed by its receipt
}

// sentResponse is a response as it left the server.
type sentResponse struct {
	Data       map[string]json.RawMessage
	Errors     gqlerror.List
	Extensions struct{ Idempotency map[string]fieldNote }
}

// startField has a field's answer held back. If the field has run before, a directive is retrying the operation,
// and has thrown away the answers so far.
func (d *delivery) startField(keyed *keyedField) {
	if keyed.request.Deferral != nil && keyed.request.Deferral == d.deferral {
		d.abandon()
		d.deferral, d.held = nil, nil
	}
	if d.deferral == nil {
		d.deferral = new(guard.Deferral)
	}
	keyed.request.Deferral = d.deferral
	for _, f := range d.held {
		if f.request.Key == keyed.request.Key { // The field would otherwise wait for its own document to end.
			f.settle()
		}
	}
}

// deliver arranges for the held answers to be settled, and returns the value of the response's extension.
//
// When one non-null field fails, gqlgen sends null for all the data, just as a rollback does. The extension then lists
// the fields that answered, and tells the two apart because it is lost with the response that carried it.
func (op *operation) deliver(ctx context.Context, response *graphql.Response) any {
	op.response, op.data, op.ownErrors = response, response.Data, len(response.Errors)+len(graphql.GetErrors(ctx))
	watched := op.exchange.watch(op)
	for _, f := range op.held {
		if !watched || f.isSuccess() && op.lacksData() {
			op.note(f.field.Alias, false)
		}
	}
	if watched {
		return op.notes
	}
	op.receipt = time.AfterFunc(receiptTime, op.abandon)
	return receipt{op}
}

func (d *delivery) lacksData() bool { return string(d.data) == "null" }

// receipt is the extension where the bytes that are sent cannot be seen, as on a WebSocket.
// The transport encodes it only if it is sending this very response.
type receipt struct{ *operation }

func (r receipt) MarshalJSON() ([]byte, error) {
	sent := sentResponse{Errors: r.response.Errors}
	sent.Extensions.Idempotency = r.notes
	_ = json.Unmarshal(r.response.Data, &sent.Data) // Data that cannot be read vouches for nothing.
	if r.receipt.Stop() {
		r.confirm([]sentResponse{sent}, true)
	}
	return json.Marshal(r.notes)
}

// asksForMore is told that the transport wants a next response, and so has dealt with the first.
func (d *delivery) asksForMore() {
	if d.receipt != nil && d.receipt.Stop() {
		d.abandon()
	}
}

// superseded is told that the application has dispatched the operation again, and so has thrown its response away.
func (d *delivery) superseded() {
	if d.asksForMore(); d.receipt == nil && d.deferral != nil {
		d.abandon()
		d.held = nil
	}
}

// sentWhole reports, without parsing, whether body has no errors, and has the data just as the schema made it.
func (d *delivery) sentWhole(body []byte) bool {
	data, found := bytes.CutPrefix(body, []byte(`{"data":`)) // gqlgen puts errors first.
	return found && d.ownErrors == 0 && !d.lacksData() && bytes.HasPrefix(data, d.data)
}

// confirm settles the answers that are in what was sent, and discards the others.
func (d *delivery) confirm(sent []sentResponse, succeeded bool) {
	for _, f := range d.held {
		success, told := f.isSuccess(), f.errorsIn(sent)
		// Middleware may also leave the data, and add an error such as that of a failed commit.
		if len(sent) == 1 && (!f.settled || len(told) > 0 && len(sent[0].Errors) > d.ownErrors) {
			f.errs, f.settled = told, false
		}
		f.settle() // If the application has a deferral of its own, this carries out its decision.
		vouched := slices.ContainsFunc(sent, func(r sentResponse) bool { return d.vouches(r, f, len(sent) == 1) })
		if success && !(succeeded && vouched) {
			f.attempt.Discard(f.failure(told))
		}
	}
	d.deferral.Commit()
}

// trust settles the answers as they are.
func (d *delivery) trust() {
	for _, f := range d.held {
		f.settle()
	}
	d.deferral.Commit()
}

// abandon leaves the outcomes unknown, since nothing shows that the answers were sent.
func (d *delivery) abandon() {
	d.deferral.Close()
	d.trust()
}

// vouches reports whether r tells its reader that the field succeeded. Middleware may edit a value, as it will the
// replay's. But in a batch of responses the value is all that shows which is this operation's.
func (d *delivery) vouches(r sentResponse, f *ranField, alone bool) bool {
	if d.lacksData() {
		_, noted := r.Extensions.Idempotency[f.field.Alias]
		return noted && len(d.response.Data) > 0 && &d.response.Data[0] == &d.data[0]
	}
	value, present := r.Data[f.field.Alias]
	if f.answer[0] != kindValue || !present {
		return present
	}
	original, _ := json.Marshal(json.RawMessage(f.answer[answerHead:]))
	return alone && string(value) != "null" || bytes.Equal(value, original)
}

// isSuccess reports whether the answer says that the work was done. A null with errors does not, so it stays true after a rollback.
func (f *ranField) isSuccess() bool {
	return !f.failed && (f.answer[0] == kindValue || len(f.errs) == 0)
}

// errorsIn returns the errors that the caller got for this field, or failing that for the whole operation.
// One that middleware only added to is given as it was, because the replay passes through that middleware too.
func (f *ranField) errorsIn(sent []sentResponse) (own gqlerror.List) {
	if len(sent) != 1 {
		return nil
	}
	originals := map[string]*gqlerror.Error{}
	for _, e := range f.errs {
		originals[e.Path.String()] = e
	}
	var general gqlerror.List
	for _, e := range sent[0].Errors {
		if e == nil {
			continue
		}
		told := *e
		if original := originals[e.Path.String()]; original != nil && strings.Contains(e.Message, original.Message) {
			told.Message, told.Err = original.Message, original.Err
		}
		if len(e.Path) == 0 {
			general = append(general, &told)
		} else if e.Path[0] == ast.PathName(f.field.Alias) {
			own = append(own, &told)
		}
	}
	if own == nil {
		return general
	}
	return own
}

// failure returns errs as an answer to store, or nil if there are none.
func (f *ranField) failure(errs gqlerror.List) []byte {
	null, _ := startAnswer(graphql.Null)
	failure, err := f.appendErrors(null, errs)
	if len(errs) == 0 || err != nil {
		return nil
	}
	return failure
}
