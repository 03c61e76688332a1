package adopt

import (
	"errors"
	"fmt"
	"strings"

	"github.com/gqlonce/gqlonce/client/outbox"
	"github.com/gqlonce/gqlonce/inbound/sqlqueue"
	"github.com/gqlonce/gqlonce/internal/sqldb"
	"github.com/gqlonce/gqlonce/step"
	"github.com/gqlonce/gqlonce/store/sqlstore"
)

// storeKind is where a project keeps its keys.
type storeKind string

const (
	redis    storeKind = "redis"
	postgres storeKind = "postgres"
	sqlite   storeKind = "sqlite"
)

func (k *storeKind) UnmarshalText(text []byte) error {
	*k = map[string]storeKind{
		"redis": redis, "valkey": redis, "postgres": postgres, "postgresql": postgres, "sqlite": sqlite, "sqlite3": sqlite,
	}[strings.ToLower(strings.TrimSpace(string(text)))]
	if *k == "" {
		return fmt.Errorf("%q is not redis, postgres or sqlite", text)
	}
	return nil
}

type ddlCommand struct {
	Store  storeKind `default:"postgres" placeholder:"postgres|sqlite" help:"The database. The default is postgres."`
	Tables []string  `default:"records,steps" placeholder:"records,steps,queue,outbox" help:"Which parts need tables. The default is records,steps."`
}

func (c *ddlCommand) Run() error {
	dialect := map[storeKind]string{postgres: sqldb.PostgreSQL, sqlite: sqldb.SQLite}[c.Store]
	if dialect == "" {
		return exitError{errors.New("Redis needs no tables; for steps, name your own database with --store and give --tables steps"), exitUnreadable}
	}
	known := map[string]string{
		"records": sqlstore.DDL(sqlstore.Dialect(dialect)), "steps": step.DDL(step.Dialect(dialect)),
		"queue": sqlqueue.DDL(sqlqueue.Dialect(dialect)), "outbox": outbox.DDL(outbox.Dialect(dialect)),
	}
	var statements []string
	for _, name := range c.Tables {
		ddl, ok := known[strings.ToLower(strings.TrimSpace(name))]
		if !ok {
			return exitError{fmt.Errorf("--tables has %q: use records, steps, queue or outbox", name), exitUnreadable}
		}
		statements = append(statements, strings.TrimSpace(ddl))
	}
	_, err := fmt.Println(strings.Join(statements, "\n\n"))
	return err
}
