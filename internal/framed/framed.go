// Package framed writes and reads text with its length in front, which is how every stored format and hash
// keeps one field from running into the next.
package framed

import "encoding/binary"

// Append adds the length of text, as a varint, and then text.
func Append[T ~string | ~[]byte](b []byte, text T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

// Reader takes fields from the front of Rest. Once one is cut short, Broken is set and all later ones are empty.
type Reader struct {
	Rest   []byte
	Broken bool
}

// Fixed takes n bytes, or returns nil.
func (r *Reader) Fixed(n uint64) []byte {
	if r.Broken = r.Broken || n > uint64(len(r.Rest)); r.Broken {
		return nil
	}
	field := r.Rest[:n:n]
	r.Rest = r.Rest[n:]
	return field
}

// Byte takes one byte.
func (r *Reader) Byte() byte {
	if field := r.Fixed(1); field != nil {
		return field[0]
	}
	return 0
}

// Number takes a varint.
func (r *Reader) Number() uint64 {
	n, size := binary.Uvarint(r.Rest)
	if r.Broken = r.Broken || size <= 0; r.Broken {
		return 0
	}
	r.Rest = r.Rest[size:]
	return n
}

// Bytes takes what [Append] wrote, without copying it.
func (r *Reader) Bytes() []byte { return r.Fixed(r.Number()) }

// Text takes what [Append] wrote.
func (r *Reader) Text() string { return string(r.Bytes()) }
