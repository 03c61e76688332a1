package marked

import (
	"strings"
	"time"

	"github.com/vektah/gqlparser/v2/ast"

	"github.com/gqlonce/gqlonce/internal/adapter"
)

func (r *reader) policy(field *ast.FieldDefinition) Policy {
	var policy Policy
	report := r.about(r.schema.Mutation.Name+"."+field.Name, field.Position)
	keyed := field.Directives.ForName(Idempotent)
	if keyed != nil {
		policy = r.keyedPolicy(field, keyed, report)
		r.checkSkipped(field, report)
	}

	if natural := field.Directives.ForName(NaturallyIdempotent); natural != nil {
		by, ok := r.arguments(natural)["by"]
		if !ok || !isString(by) {
			report(`@naturallyIdempotent needs the identifier's path as a string, such as by: "input.externalId"`)
			return policy
		}
		var steps []step
		policy.By, steps = r.path(field, by.Raw, report)
		for _, step := range steps {
			if step.t.Elem != nil {
				report("the identifier %q lies in a list; name a single value", by.Raw)
				break
			}
			if keyed == nil && !step.t.NonNull {
				report("the identifier %q can be null, and such a call is not safe to repeat; make its whole path non-null, or add @idempotent", by.Raw)
				break
			}
		}
	}
	return policy
}

func (r *reader) keyedPolicy(field *ast.FieldDefinition, directive *ast.Directive, report reporter) Policy {
	policy, arguments := Policy{Keyed: true}, r.arguments(directive)
	policy.Key = r.key(field, arguments["key"], report)
	if value, ok := arguments["required"]; ok {
		if policy.Required = value.Raw == "true"; value.Kind != ast.BooleanValue {
			report("required is %s; write true or false", value)
		}
	}
	if value, ok := arguments["onFailure"]; ok {
		if policy.Rerun = value.Raw == "RERUN"; !policy.Rerun && value.Raw != "HOLD" {
			report("onFailure is %s; write HOLD or RERUN", value)
		}
	}
	if value, ok := arguments["retention"]; ok {
		var err error
		if policy.Retention, err = time.ParseDuration(strings.ToLower(strings.ReplaceAll(value.Raw, " ", ""))); err != nil {
			report(`retention is %s; write hours, minutes or seconds, such as "72h" for three days`, value)
		} else if err = adapter.CheckRetention(policy.Retention); err != nil {
			report("%v", err)
		}
	}
	if value, ok := arguments["ignore"]; ok {
		items := value.Children
		if value.Kind != ast.ListValue {
			items = ast.ChildValueList{{Value: value}}
		}
		for _, item := range items {
			if !isString(item.Value) {
				report(`ignore holds %s; write paths as strings, such as "input.captchaToken"`, item.Value)
				continue
			}
			path, _ := r.path(field, item.Value.Raw, report)
			policy.Ignore = append(policy.Ignore, path)
		}
	}
	return policy
}

// arguments returns a directive's arguments that are not null, with the defaults of its declaration.
func (r *reader) arguments(directive *ast.Directive) map[string]*ast.Value {
	values := map[string]*ast.Value{}
	for _, declared := range r.schema.Directives[directive.Name].Arguments {
		value := declared.DefaultValue
		if given := directive.Arguments.ForName(declared.Name); given != nil {
			value = given.Value
		}
		if value != nil && value.Kind != ast.NullValue {
			values[declared.Name] = value
		}
	}
	return values
}

// step is one argument or input field on a path.
type step struct {
	t        *ast.Type
	fallback *ast.Value // its default
}

// path splits a dotted path into a field's arguments. It returns no steps if the path leads nowhere.
func (r *reader) path(field *ast.FieldDefinition, text string, report reporter) ([]string, []step) {
	path := strings.Split(strings.TrimSpace(text), ".")
	argument := field.Arguments.ForName(path[0])
	if argument == nil {
		report("the path %q must start with one of the field's arguments", text)
		return path, nil
	}
	steps := []step{{argument.Type, argument.DefaultValue}}
	for _, name := range path[1:] {
		parent := r.schema.Types[steps[len(steps)-1].t.Name()]
		member := parent.Fields.ForName(name)
		if member == nil {
			report("the path %q leads nowhere: %s has no field %q", text, parent.Name, name)
			return path, nil
		}
		steps = append(steps, step{member.Type, member.DefaultValue})
	}
	return path, steps
}

func isString(value *ast.Value) bool {
	return value.Kind == ast.StringValue || value.Kind == ast.BlockValue
}
