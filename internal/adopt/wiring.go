package adopt

import (
	"cmp"
	_ "embed"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"text/template"
)

const (
	gqlonce = "github.com/gqlonce/gqlonce"
	gqlgen  = "github.com/99designs/gqlgen"
	goRedis = "github.com/redis/go-redis/v9"
)

//go:embed wiring.txt
var wiringText string

// wiring is what init tells one project to do.
type wiring struct {
	Generate, ConfigFlag    string
	Store                   storeKind
	Driver                  driver
	Missing                 string // a module and version that the project must add for the store
	Place, Function, Others string
	Before, Call, After     string

	site    site
	imports map[string]string // those that the code has used and its file lacks: the line, by path
}

// driver is a package that registers itself with database/sql.
type driver struct{ module, Package, Name, Address string }

// drivers are by store. The first is the one to suggest to a project that has none.
var drivers = map[storeKind][]driver{
	postgres: {{module: "github.com/jackc/pgx/v5", Package: "/stdlib", Name: "pgx"}, {module: "github.com/lib/pq", Name: "postgres"}},
	sqlite: {
		{module: "modernc.org/sqlite", Name: "sqlite", Address: "records.db?_pragma=journal_mode(WAL)&_pragma=busy_timeout(5000)"},
		{module: "github.com/mattn/go-sqlite3", Name: "sqlite3", Address: "records.db?_journal_mode=WAL&_busy_timeout=5000"},
	},
}

func (p *project) wiring(store storeKind) *wiring {
	m := findModule()
	s := p.findSite(m)
	w := &wiring{Store: store, Generate: p.generateCommand(m), Place: s.place, Before: s.before, Call: s.call, After: s.after, site: s, imports: map[string]string{}}
	w.Function, w.Others = s.function, strings.Join(s.others, ", ")
	if p.named {
		w.ConfigFlag = " --config " + quoted(p.shown(p.file))
	}
	for _, needed := range s.needs {
		w.imports[needed] = strconv.Quote(needed)
	}
	if choices := drivers[store]; choices != nil {
		w.Driver = choices[max(slices.IndexFunc(choices, func(d driver) bool { return m.requires(d.module) }), 0)]
		if imported := w.Driver.module + w.Driver.Package; !slices.Contains(slices.Collect(maps.Values(s.imports)), imported) {
			w.imports[imported] = "_ " + strconv.Quote(imported)
		}
	}
	if needed := cmp.Or(w.Driver.module, goRedis); !m.requires(needed) {
		w.Missing = needed + ownVersion(needed)
	}
	return w
}

// ownVersion is the version that this tool was built with, after an @. go mod tidy would take the newest instead,
// whose requirements could upgrade the project's other modules.
func ownVersion(module string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dependency := range info.Deps {
			if dependency.Path == module {
				return "@" + dependency.Version
			}
		}
	}
	return ""
}

var generateLine = regexp.MustCompile(`(?m)^//go:generate .*gqlgen.*`)

// generateCommand is the project's own go:generate line if it has one, and otherwise runs gqlgen as its go.mod allows.
func (p *project) generateCommand(m module) string {
	here, _ := os.Getwd()
	for file, text := range m.filesWith("//go:generate") {
		line, dir := string(generateLine.Find(text)), filepath.Dir(file)
		below, _ := filepath.Rel(here, dir)
		if line != "" && (strings.Contains(line, filepath.Base(p.file)) || !p.named) && filepath.IsLocal(below) {
			return "go generate " + quoted(asArgument(p.shown(dir)))
		}
	}
	command := "go run " + gqlgen + " generate"
	if m.hasTool(gqlgen) {
		command = "go tool gqlgen generate"
	}
	if !p.named {
		return command
	}
	config, _ := filepath.Rel(here, p.file)
	command += " --config " + quoted(filepath.ToSlash(config))
	if dir := p.shown(here); dir != "." {
		return "(cd " + quoted(dir) + " && " + command + ")"
	}
	return command
}

// asArgument keeps go from taking a folder for an import path.
func asArgument(dir string) string {
	if strings.HasPrefix(dir, ".") {
		return dir
	}
	return "./" + dir
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

// quoted is text as one word of a shell command.
func quoted(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Use returns the name by which the code calls a package, and notes the import if the file lacks it.
// A path that starts with a slash is in this module.
func (w *wiring) Use(imported string) string {
	if strings.HasPrefix(imported, "/") {
		imported = gqlonce + imported
	}
	for name, present := range w.site.imports {
		if present == imported && name != "_" {
			return name
		}
	}
	name, line := packageName(imported), strconv.Quote(imported)
	if w.site.imports[name] != "" || w.site.names[name] {
		name = "once" + name
		line = name + " " + line
	}
	w.imports[imported] = line
	return name
}

// Fail is the statement that gives up with err.
func (w *wiring) Fail() string {
	if w.site.fail != "" {
		return w.site.fail
	}
	return w.Use("log") + ".Fatal(err)"
}

// Name returns a name for a variable that hides nothing in the file.
func (w *wiring) Name(name string) string {
	if w.site.names[name] || w.site.imports[name] != "" {
		return "once" + strings.ToUpper(name[:1]) + name[1:]
	}
	return name
}

// Imports are the lines to add, the standard library's first.
func (w *wiring) Imports() (lines []string) {
	foreign := func(imported string) int { return min(strings.Count(strings.Split(imported, "/")[0], "."), 1) }
	for _, imported := range slices.SortedFunc(maps.Keys(w.imports), func(a, b string) int { return cmp.Or(foreign(a)-foreign(b), cmp.Compare(a, b)) }) {
		lines = append(lines, w.imports[imported])
	}
	return lines
}

func (w *wiring) write(out io.Writer) error {
	if w.site.wired() {
		_, err := fmt.Fprintf(out, "\nThe schema is guarded already, at %s. If the directive file has changed, run:\n\n    %s\n", w.Place, w.Generate)
		return err
	}
	steps := template.Must(template.New("").Parse(wiringText))
	// The imports are printed before the code that shows which are needed, so a first pass finds them.
	if err := steps.Execute(io.Discard, w); err != nil {
		return err
	}
	return steps.Execute(out, w)
}
