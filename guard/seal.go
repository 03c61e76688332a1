package guard

import (
	"crypto/aes"
	"crypto/cipher"
	"fmt"

	"github.com/klauspost/compress/zstd"
)

// compressFrom is the size from which compression saves enough of the store's memory to be worth its time.
const compressFrom = 1024

func newCompressor() *zstd.Encoder {
	return must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false)))
}

func newDecompressor() *zstd.Decoder {
	return must(zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxAnswerBytes)))
}

// seal puts answer in r, unless it is too large to keep.
func (g *Guard) seal(who *identity, r *record, answer []byte) {
	if len(answer) > g.config.MaxAnswerBytes {
		return
	}
	if len(answer) >= compressFrom {
		if packed := g.compressor().EncodeAll(answer, nil); len(packed) < len(answer) {
			answer, r.flags = packed, r.flags|flagCompressed
		}
	}
	r.sealed = who.cipher().Seal(nil, nil, answer, r.bound())
}

func (g *Guard) open(who *identity, r *record) ([]byte, error) {
	answer, err := who.cipher().Open(nil, nil, r.sealed, r.bound())
	if err == nil && r.flags&flagCompressed != 0 {
		answer, err = g.decompressor().DecodeAll(answer, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	return answer, nil
}

func (i *identity) cipher() cipher.AEAD {
	return must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(i.sealKey[:]))))
}

// bound is what an answer opens with, so that it cannot be moved to another state, request or caller.
// An answer of format 1 is bound to less, and stays so when it is written back in format 2.
func (r *record) bound() []byte {
	b := append(append(make([]byte, 0, 3+3*len(digest{})), 1, byte(r.phase), r.flags), r.exact[:]...)
	if r.intent == (digest{}) {
		return b
	}
	return append(append(b, r.intent[:]...), r.rights[:]...)
}

// must is for calls that cannot fail: constructors with valid arguments, and decoding what this process encoded.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
