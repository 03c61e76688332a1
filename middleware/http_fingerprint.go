package middleware

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/internal/framed"
)

// A body that passes one of these limits is known by its bytes alone, as is one whose framing is malformed.
const (
	maxParts     = 10_000
	maxPartDepth = 4
)

var errFraming = errors.New("the body's framing is past a limit")

// fingerprint gives request its target and both fingerprints. The intent is that of the body without its framing,
// since a client picks a new multipart boundary, and may compress differently, for each send.
func (h *guardedHandler) fingerprint(request *adapter.Request, r *http.Request, body []byte) {
	target := r.RequestURI // as sent: StripPrefix could make two routes look alike
	if !strings.HasPrefix(target, "/") {
		target = r.URL.RequestURI()
	}
	path, _, _ := strings.Cut(target, "?")
	request.Target = r.Method + " " + path
	coding, boundary := contentCoding(r.Header), boundaryOf(r.Header.Get("Content-Type"))
	if coding == "" && boundary == "" {
		hashExact(request, r.Method, target, body)
		return
	}
	var beside sync.WaitGroup // Framed bodies are often large, and each hash reads the whole of one.
	beside.Go(func() { hashExact(request, r.Method, target, body) })
	defer beside.Wait()

	var content io.Reader = bytes.NewReader(body)
	if coding != "" {
		plain, err := decoder(coding, body)
		if plain == nil || err != nil {
			return
		}
		defer plain.Close()
		content = http.MaxBytesReader(nil, plain, h.maxBody)
	}
	intent, walk := startHash("http", r.Method, target), contentWalk{partsLeft: maxParts}
	if boundary != "" {
		intent = startHash("multipart", r.Method, target)
	}
	if walk.hash(intent, content, boundary, 0) == nil {
		intent.Sum(request.Intent[:0])
	}
}

func startHash(kind, method, target string) hash.Hash {
	sum := sha256.New()
	sum.Write(framed.Append(framed.Append(framed.Append(make([]byte, 0, 128), kind), method), target))
	return sum
}

func hashExact(request *adapter.Request, method, target string, body []byte) {
	sum := startHash("http", method, target)
	sum.Write(body)
	sum.Sum(request.Fingerprint[:0])
}

func boundaryOf(contentType string) string {
	const prefix = "multipart/"
	if contentType = strings.TrimSpace(contentType); len(contentType) < len(prefix) || !strings.EqualFold(contentType[:len(prefix)], prefix) {
		return ""
	}
	_, parameters, _ := mime.ParseMediaType(contentType)
	return parameters["boundary"]
}

// contentWalk is one reading of a body's content.
type contentWalk struct {
	partsLeft int
	buffer    [8 << 10]byte // for all of the parts
}

// hash writes content as it is, or if it has a boundary, each part's headers and the digest of its content.
func (w *contentWalk) hash(sum hash.Hash, content io.Reader, boundary string, depth int) error {
	if boundary == "" {
		_, err := io.CopyBuffer(sum, content, w.buffer[:])
		return err
	}
	for parts, found := multipart.NewReader(content, boundary), false; ; found = true {
		part, err := parts.NextRawPart()
		if err == io.EOF && found { // A body that is cut short gives a wrapped EOF.
			return nil
		}
		if w.partsLeft--; err != nil || w.partsLeft < 0 || depth == maxPartDepth {
			return errFraming
		}
		inner := boundaryOf(part.Header.Get("Content-Type"))
		if inner != "" {
			part.Header.Set("Content-Type", "multipart")
		}
		head := binary.AppendUvarint(nil, uint64(len(part.Header)))
		for _, name := range slices.Sorted(maps.Keys(part.Header)) {
			head = framed.Append(framed.Append(head, name), strings.Join(part.Header[name], "\n"))
		}
		partSum := sha256.New()
		if err := w.hash(partSum, part, inner, depth+1); err != nil {
			return err
		}
		sum.Write(partSum.Sum(head))
	}
}
