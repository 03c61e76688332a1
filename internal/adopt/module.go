package adopt

import (
	"bytes"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

// module is the Go module around a project. Without one it is the project's folder, with no name and no requirements.
type module struct {
	root string
	file *modfile.File
}

func findModule() module {
	here, _ := os.Getwd()
	for dir := here; ; dir = filepath.Dir(dir) {
		if text, err := os.ReadFile(filepath.Join(dir, "go.mod")); err == nil {
			if file, err := modfile.Parse("go.mod", text, nil); err == nil && file.Module != nil {
				return module{dir, file}
			}
		}
		if dir == filepath.Dir(dir) {
			return module{here, &modfile.File{Module: &modfile.Module{}}}
		}
	}
}

func (m module) requires(name string) bool {
	return slices.ContainsFunc(m.file.Require, func(r *modfile.Require) bool { return r.Mod.Path == name })
}

func (m module) hasTool(name string) bool {
	return slices.ContainsFunc(m.file.Tool, func(t *modfile.Tool) bool { return t.Path == name })
}

// importPath is that of the package in dir.
func (m module) importPath(dir string) string {
	dir, _ = filepath.Abs(dir)
	relative, _ := filepath.Rel(m.root, dir)
	return path.Join(m.file.Module.Mod.Path, filepath.ToSlash(relative))
}

// filesWith yields the path and text of each of the module's own Go files that holds the word, tests aside.
func (m module) filesWith(word string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		_ = filepath.WalkDir(m.root, func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil || name == m.root:
			case entry.IsDir():
				foreign := slices.Contains([]string{"vendor", "node_modules", "testdata"}, entry.Name()) || exists(filepath.Join(name, "go.mod"))
				if foreign || strings.HasPrefix(entry.Name(), ".") {
					return fs.SkipDir
				}
			case strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
				if text, _ := os.ReadFile(name); bytes.Contains(text, []byte(word)) && !yield(name, text) {
					return fs.SkipAll
				}
			}
			return nil
		})
	}
}
