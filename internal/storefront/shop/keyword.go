package shop

import (
	"cmp"
	"context"
	"database/sql"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/gqlonce/gqlonce/internal/database"
)

const (
	maxKeywordLength = 64
	maxKeywords      = 200
)

// Keyword is a text message that gets an automatic reply.
type Keyword struct {
	Keyword string
	Reply   string
}

// fold gives one spelling to all the ways of typing a keyword. It drops case, spaces, invisible characters, and the
// punctuation around it, unless that is all there is: "?" can be a keyword.
func fold(text string) string {
	if utf8.RuneCountInString(text) > maxSMS {
		return ""
	}
	text = strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.White_Space, unicode.Cc, unicode.Cf, unicode.Variation_Selector) {
			return -1
		}
		return r
	}, cases.Fold().String(norm.NFKC.String(text)))
	opening := func(r rune) bool { return unicode.Is(unicode.Quotation_Mark, r) || r == '¡' || r == '¿' }
	return cmp.Or(strings.TrimLeftFunc(strings.TrimRightFunc(text, unicode.IsPunct), opening), text)
}

// cleanKeyword returns a keyword as it is shown, and as it is matched.
func cleanKeyword(ctx context.Context, text string) (keyword, folded string, err error) {
	if keyword, err = cleanText(ctx, "keyword", text, maxKeywordLength); err != nil {
		return "", "", err
	}
	if folded = fold(keyword); folded == "" {
		return "", "", refuse(ctx, InvalidInput, "keyword is blank")
	}
	return keyword, folded, nil
}

// UpsertKeyword sets the reply to a keyword, in place of that to any other spelling of it.
func (s *Shop) UpsertKeyword(ctx context.Context, in Keyword) (*Keyword, error) {
	keyword, folded, err := cleanKeyword(ctx, in.Keyword)
	if err != nil {
		return nil, err
	}
	if err := checkSMSText(ctx, "reply", in.Reply); err != nil {
		return nil, err
	}
	err = s.db.InTx(ctx, func(tx *sql.Tx) error {
		// The row lock keeps the count true.
		if _, err := tx.ExecContext(ctx, `UPDATE wallets SET active = active WHERE workspace_id = $1`, WorkspaceID(ctx)); err != nil {
			return err
		}
		n, err := changed(tx.ExecContext(ctx, `INSERT INTO keywords (workspace_id, folded, keyword, reply) SELECT $1, $2, $3, $4
			WHERE (SELECT count(*) FROM keywords WHERE workspace_id = $1 AND folded <> $2) < $5
			ON CONFLICT (workspace_id, folded) DO UPDATE SET keyword = excluded.keyword, reply = excluded.reply`,
			WorkspaceID(ctx), folded, keyword, in.Reply, maxKeywords))
		if err == nil && n == 0 {
			return refuse(ctx, Conflict, "the workspace has %d keywords, which is the most: delete one first", maxKeywords)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return &Keyword{Keyword: keyword, Reply: in.Reply}, nil
}

// DeleteKeyword removes a keyword, however it is spelled, if the workspace has it.
func (s *Shop) DeleteKeyword(ctx context.Context, keyword string) error {
	_, folded, err := cleanKeyword(ctx, keyword)
	if err == nil {
		_, err = s.db.ExecContext(ctx, `DELETE FROM keywords WHERE workspace_id = $1 AND folded = $2`, WorkspaceID(ctx), folded)
	}
	return err
}

// Keywords returns all of the workspace's keywords.
func (s *Shop) Keywords(ctx context.Context) ([]*Keyword, error) {
	return database.Select(ctx, s.db, func(k *Keyword) []any { return []any{&k.Keyword, &k.Reply} },
		`SELECT keyword, reply FROM keywords WHERE workspace_id = $1 ORDER BY folded`, WorkspaceID(ctx))
}
