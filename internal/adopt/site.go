package adopt

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"strconv"
	"strings"
)

const constructor = "NewExecutableSchema"

// site is the statement in which a project makes the schema that it serves.
type site struct {
	place               string // such as server.go:24, or "" if the project has no such statement yet
	before, call, after string // the statement's text, around and in the call
	// imports has the file's import paths by the names that they have there, and names has all its identifiers.
	imports map[string]string
	names   map[string]bool
	// needs are the imports that the call itself needs.
	needs []string
}

// findSite prefers a statement that gives the schema to gqlgen's handler, since a project may make others only to read them.
func (p *project) findSite(m module) site {
	dir := cmp.Or(p.Exec.DirName, filepath.Dir(p.Exec.Filename))
	absolute, _ := filepath.Abs(dir)
	generated, name := m.importPath(dir), cmp.Or(p.Exec.Package, filepath.Base(absolute))
	best, bestRank := p.newSite(m, generated, name), 0
	for file, text := range m.filesWith(constructor + "(") {
		positions := token.NewFileSet()
		parsed, err := parser.ParseFile(positions, file, text, parser.SkipObjectResolution)
		if err != nil {
			continue
		}
		between := func(from, to token.Pos) string {
			return string(text[positions.Position(from).Offset:positions.Position(to).Offset])
		}
		imports, names := importsOf(parsed, generated, name), map[string]bool{}
		ast.PreorderStack(parsed, nil, func(node ast.Node, outer []ast.Node) bool {
			if identifier, ok := node.(*ast.Ident); ok {
				names[identifier.Name] = true
			}
			call, ok := node.(*ast.CallExpr)
			statement := innermostStatement(outer)
			if !ok || statement == nil {
				return true
			}
			qualifier, makes := strings.CutSuffix(between(call.Fun.Pos(), call.Fun.End()), constructor)
			local := qualifier == "" && m.importPath(filepath.Dir(file)) == generated
			if !makes || !local && imports[strings.TrimSuffix(qualifier, ".")] != generated {
				return true
			}
			found := site{
				place:  fmt.Sprintf("%s:%d", p.shown(file), positions.Position(statement.Pos()).Line),
				before: between(statement.Pos(), call.Pos()), call: between(call.Pos(), call.End()), after: between(call.End(), statement.End()),
				imports: imports, names: names,
			}
			if rank := found.rank(); rank > bestRank {
				best, bestRank = found, rank
			}
			return true
		})
	}
	return best
}

func (s site) rank() int {
	switch {
	case strings.Contains(s.before, "handler.New"):
		return 2
	case strings.HasSuffix(s.call, "Config{})"): // It has no resolvers, so it cannot be served.
		return 0
	}
	return 1
}

// newSite is the statement that gqlgen.yml implies.
func (p *project) newSite(m module, generated, name string) site {
	s := site{before: "srv := handler.New(", after: ")", needs: []string{gqlgen + "/graphql/handler", generated}}
	owner := name
	if p.Resolver.DirName != "" || p.Resolver.Filename != "" {
		dir, _ := filepath.Abs(cmp.Or(p.Resolver.DirName, filepath.Dir(p.Resolver.Filename)))
		owner, s.needs = cmp.Or(p.Resolver.Package, filepath.Base(dir)), append(s.needs, m.importPath(dir))
	}
	s.call = fmt.Sprintf("%s.%s(%[1]s.Config{Resolvers: &%[3]s.%s{}})", name, constructor, owner, cmp.Or(p.Resolver.Type, "Resolver"))
	return s
}

// importsOf takes a package to be named after its folder, unless it is the generated one, whose name is known.
func importsOf(file *ast.File, generated, generatedName string) map[string]string {
	imports := map[string]string{}
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		switch {
		case spec.Name != nil:
			imports[spec.Name.Name] = imported
		case imported == generated:
			imports[generatedName] = imported
		default:
			imports[packageName(imported)] = imported
		}
	}
	return imports
}

func packageName(imported string) string {
	if imported == goRedis {
		return "redis"
	}
	return path.Base(imported)
}

// innermostStatement returns the nearest statement that stands by itself in a block, or nil.
func innermostStatement(outer []ast.Node) ast.Node {
	for i := len(outer) - 1; i > 0; i-- {
		if _, inBlock := outer[i-1].(*ast.BlockStmt); inBlock {
			return outer[i]
		}
	}
	return nil
}
