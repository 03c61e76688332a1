package storage

import (
	"context"
	"fmt"
	"strings"

	"github.com/gqlonce/gqlonce/step"
)

// JournalPlace says where an application keeps its steps.
type JournalPlace struct {
	Journal string `env:"JOURNAL" placeholder:"URL|FILE" help:"The PostgreSQL URL or the SQLite file that holds the application's steps. The default is whichever of --sqlite, DATABASE_URL and DATA_DIR/shop.db has them."`
}

// Journal is an operator's access to steps.
type Journal struct {
	Journal *step.Journal
	// Location says where the steps are, without credentials.
	Location string
	Close    func()
}

// OpenJournal opens a journal that exists already, and sweeps nothing. Many applications have none, so unless place
// names one, it returns nil and no error if it finds none.
func (s Settings) OpenJournal(ctx context.Context, place JournalPlace, records RecordsPlace) (*Journal, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	switch {
	case strings.Contains(place.Journal, "://"):
		return named(openJournal(ctx, Settings{DatabaseURL: place.Journal}, ""))
	case place.Journal != "":
		return named(openJournal(ctx, Settings{}, place.Journal))
	case records.SQLite != nil:
		if journal, err := openJournal(ctx, Settings{}, *records.SQLite); err == nil {
			return journal, nil
		}
	}
	journal, _ := openJournal(ctx, s, ShopFile)
	return journal, nil
}

func named(journal *Journal, err error) (*Journal, error) {
	if err != nil {
		return nil, fmt.Errorf("--journal: %s", strings.TrimPrefix(err.Error(), "DATABASE_URL: "))
	}
	return journal, nil
}

func openJournal(ctx context.Context, s Settings, sqliteFile string) (*Journal, error) {
	db, err := s.OpenExistingSQL(ctx, sqliteFile)
	if err != nil {
		return nil, err
	}
	dialect := step.SQLite
	if s.DatabaseURL != "" {
		dialect = step.PostgreSQL
	}
	journal, err := step.New(ctx, db.DB, dialect, step.WithoutSweep(), step.AllowDataLoss())
	if err != nil {
		db.Close()
		return nil, fmt.Errorf("%s: %w", db.Location, err)
	}
	return &Journal{Journal: journal, Location: db.Location, Close: func() {
		journal.Close()
		db.Close()
	}}, nil
}
