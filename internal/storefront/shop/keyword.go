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
	return cmp.Or(strings.TrimLeftFunc(strings.TrimRightFunc(text, unicode.IsPunct), opening), text)
}

func opening(r rune) bool { return unicode.Is(unicode.Quotation_Mark, r) || r == '¡' || r == '¿' }

// unhyphenated drops the dashes and underscores from folded words. Among digits alone they count: 1-2 is not 12.
func unhyphenated(folded string) string {
	if !strings.ContainsFunc(folded, unicode.IsLetter) {
		return folded
	}
	return strings.Join(strings.FieldsFunc(folded, func(r rune) bool { return unicode.In(r, unicode.Pd, unicode.Pc) }), "")
}

// undecorated drops the emoji around folded text, and the punctuation that is mixed with them.
func undecorated(folded string) string {
	emoji := func(r rune) bool { return unicode.In(r, unicode.So, unicode.Sk) }
	folded = strings.TrimRightFunc(folded, func(r rune) bool { return emoji(r) || unicode.IsPunct(r) })
	return strings.TrimLeftFunc(folded, func(r rune) bool { return emoji(r) || opening(r) })
}

// foldedKeywords returns the workspace's keywords, as they are stored for matching.
func foldedKeywords(ctx context.Context, tx *sql.Tx) ([]*string, error) {
	return database.Select(ctx, tx, func(folded *string) []any { return []any{folded} },
		`SELECT folded FROM keywords WHERE workspace_id = $1 ORDER BY folded`, WorkspaceID(ctx))
}

// matchKeyword returns the folded keyword that a message spells, or "". The closest spelling wins, so a workspace can
// answer "ok 👎" differently from "ok".
func matchKeyword(ctx context.Context, tx *sql.Tx, text string) (string, error) {
	keywords, err := foldedKeywords(ctx, tx)
	if err != nil {
		return "", err
	}
	folded := fold(text)
	for _, typed := range []string{folded, undecorated(folded)} {
		joined := unhyphenated(typed)
		match := cmp.Or(
			find(keywords, func(k *string) bool { return *k == typed }),
			find(keywords, func(k *string) bool { return unhyphenated(*k) == joined }),
		)
		if match != nil {
			return *match, nil
		}
	}
	return "", nil
}

// deleteSpellings removes every spelling of a keyword, and returns how many keywords are left.
func deleteSpellings(ctx context.Context, tx *sql.Tx, folded string) (left int, err error) {
	// The row lock keeps the count true.
	if _, err := tx.ExecContext(ctx, `UPDATE wallets SET active = active WHERE workspace_id = $1`, WorkspaceID(ctx)); err != nil {
		return 0, err
	}
	keywords, err := foldedKeywords(ctx, tx)
	if err != nil {
		return 0, err
	}
	for _, k := range keywords {
		if unhyphenated(*k) != unhyphenated(folded) {
			left++
		} else if _, err := tx.ExecContext(ctx, `DELETE FROM keywords WHERE workspace_id = $1 AND folded = $2`, WorkspaceID(ctx), *k); err != nil {
			return 0, err
		}
	}
	return left, nil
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
	if err := cmp.Or(checkWhole(ctx, "keyword", keyword), checkSMSText(ctx, "reply", in.Reply)); err != nil {
		return nil, err
	}
	err = s.db.InTx(ctx, func(tx *sql.Tx) error {
		switch others, err := deleteSpellings(ctx, tx, folded); {
		case err != nil:
			return err
		case others >= maxKeywords:
			return refuse(ctx, Conflict, "the workspace has %d keywords, which is the most: delete one first", maxKeywords)
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO keywords (workspace_id, folded, keyword, reply) VALUES ($1, $2, $3, $4)`,
			WorkspaceID(ctx), folded, keyword, in.Reply)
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
	if err != nil {
		return err
	}
	return s.db.InTx(ctx, func(tx *sql.Tx) error {
		_, err := deleteSpellings(ctx, tx, folded)
		return err
	})
}

// Keywords returns all of the workspace's keywords.
func (s *Shop) Keywords(ctx context.Context) ([]*Keyword, error) {
	return database.Select(ctx, s.db, func(k *Keyword) []any { return []any{&k.Keyword, &k.Reply} },
		`SELECT keyword, reply FROM keywords WHERE workspace_id = $1 ORDER BY folded`, WorkspaceID(ctx))
}
