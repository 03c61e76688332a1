package canon

import (
	"crypto/sha256"
	"encoding/binary"
	"hash"
)

// spillAt bounds the bytes that one digest buffers. Most requests fit, and are hashed in one call.
const spillAt = 8 << 10

// writer computes digests that may nest: an inner one borrows the end of the outer one's buffer.
type writer struct {
	buf    []byte
	hashed int
	digest
}

type digest struct {
	offset int       // where its bytes begin
	spill  hash.Hash // has those that no longer fit
}

func (w *writer) written() int { return w.hashed + len(w.buf) }

// begin starts a digest, and returns the one to go back to.
func (w *writer) begin() (outer digest) {
	outer, w.digest = w.digest, digest{offset: len(w.buf)}
	return outer
}

func (w *writer) end(outer digest) (sum [32]byte) {
	if w.spill == nil {
		sum = sha256.Sum256(w.take())
	} else {
		w.spill.Write(w.take())
		sum = [32]byte(w.spill.Sum(nil))
	}
	w.digest = outer
	return sum
}

// ifEndedWith returns what the digest would be if tail were its last bytes, and leaves it as it is.
func (w *writer) ifEndedWith(tail []byte) [32]byte {
	rest := w.buf[w.offset:]
	rest = append(rest, tail...)
	if w.spill == nil {
		return sha256.Sum256(rest)
	}
	copied, _ := w.spill.(hash.Cloner).Clone() // SHA-256 never fails to.
	copied.Write(rest)
	return [32]byte(copied.Sum(nil))
}

func (w *writer) take() []byte {
	own := w.buf[w.offset:]
	w.buf, w.hashed = w.buf[:w.offset], w.hashed+len(own)
	return own
}

func (w *writer) tag(tag byte) {
	w.makeRoom()
	w.buf = append(w.buf, tag)
}

func (w *writer) text(text string) {
	w.buf = binary.AppendUvarint(w.buf, uint64(len(text)))
	for len(text) > spillAt {
		w.buf, text = append(w.buf, text[:spillAt]...), text[spillAt:]
		w.makeRoom()
	}
	w.buf = append(w.buf, text...)
}

func (w *writer) makeRoom() {
	if len(w.buf)-w.offset < spillAt {
		return
	}
	if w.spill == nil {
		w.spill = sha256.New()
	}
	w.spill.Write(w.take())
}
