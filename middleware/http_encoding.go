package middleware

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// replayDecoded undoes compression that was applied inside the guard, if the retry does not accept it.
// It reports whether it has written the response.
func replayDecoded(w http.ResponseWriter, r *http.Request, stored storedResponse) bool {
	coding := contentCoding(w.Header())
	if accepts(r.Header["Accept-Encoding"], coding) {
		return false
	}
	plain, err := decoder(coding, stored.body)
	if plain == nil || err != nil {
		return false
	}
	defer plain.Close()
	w.Header().Del("Content-Encoding")
	w.Header().Del("Content-Length")
	w.WriteHeader(stored.status)
	_, _ = io.Copy(w, plain)
	return true
}

// contentCoding returns "" for content that is not encoded.
func contentCoding(header http.Header) string {
	return strings.TrimSuffix(strings.ToLower(strings.TrimSpace(strings.Join(header["Content-Encoding"], ","))), "identity")
}

// maxWindow is the most memory that a zstd frame may ask of its reader over HTTP, by RFC 9659.
const maxWindow = 8 << 20

// decoder returns nil for a coding that it does not know.
func decoder(coding string, body []byte) (io.ReadCloser, error) {
	switch coding {
	case "gzip", "x-gzip":
		return gzip.NewReader(bytes.NewReader(body))
	case "deflate":
		if plain, err := zlib.NewReader(bytes.NewReader(body)); err == nil {
			return plain, nil
		}
		return flate.NewReader(bytes.NewReader(body)), nil // chi and gorilla leave out the zlib frame.
	case "br":
		return io.NopCloser(brotli.NewReader(bytes.NewReader(body))), nil
	case "zstd":
		plain, err := zstd.NewReader(bytes.NewReader(body), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
		return plain.IOReadCloser(), nil
	}
	return nil, nil
}

// accepts reports whether Accept-Encoding names coding with a weight above zero.
func accepts(lines []string, coding string) bool {
	for item := range strings.SplitSeq(strings.ToLower(strings.Join(lines, ",")), ",") {
		name, parameter, weighted := strings.Cut(strings.ReplaceAll(item, " ", ""), ";")
		if name == coding {
			weight, _ := strconv.ParseFloat(strings.TrimPrefix(parameter, "q="), 64)
			return !weighted || weight > 0
		}
	}
	return false
}
