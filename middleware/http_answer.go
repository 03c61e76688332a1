package middleware

import (
	"encoding/binary"
	"net/http"
	"slices"
	"strings"

	"github.com/gqlonce/gqlonce/internal/framed"
)

// An HTTP answer is a kind, the status, the handler's changes to the headers, and the body.
const kindResponse = 'h'

// What a stored change does to a header.
const (
	changeEnd    = 0
	changeSet    = 's' // replaces its values
	changeAdd    = 'a' // adds to those that middleware outside has set
	changeDelete = 'd'
)

// unrecorded are cookies and hop-by-hop headers, which belong to one exchange.
var unrecorded = map[string]bool{
	"Set-Cookie": true, "Set-Cookie2": true, "Connection": true, "Keep-Alive": true, "Proxy-Authenticate": true,
	"Proxy-Connection": true, "Te": true, "Trailer": true, "Transfer-Encoding": true, "Upgrade": true,
}

// appendHead stores the status and how the handler changed the headers that were set outside it.
func appendHead(b []byte, status int, outer, header http.Header) []byte {
	b = binary.BigEndian.AppendUint16(append(b, kindResponse), uint16(status))
	for name, values := range header {
		before, existed := outer[name]
		if existed && slices.Equal(before, values) || unrecorded[http.CanonicalHeaderKey(name)] ||
			strings.HasPrefix(name, http.TrailerPrefix) || listed(header["Connection"], name) {
			continue
		}
		change := byte(changeSet)
		// Each layer adds its own reasons to Vary, and one outside may do so for the retry only.
		if (len(before) > 0 || name == "Vary") && len(values) > len(before) && slices.Equal(before, values[:len(before)]) {
			change, values = changeAdd, values[len(before):]
		}
		b = binary.AppendUvarint(framed.Append(append(b, change), name), uint64(len(values)))
		for _, value := range values {
			b = framed.Append(b, value)
		}
	}
	for name := range outer {
		if _, kept := header[name]; !kept {
			b = append(framed.Append(append(b, changeDelete), name), 0)
		}
	}
	return append(b, changeEnd)
}

func listed(lines []string, name string) bool {
	for _, line := range lines {
		for item := range strings.SplitSeq(line, ",") {
			if strings.EqualFold(strings.TrimSpace(item), name) {
				return true
			}
		}
	}
	return false
}

type storedResponse struct {
	status  int
	changes []headerChange
	body    []byte
}

type headerChange struct {
	change byte
	name   string
	values []string
}

func decodeResponse(b []byte) (storedResponse, error) {
	if len(b) < 3 || b[0] != kindResponse {
		return storedResponse{}, errAnswerFormat
	}
	response := storedResponse{status: int(binary.BigEndian.Uint16(b[1:]))}
	in := framed.Reader{Rest: b[3:], Broken: response.status < 200 || response.status > 999}
	for change := in.Byte(); change != changeEnd; change = in.Byte() {
		c := headerChange{change: change, name: in.Text()}
		for n := in.Number(); n > 0 && !in.Broken; n-- {
			c.values = append(c.values, in.Text())
		}
		response.changes = append(response.changes, c)
	}
	if response.body = in.Rest; in.Broken {
		return storedResponse{}, errAnswerFormat
	}
	return response, nil
}

func (s storedResponse) replay(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	encoded := false
	for _, c := range s.changes {
		switch c.change {
		case changeAdd:
			header[c.name] = slices.Concat(header[c.name], c.values)
		case changeDelete:
			delete(header, c.name)
		default:
			header[c.name] = c.values
		}
		encoded = encoded || c.name == "Content-Encoding"
	}
	header[replayHeader] = []string{"true"}
	if encoded && replayDecoded(w, r, s) {
		return
	}
	w.WriteHeader(s.status)
	_, _ = w.Write(s.body)
}
