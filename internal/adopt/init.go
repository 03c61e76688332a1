package adopt

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/99designs/gqlgen/codegen/config"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/gqlonce/gqlonce/directives"
	"github.com/gqlonce/gqlonce/internal/marked"
)

type initCommand struct {
	projectFlags
	Store storeKind `default:"redis" placeholder:"redis|postgres|sqlite" help:"Where the keys will be kept. The default is redis."`
	Force bool      `help:"Replace a directive file that was edited, or is from another release."`
}

func (c *initCommand) Run() error {
	p, err := c.open()
	if err != nil {
		return err
	}
	path, did, err := c.install(p)
	if err != nil {
		return err
	}
	fmt.Printf(did+"\n", p.shown(path))
	if !p.reads(path) {
		fmt.Printf("\ngqlgen does not read it yet. Add it to the schema list in %s:\n\n    - %s\n", p.shown(p.file), filepath.ToSlash(path))
	}
	return p.wiring(c.Store).write(os.Stdout)
}

// install returns the file that declares the directives, and a format that says what was done to it.
func (c *initCommand) install(p *project) (path, did string, err error) {
	for _, source := range p.Sources {
		if ours, _ := countDeclarations(source.Input); ours > 0 {
			did, err = c.update(p, source.Name)
			return source.Name, did, err
		}
	}
	const wrote = "Wrote %s."
	places := p.places()
	// gqlgen does not expose its matching of globs, so each place is tried.
	for _, path := range places {
		if !exists(path) && write(path) == nil {
			if p.reads(path) {
				return path, wrote, nil
			}
			if err := os.Remove(path); err != nil {
				return "", "", err
			}
		}
	}
	if path = places[0]; !exists(path) {
		return path, wrote, write(path)
	}
	did, err = c.update(p, path)
	return path, did, err
}

// update replaces a file only when forced to, and only if it holds nothing of the project's own.
func (c *initCommand) update(p *project, path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	ours, others := countDeclarations(string(text))
	switch {
	case strings.Contains(strings.ReplaceAll(string(text), "\r\n", "\n"), strings.TrimSpace(directives.SDL)):
		return "%s is up to date.", nil
	case others > 0 && ours > 0:
		return "", fmt.Errorf("%s has its own version of the directives, among other definitions; remove them from it, and run this again", p.shown(path))
	case others > 0:
		return "", fmt.Errorf("%s exists, and holds something else; rename it, and run this again", p.shown(path))
	case !c.Force:
		return "", fmt.Errorf("%s was edited, or is from another release; --force replaces it", p.shown(path))
	}
	return "Replaced %s.", write(path)
}

func write(path string) error { return os.WriteFile(path, []byte(directives.SDL), 0o644) }

// countDeclarations tells the names that directives.SDL declares from the others in a file.
// Text that does not parse counts as another.
func countDeclarations(text string) (ours, others int) {
	names, err := declared(text)
	if err != nil {
		return strings.Count(text, "directive @"+marked.Idempotent+"("), 1
	}
	own, _ := declared(directives.SDL)
	for _, name := range names {
		if slices.Contains(own, name) {
			ours++
		}
	}
	return ours, len(names) - ours
}

func declared(text string) (names []string, err error) {
	document, err := parser.ParseSchema(&ast.Source{Input: text})
	if err != nil {
		return nil, err
	}
	for _, directive := range document.Directives {
		names = append(names, "@"+directive.Name)
	}
	for _, definition := range slices.Concat(document.Definitions, document.Extensions) {
		names = append(names, definition.Name)
	}
	if len(document.Schema)+len(document.SchemaExtension) > 0 {
		names = append(names, "schema")
	}
	return names, nil
}

// places returns where the file could go, shallowest first: beside each of the project's own schema files, with that
// file's ending. Last comes the project's root, for when all those files belong to others.
func (p *project) places() []string {
	const name = "idempotency"
	var places []string
	for _, source := range p.Sources {
		dir, file := filepath.Split(source.Name)
		borrowed := slices.ContainsFunc(strings.Split(dir, "/"), func(part string) bool { return part == "vendor" || part == "node_modules" })
		if _, ending, ok := strings.Cut(file, "."); ok && !borrowed && filepath.IsLocal(source.Name) {
			for _, place := range []string{filepath.Join(dir, name+filepath.Ext(file)), filepath.Join(dir, name+"."+ending)} {
				if !slices.Contains(places, place) {
					places = append(places, place)
				}
			}
		}
	}
	depth := func(path string) int { return strings.Count(path, string(filepath.Separator)) }
	slices.SortStableFunc(places, func(a, b string) int { return depth(a) - depth(b) })
	return append(places, name+".graphqls")
}

// reads reports whether gqlgen's globs find the file now.
func (p *project) reads(path string) bool {
	now, err := config.LoadConfig(p.file)
	return err == nil && slices.ContainsFunc(now.SchemaFilename, func(found string) bool { return filepath.Clean(found) == filepath.Clean(path) })
}
