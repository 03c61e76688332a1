package adopt

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/gqlonce/gqlonce/internal/marked"
)

type checkCommand struct {
	projectFlags
	SafeToSkip []string `placeholder:"DIRECTIVE" help:"The directives that you pass to middleware.WithSafeToSkip."`
	Strict     bool     `help:"Fail if a mutation is unprotected."`
	Except     []string `placeholder:"MUTATION" help:"Mutations that --strict lets stay unprotected."`
	JSON       bool     `name:"json" help:"Print the report as JSON."`
}

// Help is the long form of the command's help.
func (*checkCommand) Help() string {
	return "The exit code is 1 for a finding, 2 if the project cannot be read, and 3 for an unprotected mutation under --strict."
}

func (c *checkCommand) Run() error {
	p, err := c.open()
	if err != nil {
		return err
	}
	schema, err := p.loadSchema()
	if err != nil {
		return err
	}
	r := c.examine(p, schema)
	write := r.writeText
	if c.JSON {
		write = r.writeJSON
	}
	if err := write(os.Stdout); err != nil {
		return err
	}
	return c.judge(r)
}

func (c *checkCommand) examine(p *project, schema *ast.Schema) report {
	policies, findings := marked.Read(schema, trimmed(c.SafeToSkip)...)
	r := report{Mutations: []mutation{}, Findings: append(p.checkConfig(), findings...), Warnings: []marked.Finding{}}
	if schema.Mutation == nil {
		return r
	}
	groups := findNamespaces(schema)
	byName := func(a, b *ast.FieldDefinition) int { return cmp.Compare(a.Name, b.Name) }
	for _, field := range slices.SortedFunc(slices.Values(schema.Mutation.Fields), byName) {
		m := describe(field, policies[field.Name])
		if marked.IsNamespace(field, policies[field.Name].Key) {
			for name, child := range groups.under(field) {
				under := describe(child, policies[field.Name])
				under.Name = name
				m.Mutations = append(m.Mutations, under)
			}
			slices.SortFunc(m.Mutations, func(a, b mutation) int { return cmp.Compare(a.Name, b.Name) })
		}
		r.Mutations = append(r.Mutations, m)
		if p.Federation.IsDefined() && policies[field.Name].AddsKey(field) {
			r.Warnings = append(r.Warnings, marked.Finding{
				File: m.File, Line: m.Line, Subject: schema.Mutation.Name + "." + m.Name,
				Message: "a gateway does not see the added argument, so only the header can carry a key; declare " + marked.KeyArgument + ": String",
			})
		}
	}
	return r
}

func (c *checkCommand) judge(r report) error {
	if len(r.Findings) > 0 {
		return exitError{fmt.Errorf("the schema cannot be guarded until its findings (%d) are mended", len(r.Findings)), exitFindings}
	}
	except := trimmed(c.Except)
	open := slices.DeleteFunc(r.named(unprotected), func(name string) bool { return slices.Contains(except, name) })
	if c.Strict && len(open) > 0 {
		return exitError{fmt.Errorf("unprotected: %s; mark each with @idempotent or @naturallyIdempotent, or list it in --except", strings.Join(open, ", ")), exitUnprotected}
	}
	return nil
}

func trimmed(names []string) []string {
	var bare []string
	for _, name := range names {
		bare = append(bare, strings.TrimPrefix(strings.TrimSpace(name), "@"))
	}
	return bare
}

// checkConfig finds settings that keep the generated code from calling our directives.
func (p *project) checkConfig() []marked.Finding {
	findings := []marked.Finding{}
	report := func(name, setting string) {
		findings = append(findings, marked.Finding{
			File: p.shown(p.file), Line: p.lineOf("$.directives." + name + "." + setting), Subject: "@" + name,
			Message: "with " + setting + ", the generated code does not call the middleware for it; remove that setting, and run gqlgen generate",
		})
	}
	for _, name := range ownDirectives {
		if p.Directives[name].SkipRuntime {
			report(name, "skip_runtime")
		}
		if p.Directives[name].Implementation != nil {
			report(name, "implementation")
		}
	}
	return findings
}

// lineOf returns the line of a setting in the configuration, or 1 if it is not written out there.
func (p *project) lineOf(setting string) int {
	text, _ := os.ReadFile(p.file)
	if path, err := yaml.PathString(setting); err == nil {
		if node, err := path.ReadNode(strings.NewReader(string(text))); err == nil && node != nil {
			return node.GetToken().Position.Line
		}
	}
	return 1
}
