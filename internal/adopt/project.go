// Package adopt is the commands that work on someone's gqlgen project: init, check, schema and ddl.
// They read its files, and neither compile nor run its code.
package adopt

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/99designs/gqlgen/codegen/config"
)

// Commands are embedded in the command line.
type Commands struct {
	Init   initCommand   `cmd:"" help:"Add the directives to a gqlgen project, and print the wiring."`
	Check  checkCommand  `cmd:"" help:"List a gqlgen project's mutations as keyed, exempt or unprotected, and find wrong uses of the directives."`
	Schema schemaCommand `cmd:"" help:"Print a gqlgen project's schema as clients see it, with the added arguments."`
	DDL    ddlCommand    `cmd:"" name:"ddl" help:"Print the SQL that creates the library's tables, for a migration."`
}

// The exit codes other than success. Wrong usage is also 2.
const (
	exitFindings    = 1
	exitUnreadable  = 2
	exitUnprotected = 3
)

// exitError is a failure with an exit code of its own.
type exitError struct {
	error
	code int
}

func (e exitError) ExitCode() int { return e.code }

func unreadable(format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), exitUnreadable}
}

type projectFlags struct {
	Config string `short:"c" placeholder:"FILE" help:"The gqlgen configuration. The default is the nearest gqlgen.yml, here or above."`
}

// project is a gqlgen project. As in gqlgen, the process works in the folder that its paths start from.
type project struct {
	*config.Config
	file  string // the configuration's absolute path
	start string // the folder in which the command was typed
	named bool   // the configuration was named with --config
}

func (f projectFlags) open() (*project, error) {
	start, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	p := &project{start: start, named: f.Config != ""}
	if f.Config == "" {
		err = p.findConfig()
	} else {
		err = p.readConfig(f.Config)
	}
	switch {
	case p.file == "":
		return nil, unreadable("there is no gqlgen.yml in %s or above it; run this in a gqlgen project, or name the file with --config", start)
	case err != nil:
		return nil, unreadable("%s: %w", p.shown(p.file), err)
	case len(p.Sources) == 0:
		return nil, unreadable("%s: no file matches its schema setting; correct that, or run this in the folder where you run gqlgen", p.shown(p.file))
	}
	return p, nil
}

func (p *project) findConfig() (err error) {
	p.Config, err = config.LoadConfigFromDefaultLocations()
	// gqlgen enters the folder of the file that it found, but does not say which of its names that has.
	names := []string{".gqlgen.yml", "gqlgen.yml", "gqlgen.yaml"}
	if at := slices.IndexFunc(names, exists); at >= 0 {
		p.file, _ = filepath.Abs(names[at])
	}
	return err
}

// readConfig starts the schema's paths from the current folder, as gqlgen --config does.
// If they lead nowhere, it starts them from the file's folder.
func (p *project) readConfig(file string) (err error) {
	if p.file, err = filepath.Abs(file); err != nil {
		return err
	}
	p.Config, err = config.LoadConfig(p.file)
	missed := errors.Is(err, fs.ErrNotExist) || err == nil && len(p.Sources) == 0
	if missed && os.Chdir(filepath.Dir(p.file)) == nil {
		p.Config, err = config.LoadConfig(p.file)
	}
	return err
}

// shown returns one of the project's paths as seen from where the command was typed.
func (p *project) shown(path string) string {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return path
	}
	relative, err := filepath.Rel(resolved(p.start), filepath.Join(resolved(filepath.Dir(absolute)), filepath.Base(absolute)))
	if err != nil {
		return path
	}
	return filepath.ToSlash(relative)
}

// resolved follows links, since a shell's working folder may be reached through one.
func resolved(dir string) string {
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		return target
	}
	return dir
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
