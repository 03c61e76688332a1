package phone_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gqlonce/gqlonce/internal/phone"
)

func TestSpellingsOfANumberAreOneNumber(t *testing.T) {
	for want, spellings := range map[string][]string{
		"+14155550123": {
			"+14155550123", "14155550123", "+1 (415) 555-0123", "1-415-555-0123", "1 (415) 555 0123", "+1.415.555.0123",
			"(+1) 415 555 0123", "001 415 555 0123", " +14155550123\r\n", "tel:+1-415-555-0123", "＋１４１５５５５０１２３",
			"\u202a+1\u00a0415\u2011555\u20130123\u202c", "+١٤١٥٥٥٥٠١٢٣",
		},
		"+442079460958": {"+44 (0)20 7946 0958", "44 20 7946 0958", "0044 20 7946 0958"},
		"+447700900123": {"+44 7700 900123", "00447700900123"},
		"+390236618300": {"+39 02 3661 8300", "390236618300"},
		"+6581234567":   {"+65 8123 4567", "6581234567"},
	} {
		for _, spelling := range spellings {
			got, err := phone.Normalize(spelling)
			assert.NoError(t, err, "%q", spelling)
			assert.Equal(t, want, got, "%q", spelling)
		}
	}
}

func TestWhatIsNotOneWholeNumberIsRefusedWithItsCause(t *testing.T) {
	for cause, texts := range map[string][]string{
		"country code": {"", " ", "+", "4155550123", "6505550123", "(415) 555-0123", "(658) 555-0123", "020 7946 0958", "+999 1234567", "72345"},
		"only digits":  {"+1 415 555 O123", "+1 800 FLOWERS", "+14155550123 x12", "1.4155550123E+10", "+14155550123, +14155550124", "\xff"},
		"not a valid":  {"13812345678", "1 381 234 5678", "447700900123"},
		"too few":      {"+1 555 0123", "+1", "+141555501234", "+1" + strings.Repeat("4", 1000)},
	} {
		for _, text := range texts {
			_, err := phone.Normalize(text)
			assert.ErrorContains(t, err, cause, "%q", text)
		}
	}
}

func TestANorthAmericanNumberIsNotSentAbroad(t *testing.T) {
	for text, received := range map[string]string{
		"(501) 622-1234": "", "507.223.1234": "", "248 251 2345": "", "５０１-６２２-１２３４": "",
		"6463334444": "+6463334444", "(501) 6221234": "+5016221234",
	} {
		_, err := phone.Normalize(text)
		assert.ErrorContains(t, err, "must start with + and its country code", text)
		got, _ := phone.NormalizeReceived(text)
		assert.Equal(t, received, got, text)
	}
	for _, text := range []string{"+501 622 1234", "00501 622 1234"} {
		got, err := phone.Normalize(text)
		assert.NoError(t, err, text)
		assert.Equal(t, "+5016221234", got, text)
	}
}
