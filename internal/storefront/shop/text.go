package shop

import (
	"context"
	"strings"
	"unicode/utf8"
)

// Limits on text, in characters.
const (
	maxIdentifier = 255
	maxNote       = 1000
	maxSMS        = 1600
)

// checkText refuses what is too long or what PostgreSQL cannot hold.
func checkText(ctx context.Context, field, text string, limit int) error {
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return refuse(ctx, InvalidInput, "%s must be UTF-8 text without NUL characters", field)
	}
	if utf8.RuneCountInString(text) > limit {
		return refuse(ctx, InvalidInput, "%s is longer than %d characters", field, limit)
	}
	return nil
}

// checkWhole refuses text that is about to be stored or sent, if a decoder on its way has replaced part of it.
// JSON and GraphQL decoders do that silently, to bytes that are not UTF-8 and to half of a surrogate pair.
func checkWhole(ctx context.Context, field, text string) error {
	if strings.ContainsRune(text, utf8.RuneError) {
		return refuse(ctx, InvalidInput, "%s has lost a character, which arrived as U+FFFD: send UTF-8, and write an emoji "+
			`as itself and not as \u escapes`, field)
	}
	return nil
}

// cleanText trims a caller's text and checks it.
func cleanText(ctx context.Context, field, text string, limit int) (string, error) {
	text = strings.TrimSpace(text)
	return text, checkText(ctx, field, text, limit)
}

func cleanIdentifier(ctx context.Context, field, text string) (string, error) {
	text, err := cleanText(ctx, field, text, maxIdentifier)
	if err == nil && text == "" {
		return "", refuse(ctx, InvalidInput, "%s is blank", field)
	}
	return text, err
}
