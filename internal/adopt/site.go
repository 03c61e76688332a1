package adopt

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const constructor = "NewExecutableSchema"

// site is the statement in which a project makes the schema that it serves.
type site struct {
	place               string // such as server.go:24, or "" if the project has no such statement yet
	before, call, after string // the statement's text, around and in the call
	// imports has the file's import paths by the names that they have there, and names has the identifiers
	// of its whole package.
	imports map[string]string
	names   map[string]bool
	// function is the one around the statement, and fail is how it gives up with err, or "" if it cannot.
	function, fail string
	serves         bool     // that function makes gqlgen's handler
	others         []string // the places of other statements that make a schema with resolvers
	// needs are the imports that the call itself needs.
	needs []string
}

// findSite prefers a statement that gives the schema to gqlgen's handler, since a project may make others only to read them.
func (p *project) findSite(m module) site {
	dir := cmp.Or(p.Exec.DirName, filepath.Dir(p.Exec.Filename))
	absolute, _ := filepath.Abs(dir)
	generated, name := m.importPath(dir), cmp.Or(p.Exec.Package, filepath.Base(absolute))
	best, bestRank, places := p.newSite(m, generated, name), 0, []string{}
	for file, text := range m.filesWith(constructor + "(") {
		positions := token.NewFileSet()
		parsed, err := parser.ParseFile(positions, file, text, parser.SkipObjectResolution)
		if err != nil {
			continue
		}
		between := func(from, to token.Pos) string {
			return string(text[positions.Position(from).Offset:positions.Position(to).Offset])
		}
		imports := importsOf(parsed, generated, name)
		ast.PreorderStack(parsed, nil, func(node ast.Node, outer []ast.Node) bool {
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
				imports: imports, names: namesIn(file, parsed),
			}
			for _, around := range outer {
				switch function := around.(type) {
				case *ast.FuncDecl:
					found.function, found.fail = function.Name.Name, failureIn(function.Type)
					found.serves = strings.Contains(between(function.Pos(), function.End()), "handler.New")
				case *ast.FuncLit:
					found.function, found.fail = "a function literal", failureIn(function.Type)
				}
			}
			rank := found.rank()
			if rank > 0 {
				places = append(places, found.place)
			}
			if rank > bestRank {
				best, bestRank = found, rank
			}
			return true
		})
	}
	best.others = slices.DeleteFunc(places, func(place string) bool { return place == best.place })
	return best
}

func (s site) wired() bool { return strings.Contains(s.before, ".GraphQL(") }

func (s site) rank() int {
	switch {
	case s.wired():
		return 4
	case strings.Contains(s.before, "handler.New"):
		return 3
	case strings.HasSuffix(s.call, "Config{})"): // It has no resolvers, so it cannot be served.
		return 0
	case s.serves:
		return 2
	}
	return 1
}

// failureIn returns the statement by which a function of the usual kinds returns err.
func failureIn(function *ast.FuncType) string {
	if function.Results == nil {
		return ""
	}
	var kinds []string
	for _, result := range function.Results.List {
		kinds = append(kinds, slices.Repeat([]string{types.ExprString(result.Type)}, max(len(result.Names), 1))...)
	}
	switch signature := strings.Join(kinds, ", "); {
	case signature == "error":
		return "return err"
	case nilThenError.MatchString(signature):
		return "return nil, err"
	}
	return ""
}

var nilThenError = regexp.MustCompile(`^(\*[\w.]+|http\.Handler(Func)?|graphql\.ExecutableSchema), error$`)

// namesIn returns a file's identifiers, and what the other files of its package declare at the top level.
func namesIn(file string, parsed *ast.File) map[string]bool {
	names := map[string]bool{}
	ast.Inspect(parsed, func(node ast.Node) bool {
		if identifier, ok := node.(*ast.Ident); ok {
			names[identifier.Name] = true
		}
		return true
	})
	entries, _ := os.ReadDir(filepath.Dir(file))
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".go" {
			continue
		}
		sibling, err := parser.ParseFile(token.NewFileSet(), filepath.Join(filepath.Dir(file), entry.Name()), nil, parser.SkipObjectResolution)
		if err != nil {
			continue
		}
		ast.Inspect(sibling, func(node ast.Node) bool {
			switch declared := node.(type) {
			case *ast.FuncDecl:
				names[declared.Name.Name] = names[declared.Name.Name] || declared.Recv == nil
			case *ast.TypeSpec:
				names[declared.Name.Name] = true
			case *ast.ValueSpec:
				for _, name := range declared.Names {
					names[name.Name] = true
				}
			default:
				return true
			}
			return false
		})
	}
	return names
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
		switch outer[i-1].(type) {
		case *ast.BlockStmt, *ast.CaseClause, *ast.CommClause:
			return outer[i]
		}
	}
	return nil
}
