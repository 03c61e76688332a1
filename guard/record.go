package guard

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gqlonce/gqlonce/internal/framed"
)

// formatVersion is the first byte of a record. docs/format.md gives the layout of each version.
const formatVersion = 2

type phase byte

const (
	phaseFree    phase = iota + 1 // a marker that keeps a delayed claim from reviving a freed key
	phaseClaimed                  // running while the lease holds, and unknown after it
	phaseAnswered
	phaseFailed
)

const (
	flagCompressed byte = 1 << iota // the sealed answer is a zstd frame
	flagVerdict                     // an operator wrote the record
	flagRolledBack                  // all that remains of the work carries a downstream key, so it may run again
	flagPartial                     // the answer has errors in it
	knownFlags     = flagCompressed | flagVerdict | flagRolledBack | flagPartial
)

// record is what the store holds for one key. It is written with a TTL of lease plus keep,
// so the TTL that remains tells the time since the write, by the store's clock.
type record struct {
	phase  phase
	flags  byte
	owner  [8]byte // random for each attempt
	writes uint64  // makes each write's bytes new, which defeats a racing or late swap

	started  int64         // the first claim, in Unix milliseconds by its instance's clock
	age      time.Duration // since the first claim, when this was written
	lease    time.Duration // zero once the owner has given up
	keep     time.Duration
	rerunFor time.Duration // the age up to which a rerun is allowed; zero under HOLD

	marks
	first sealedFingerprint // the first attempt's; zero if it is the one that exact stands for
	labels
	taken   keySet   // the downstream keys of an answer that may be reshaped
	verdict *Verdict // the latest, which the attempts after a release carry on
	sealed  []byte   // the answer; empty if it was not kept
}

// keySet stands for some downstream keys, by their last characters.
type keySet map[keyEnd]bool

type keyEnd [8]byte

// labels are in clear, for an operator.
type labels struct{ operation, scope, reference string }

// A section's tag is a capital letter if a release that does not know it must refuse the record.
const (
	sectionIntent  = 'I'
	sectionRights  = 'R'
	sectionFirst   = 'F'
	sectionTaken   = 'K'
	sectionLabels  = 'l'
	sectionVerdict = 'v'
	sectionAnswer  = 'A'
)

const (
	maxLabelBytes  = 255
	maxReasonBytes = 2000
)

var errDamaged = errors.New("the record is damaged")

func (r *record) ttl() time.Duration { return r.lease + r.keep }

// encode also points r.sealed into its result, so that whoever keeps both holds the answer once.
func (r *record) encode() []byte {
	var section []byte
	b := append(make([]byte, 0, 256), formatVersion, byte(r.phase), r.flags)
	b = append(append(b, r.owner[:]...), r.exact[:]...)
	b = binary.AppendUvarint(binary.AppendUvarint(b, r.writes), uint64(r.started))
	for _, d := range [...]time.Duration{r.age, r.lease, r.keep, r.rerunFor} {
		b = binary.AppendUvarint(b, uint64(d.Milliseconds()))
	}
	scratch := make([]byte, 0, 128)
	if r.intent != (digest{}) {
		b = framed.Append(append(b, sectionIntent), append(append(scratch, r.intent[:]...), r.target[:]...))
	}
	if r.rights != (digest{}) {
		b = framed.Append(append(b, sectionRights), r.rights[:])
	}
	if r.first != (sealedFingerprint{}) {
		b = framed.Append(append(b, sectionFirst), append(append(scratch, r.first.digest[:]...), r.first.masked[:]...))
	}
	if len(r.taken) > 0 {
		section = scratch
		for _, end := range slices.SortedFunc(maps.Keys(r.taken), func(a, b keyEnd) int { return bytes.Compare(a[:], b[:]) }) {
			section = append(section, end[:]...)
		}
		b = framed.Append(append(b, sectionTaken), section)
	}
	if r.labels != (labels{}) {
		section = scratch
		for _, text := range [...]string{r.operation, r.scope, r.reference} {
			section = framed.Append(section, text[:min(len(text), maxLabelBytes)])
		}
		b = framed.Append(append(b, sectionLabels), section)
	}
	if v := r.verdict; v != nil {
		section = binary.AppendUvarint(scratch, uint64(v.At.UnixMilli()))
		b = framed.Append(append(b, sectionVerdict), binary.AppendUvarint(framed.Append(framed.Append(section, v.By), v.Reason), uint64(v.started)))
	}
	if len(r.sealed) > 0 {
		b = binary.AppendUvarint(append(b, sectionAnswer), uint64(len(r.sealed)))
	}
	value := append(append(make([]byte, 0, len(b)+len(r.sealed)), b...), r.sealed...)
	r.sealed = value[len(b):]
	return value
}

func decodeRecord(b []byte) (record, error) {
	in := &framed.Reader{Rest: b}
	version := in.Byte()
	if version > formatVersion {
		return record{}, fmt.Errorf("the record has format %d, and this release reads up to %d", version, formatVersion)
	}
	r := record{phase: phase(in.Byte()), flags: in.Byte()}
	copy(r.owner[:], in.Fixed(8))
	copy(r.exact[:], in.Fixed(16))
	r.writes, r.started = in.Number(), int64(in.Number())
	for _, d := range [...]*time.Duration{&r.age, &r.lease, &r.keep, &r.rerunFor} {
		ms := in.Number()
		*d, in.Broken = time.Duration(ms)*time.Millisecond, in.Broken || ms > uint64(forever.Milliseconds())
	}
	if version == 1 {
		for _, text := range [...]*string{&r.operation, &r.scope, &r.reference} {
			*text = string(in.Fixed(uint64(in.Byte())))
		}
		r.sealed, in.Rest = in.Rest, nil
	}
	for len(in.Rest) > 0 && !in.Broken {
		tag, section := in.Byte(), framed.Reader{Rest: in.Bytes()}
		if known := r.readSection(tag, &section); !known && tag < 'a' && !in.Broken {
			return record{}, fmt.Errorf("the record has a section %q that this release does not know", tag)
		}
		in.Broken = in.Broken || section.Broken
	}
	if in.Broken || version == 0 || r.phase < phaseFree || r.phase > phaseFailed || r.flags&^knownFlags != 0 {
		return record{}, errDamaged
	}
	return r, nil
}

// readSection reports whether it knows the tag. It ignores what a later release has added at a section's end.
func (r *record) readSection(tag byte, in *framed.Reader) bool {
	switch tag {
	case sectionIntent:
		copy(r.intent[:], in.Fixed(16))
		copy(r.target[:], in.Fixed(4))
	case sectionRights:
		copy(r.rights[:], in.Fixed(16))
	case sectionFirst:
		copy(r.first.digest[:], in.Fixed(16))
		copy(r.first.masked[:], in.Fixed(32))
	case sectionTaken:
		r.taken = keySet{}
		for ; len(in.Rest) >= len(keyEnd{}); in.Rest = in.Rest[len(keyEnd{}):] {
			r.taken[keyEnd(in.Rest)] = true
		}
	case sectionLabels:
		r.labels = labels{in.Text(), in.Text(), in.Text()}
	case sectionVerdict:
		r.verdict = &Verdict{At: time.UnixMilli(int64(in.Number())), By: in.Text(), Reason: in.Text(), started: int64(in.Number())}
	case sectionAnswer:
		r.sealed = in.Rest
	default:
		return false
	}
	return true
}
