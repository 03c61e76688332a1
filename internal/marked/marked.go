// Package marked reads @idempotent and @naturallyIdempotent from a schema, checks their use, and adds the
// idempotencyKey argument.
package marked

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vektah/gqlparser/v2/ast"
)

// Names in the schema.
const (
	Idempotent          = "idempotent"
	NaturallyIdempotent = "naturallyIdempotent"
	KeyArgument         = "idempotencyKey"
)

// Policy is what a mutation's directives say. The zero value is an unmarked mutation's.
type Policy struct {
	// Keyed is set by @idempotent, with the five fields after it.
	Keyed     bool
	Required  bool
	Retention time.Duration // zero for the guard's
	Rerun     bool
	Ignore    [][]string
	Key       []string // the path of the key, which is KeyArgument unless the directive names another
	// By is the path of @naturallyIdempotent's identifier. A call that carries it is exempt.
	By []string
}

// AddsKey reports whether [Augment] gives the field an argument that its schema file lacks.
func (p Policy) AddsKey(field *ast.FieldDefinition) bool {
	return p.Keyed && field.Arguments.ForName(p.Key[0]) == nil
}

// Finding is one wrong use of the directives.
type Finding struct {
	File string `json:"file"`
	Line int    `json:"line"`
	// Subject is what it is about, such as Mutation.orderCreate.
	Subject string `json:"subject"`
	// Message gives the cause and the cure.
	Message string `json:"message"`
}

func (f Finding) Error() string {
	return fmt.Sprintf("%s:%d: %s: %s", f.File, f.Line, f.Subject, f.Message)
}

// Read returns the policies of the marked mutations, by field name, and everything that is wrong with them.
// safeToSkip names directives that a replay may skip.
func Read(schema *ast.Schema, safeToSkip ...string) (map[string]Policy, []Finding) {
	r := reader{schema: schema, safeToSkip: safeToSkip}
	r.checkDeclarations()
	policies := map[string]Policy{}
	if schema.Mutation != nil {
		for _, field := range schema.Mutation.Fields {
			if policy := r.policy(field); policy.Keyed || policy.By != nil {
				policies[field.Name] = policy
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(schema.Types)) {
		r.checkPlacement(schema.Types[name], len(policies) > 0)
	}
	return policies, r.findings
}

type reader struct {
	schema     *ast.Schema
	safeToSkip []string
	findings   []Finding
}

// reporter records findings about one subject.
type reporter func(format string, args ...any)

func (r *reader) about(subject string, at *ast.Position) reporter {
	return func(format string, args ...any) {
		finding := Finding{Subject: subject, Message: fmt.Sprintf(format, args...)}
		if at != nil && at.Src != nil {
			finding.File, finding.Line = at.Src.Name, at.Line
		}
		r.findings = append(r.findings, finding)
	}
}

func ours(name string) bool { return name == Idempotent || name == NaturallyIdempotent }

func dotted(path []string) string { return strings.Join(path, ".") }

// Served returns the schema that clients see, or the findings. The order of directives changes nothing that clients
// see, so it is not checked.
func Served(schema *ast.Schema) (*ast.Schema, error) {
	policies, findings := Read(schema, slices.Collect(maps.Keys(schema.Directives))...)
	var problems []error
	for _, finding := range findings {
		problems = append(problems, finding)
	}
	if problems != nil {
		return nil, fmt.Errorf("the schema cannot be guarded:\n%w", errors.Join(problems...))
	}
	return Augment(schema, policies), nil
}
