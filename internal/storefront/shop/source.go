package shop

import (
	"context"
	"encoding/json"
	"iter"
	"regexp"
	"strings"

	"github.com/gqlonce/gqlonce/internal/database"
)

const maxSecret = 1000

var sourceName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// Source is one sender's account, whose events go to one workspace. Names are shared by all workspaces.
type Source struct {
	Name        string `json:"name"`
	WorkspaceID string `json:"-"`
	SourceSettings

	secret    string
	oldSecret *string
}

// Rotating reports whether two secrets are live.
func (s *Source) Rotating() bool { return s.oldSecret != nil }

// FindSource returns the source with this name, in any letter case, or nil. It takes a connection pool and no Shop,
// so that a gateway need not wait behind the shop's writes.
func FindSource(ctx context.Context, q database.Querier, name string) (*Source, error) {
	if !sourceName.MatchString(name) {
		return nil, nil
	}
	return one(database.Select(ctx, q, sourceFields, selectSources+`name = $1`, strings.ToLower(name)))
}

// Sources lists the workspace's sources.
func (s *Shop) Sources(ctx context.Context) iter.Seq2[*Source, error] {
	return stream(ctx, s.db, sourceFields, selectSources+`workspace_id = $1 ORDER BY name`, WorkspaceID(ctx))
}

const selectSources = `SELECT name, workspace_id, settings, secret, old_secret FROM sources WHERE NOT removed AND `

func sourceFields(s *Source) []any {
	return []any{&s.Name, &s.WorkspaceID, jsonColumn[SourceSettings]{&s.SourceSettings}, &s.secret, &s.oldSecret}
}

// AddSource gives a source to a workspace whose wallet is active. With replace, it may be one that the workspace has.
func (s *Shop) AddSource(ctx context.Context, name string, settings SourceSettings, secret string, replace bool) (*Source, error) {
	if !sourceName.MatchString(name) {
		return nil, refuse(ctx, InvalidInput, "a source's name is 1 to 64 letters, digits, dots, dashes and underscores, and starts with a letter or digit")
	}
	source := &Source{Name: strings.ToLower(name), WorkspaceID: WorkspaceID(ctx), SourceSettings: settings}
	if err := source.setSecret(ctx, secret); err != nil {
		return nil, err
	}
	wallet, err := s.Wallet(ctx)
	if err != nil {
		return nil, err
	}
	if !wallet.Active {
		return nil, refuse(ctx, Conflict, "the workspace is not active: pay in at least USD %s with walletTopUp", activation.amount())
	}
	stored, err := json.Marshal(settings)
	if err != nil {
		return nil, err
	}
	n, err := changed(s.db.ExecContext(ctx, `INSERT INTO sources (name, workspace_id, settings, secret) VALUES ($1, $2, $3, $4)
		ON CONFLICT (name) DO UPDATE SET settings = $3, secret = $4, old_secret = NULL, removed = FALSE
		WHERE sources.workspace_id = $2 AND ($5 OR sources.removed)`,
		source.Name, source.WorkspaceID, string(stored), source.secret, replace))
	if err == nil && n == 0 {
		return nil, s.nameTaken(ctx, source.Name)
	}
	return source, err
}

func (s *Shop) nameTaken(ctx context.Context, name string) error {
	switch live, err := FindSource(ctx, s.db, name); {
	case err != nil:
		return err
	case live == nil:
		return refuse(ctx, Conflict, "%s was another workspace's source, and its event ids would pass for duplicates: choose another name", name)
	}
	return refuse(ctx, Conflict, "the source %s exists: choose another name or, if it is this workspace's, pass --replace", name)
}

// setSecret refuses a secret, or settings, that no delivery could pass.
func (s *Source) setSecret(ctx context.Context, secret string) (err error) {
	if s.secret, err = cleanText(ctx, "the secret", secret, maxSecret); err != nil {
		return err
	}
	if s.secret == "" || strings.ContainsAny(s.secret, "\r\n") {
		return refuse(ctx, InvalidInput, "the secret must be one line that is not blank")
	}
	if _, err := s.Sender("https://example.com"); err != nil {
		return refuse(ctx, InvalidInput, "%v", err)
	}
	return nil
}

// RotateSecret makes a new secret live beside the present one. Repeating it changes nothing.
func (s *Shop) RotateSecret(ctx context.Context, name, secret string) error {
	source, err := s.existingSource(ctx, name)
	if err != nil {
		return err
	}
	present := source.secret
	if err := source.setSecret(ctx, secret); err != nil || source.secret == present {
		return err
	}
	n, err := changed(s.db.ExecContext(ctx, `UPDATE sources SET old_secret = secret, secret = $2
		WHERE name = $1 AND old_secret IS NULL`, source.Name, source.secret))
	if err == nil && n == 0 {
		return refuse(ctx, Conflict, "%s has two live secrets: retire the old one first", source.Name)
	}
	return err
}

// RetireSecret ends a rotation, if there is one: only the newer secret stays live.
func (s *Shop) RetireSecret(ctx context.Context, name string) error {
	return s.changeSource(ctx, name, `UPDATE sources SET old_secret = NULL WHERE name = $1`)
}

// RemoveSource stops a source's deliveries. Its queued events and its messages stay.
// The name stays with the workspace, because events are told apart by source name and id.
func (s *Shop) RemoveSource(ctx context.Context, name string) error {
	return s.changeSource(ctx, name, `UPDATE sources SET removed = TRUE, secret = '', old_secret = NULL WHERE name = $1`)
}

func (s *Shop) changeSource(ctx context.Context, name, statement string) error {
	source, err := s.existingSource(ctx, name)
	if err == nil {
		_, err = s.db.ExecContext(ctx, statement, source.Name)
	}
	return err
}

func (s *Shop) existingSource(ctx context.Context, name string) (*Source, error) {
	source, err := FindSource(ctx, s.db, name)
	if err == nil && source == nil {
		return nil, refuse(ctx, NotFound, "there is no source %q", name)
	}
	return source, err
}
