package adopt

import (
	"bufio"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/formatter"
	"github.com/vektah/gqlparser/v2/parser"
	"github.com/vektah/gqlparser/v2/validator"

	"github.com/gqlonce/gqlonce/directives"
)

type schemaCommand struct{ projectFlags }

func (c *schemaCommand) Run() error {
	p, err := c.open()
	if err != nil {
		return err
	}
	schema, err := p.loadSchema()
	if err != nil {
		return err
	}
	if schema, err = directives.Augment(schema); err != nil {
		return exitError{err, exitFindings}
	}
	out := bufio.NewWriter(os.Stdout)
	formatter.NewFormatter(out, formatter.WithIndent("  "), formatter.WithBuiltin()).FormatSchemaDocument(public(schema))
	return out.Flush()
}

// public returns what introspection shows, in order of name, less what every GraphQL tool declares by itself.
// It changes the schema.
func public(schema *ast.Schema) *ast.SchemaDocument {
	roots := &ast.SchemaDefinition{Description: schema.Description}
	for i, root := range []*ast.Definition{schema.Query, schema.Mutation, schema.Subscription} {
		if root != nil {
			operation := []ast.Operation{ast.Query, ast.Mutation, ast.Subscription}[i]
			roots.OperationTypes = append(roots.OperationTypes, &ast.OperationTypeDefinition{Operation: operation, Type: root.Name})
		}
	}
	document := &ast.SchemaDocument{Schema: ast.SchemaDefinitionList{roots}}
	prelude, _ := parser.ParseSchema(validator.Prelude) // It is gqlparser's own, and always parses.
	for _, name := range slices.Sorted(maps.Keys(schema.Directives)) {
		if directive := schema.Directives[name]; prelude.Directives.ForName(name) == nil {
			hideOnArguments(directive.Arguments)
			document.Directives = append(document.Directives, directive)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(schema.Types)) {
		if definition := schema.Types[name]; prelude.Definitions.ForName(name) == nil {
			hideOnType(definition)
			document.Definitions = append(document.Definitions, definition)
		}
	}
	return document
}

func hideOnType(definition *ast.Definition) {
	hide(&definition.Directives)
	definition.Fields = slices.DeleteFunc(definition.Fields, func(f *ast.FieldDefinition) bool { return strings.HasPrefix(f.Name, "__") })
	for _, field := range definition.Fields {
		hide(&field.Directives)
		hideOnArguments(field.Arguments)
	}
	for _, value := range definition.EnumValues {
		hide(&value.Directives)
	}
}

func hideOnArguments(arguments ast.ArgumentDefinitionList) {
	for _, argument := range arguments {
		hide(&argument.Directives)
	}
}

// hide drops the uses of directives that introspection keeps to the server, such as roles and Go types.
func hide(uses *ast.DirectiveList) {
	*uses = slices.DeleteFunc(slices.Clone(*uses), func(d *ast.Directive) bool {
		return !slices.Contains([]string{"deprecated", "specifiedBy", "oneOf"}, d.Name)
	})
}
