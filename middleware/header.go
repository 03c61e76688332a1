package middleware

import (
	"net/http"
	"strings"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/adapter"
)

const (
	keyHeader      = "Idempotency-Key"
	olderKeyHeader = "X-Idempotency-Key"
	replayHeader   = "Idempotency-Replay"
)

// keyLines returns the lines of the key's header, or nil. Many clients send it under its older name.
func keyLines(header http.Header) []string {
	for _, name := range [...]string{keyHeader, olderKeyHeader} {
		if lines := header[name]; len(lines) > 0 {
			return lines
		}
	}
	return nil
}

// headerKey returns the one key in the header's lines. Each is bare or a quoted string (RFC 8941),
// and a proxy may have joined repeats with commas.
func headerKey(lines []string) (string, *guard.Error) {
	var key string
	first := true
	for _, rest := range lines {
		for more := true; more; first = false {
			var item string
			var ok bool
			if item, rest, more, ok = cutItem(rest); !ok {
				return "", invalidKey(`The Idempotency-Key header starts with a quote but is not one quoted string.`)
			}
			if !first && item != key {
				return "", invalidKey("The Idempotency-Key header holds different keys. Send one, in quotes if it has a comma.")
			}
			key = item
		}
	}
	return key, checkKey(key)
}

// cutItem takes the first item of a comma-separated list.
func cutItem(list string) (item, rest string, more, ok bool) {
	const space = " \t"
	list = strings.TrimLeft(list, space)
	if !strings.HasPrefix(list, `"`) {
		item, rest, more = strings.Cut(list, ",")
		return strings.TrimRight(item, space), rest, more, true
	}
	var text []byte
	for i := 1; i < len(list); i++ {
		switch list[i] {
		case '"':
			rest, more = strings.CutPrefix(strings.TrimLeft(list[i+1:], space), ",")
			return string(text), rest, more, more || rest == ""
		case '\\':
			if i++; i == len(list) || list[i] != '"' && list[i] != '\\' {
				return "", "", false, false
			}
		}
		text = append(text, list[i])
	}
	return "", "", false, false
}

func checkKey(key string) *guard.Error {
	if fault := adapter.KeyFault(key); fault != "" {
		return invalidKey(fault)
	}
	return nil
}

func invalidKey(message string) *guard.Error {
	return &guard.Error{Code: guard.CodeKeyInvalid, Message: message}
}
