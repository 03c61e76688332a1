package guard

import (
	"cmp"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/hex"

	"github.com/gqlonce/gqlonce/internal/adapter"
	"github.com/gqlonce/gqlonce/internal/framed"
)

type recordID [16]byte

func (id recordID) String() string {
	var text [2 * len(id)]byte
	hex.Encode(text[:], id[:])
	return string(text[:])
}

// realm keeps callers' scopes and inbound sources apart.
type realm byte

const (
	realmCaller realm = 'c'
	realmSource realm = 's'
)

// identity is all that derives from (scope, key). The store sees the id and neither secret.
type identity struct {
	id      recordID
	sealKey [32]byte
	hashKey [16]byte
}

func identify(in realm, scope, key string) identity {
	b := append(append(make([]byte, 0, 128), "gqlonce1"...), byte(in))
	sum := sha512.Sum512(append(framed.Append(b, scope), key...))
	return identity{id: recordID(sum[:16]), sealKey: [32]byte(sum[16:48]), hashKey: [16]byte(sum[48:])}
}

// digest is a keyed hash, so the store cannot test a guess against it. Cutting it short rules out length extension.
type digest [16]byte

func (i *identity) hash(purpose byte, fingerprint *[32]byte, text string) [32]byte {
	b := append(make([]byte, 0, 128), i.hashKey[:]...)
	b = append(append(b, purpose), fingerprint[:]...)
	return sha256.Sum256(append(b, text...))
}

func (i *identity) digest(purpose byte, fingerprint *[32]byte, text string) digest {
	sum := i.hash(purpose, fingerprint, text)
	return digest(sum[:16])
}

// marks are what a record keeps of a request, to know its retries by.
type marks struct {
	exact  digest
	intent digest // zero in a record of format 1
	target [4]byte
	rights digest // zero if the application describes none
}

func (i *identity) mark(request *adapter.Request) marks {
	m := marks{exact: i.digest('f', &request.Fingerprint, "")}
	if m.intent = m.exact; request.Intent != [32]byte{} {
		m.intent = i.digest('f', &request.Intent, "")
	}
	target := i.digest('t', &[32]byte{}, cmp.Or(request.Target, request.Operation))
	m.target = [4]byte(target[:])
	return m
}

func (i *identity) markRights(rights string) digest {
	if rights == "" {
		return digest{}
	}
	return i.digest('r', &[32]byte{}, rights)
}

// sealedFingerprint is a fingerprint under a pad that derives from its own digest. A claim makes one each time,
// and this costs one hash where a cipher would cost several allocations.
type sealedFingerprint struct {
	digest digest
	masked [32]byte
}

func (i *identity) sealFingerprint(fingerprint *[32]byte, its digest) sealedFingerprint {
	sealed := sealedFingerprint{digest: its}
	pad := i.hash('p', &[32]byte{}, string(its[:]))
	subtle.XORBytes(sealed.masked[:], fingerprint[:], pad[:])
	return sealed
}

func (i *identity) openFingerprint(sealed *sealedFingerprint) ([32]byte, error) {
	fingerprint := i.sealFingerprint(&sealed.masked, sealed.digest).masked // The pad undoes itself.
	if i.digest('f', &fingerprint, "") != sealed.digest {
		return fingerprint, errDamaged
	}
	return fingerprint, nil
}

func (i *identity) downstreamKey(fingerprint *[32]byte, part, step string) string {
	sum := i.hash('d', fingerprint, string(framed.Append(nil, part))+step)
	return i.id.String() + "-" + hex.EncodeToString(sum[:12])
}
