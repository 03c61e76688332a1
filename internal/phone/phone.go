// Package phone gives a telephone number one spelling, however it was typed.
package phone

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/nyaruka/phonenumbers"
)

// nationalDigits is the length of a North American number without its country code.
const nationalDigits = 10

var (
	// spelling admits no letters, which phonenumbers would drop or dial. \p{Cf} is the direction marks that come with a
	// number copied from an address book.
	spelling   = regexp.MustCompile(`^[\s\p{Z}\p{Cf}(\[]*(?i:tel:)?([+＋]?)([\s\p{Z}\p{Cf}\p{Nd}\p{Pd}−()\[\]（）./]*)$`)
	digitGroup = regexp.MustCompile(`\p{Nd}+`)

	errSpelling = errors.New("a phone number holds only digits, spaces, dashes, dots and brackets, as in +1 (415) 555-0123")
	errCountry  = errors.New("a phone number must start with + and its country code, as in +14155550123")
	errInvalid  = errors.New("the digits are not a valid number: start with + and the country code, as in +14155550123")
	errLength   = errors.New("the phone number has too few or too many digits for its country")
)

// Normalize returns a number in E.164 form: "+1 (415) 555-0123", "14155550123" and "0014155550123" all give
// "+14155550123". No country is assumed, so a national number is an error. Errors do not quote the number.
//
// After + or 00 only the length is checked, because new ranges open faster than programs are updated. Bare digits
// must be a valid number, since they may be a national one: 13812345678 is a mobile in China, and not +1 381.
func Normalize(text string) (string, error) { return normalize(text, true) }

// NormalizeReceived is [Normalize] for a number that a carrier wrote. Carriers send international numbers as bare
// digits, so "6463334444" is in New Zealand, although a person would mean New York.
func NormalizeReceived(text string) (string, error) { return normalize(text, false) }

func normalize(text string, typed bool) (string, error) {
	match := spelling.FindStringSubmatch(text)
	if match == nil {
		return "", errSpelling
	}
	digits, international := strings.CutPrefix(phonenumbers.NormalizeDigitsOnly(match[2]), "00")
	international = international || match[1] != ""

	number, err := phonenumbers.Parse("+"+digits, phonenumbers.UNKNOWN_REGION)
	switch {
	case digits == "", errors.Is(err, phonenumbers.ErrInvalidCountryCode):
		return "", errCountry
	case !international && (err != nil || looksNational(digitGroup.FindAllString(text, -1), digits, number)):
		return "", errCountry
	case !international && typed && isNorthAmerican(digits):
		return "", errCountry
	case err != nil, phonenumbers.IsPossibleNumberWithReason(number) != phonenumbers.IS_POSSIBLE:
		return "", errLength
	case !international && typed && !phonenumbers.IsValidNumber(number):
		return "", errInvalid
	}
	return phonenumbers.Format(number, phonenumbers.E164), nil
}

// looksNational reports whether a number without a plus may lack its country code: (658) 555-0123 is in Jamaica, and
// must not be sent to +65 8555 0123 in Singapore.
func looksNational(groups []string, digits string, number *phonenumbers.PhoneNumber) bool {
	if slices.EqualFunc(groups, []int{3, 3, 4}, func(group string, n int) bool { return utf8.RuneCountInString(group) == n }) {
		return true
	}
	if len(groups) > 1 && phonenumbers.NormalizeDigitsOnly(groups[0]) != strconv.Itoa(int(number.GetCountryCode())) {
		return true
	}
	return len(digits) <= nationalDigits && !phonenumbers.IsValidNumber(number)
}

func isNorthAmerican(digits string) bool {
	number, err := phonenumbers.Parse("+1"+digits, phonenumbers.UNKNOWN_REGION)
	return len(digits) == nationalDigits && err == nil && phonenumbers.IsValidNumber(number)
}
