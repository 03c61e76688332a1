package canon_test

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/formatter"

	"github.com/gqlonce/gqlonce/middleware/internal/canon"
)

// The fingerprints in testdata/format1.txt are in users' stores. They must never be edited.
func TestFormat1Fingerprints(t *testing.T) {
	text, err := os.ReadFile("testdata/format1.txt")
	require.NoError(t, err)
	require.NotEmpty(t, text)
	for line := range strings.Lines(string(text)) {
		want, request, _ := strings.Cut(line, " ")
		got := sum(t, request)
		assert.Equal(t, want, hex.EncodeToString(got[:]), request)
	}
}

// The intents in testdata/format2.txt are in users' stores too.
func TestFormat2Intents(t *testing.T) {
	text, err := os.ReadFile("testdata/format2.txt")
	require.NoError(t, err)
	require.NotEmpty(t, text)
	for line := range strings.Lines(string(text)) {
		want, query, _ := strings.Cut(line, " ")
		got, err := sums(canon.New(schema), schema, gqlparser.MustLoadQueryWithRules(schema, query, nil), "")
		require.NoError(t, err)
		assert.Equal(t, want, hex.EncodeToString(got.Intent[:]), query)
	}
}

// Any valid request hashes without a panic, and the same once it has been printed anew.
func FuzzRequest(f *testing.F) {
	for _, spellings := range requests {
		for _, spelling := range spellings {
			query, variables, _ := strings.Cut(spelling, " | ")
			f.Add(query, variables)
		}
	}
	f.Fuzz(func(t *testing.T, query, variables string) {
		doc, errs := gqlparser.LoadQueryWithRules(schema, query, nil)
		if errs != nil || len(doc.Operations) == 0 || !strconv.CanBackquote(query) {
			return // The printer cannot write every control character.
		}
		first, err := hashDocument(canon.New(schema), schema, doc, variables)
		if err != nil {
			return
		}
		var printed strings.Builder
		formatter.NewFormatter(&printed).FormatQueryDocument(doc)
		if second, err := hash(schema, printed.String(), variables); err == nil {
			assert.Equal(t, first, second, printed.String())
		}
	})
}

func TestLongRequestHashesAsTheFormatSays(t *testing.T) {
	text := func(s string) string { return string(binary.AppendUvarint(nil, uint64(len(s)))) + s }
	long := strings.Repeat("x123456789", 5000)
	selection := sha256.Sum256([]byte(text("") + text(long) + text("id") + "{}=" + strings.Repeat("\x00", 32)))
	want := sha256.Sum256([]byte(text("graphql") + text("m") + "{:" + text("in") + "{:" + text("s") + "s" + text(long) + "}}=" + string(selection[:])))
	assert.Equal(t, want, sum(t, `mutation { m(in: {s: "`+long+`"}) { `+long+`: id } }`))
}
