package history

import (
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/sluice-etl/sluice/services/loader/internal/timeline"
)

// entry is a stored version of a key, or a later input's mark on it, packed to keep millions of them small:
//
//	flags and ref (8), hash (16), the key's length (uvarint), the key
//	and, if timed: opened (8), closed (8), the address of the key's next entry (8)
//
// One that is not timed is an open version from before the span. A mark has no ref, and its position is opened.
type entry []byte

const (
	flagSeen    = 1 << 63
	flagTimed   = 1 << 62
	flagChained = 1 << 61 // Another entry of the key leads to this one.
	refMask     = 1<<56 - 1

	hashAt    = 8
	keyAt     = 24
	timedSize = 24
)

var le = binary.LittleEndian

// shortKey is a canonical key without the zeros that it ends in, up to keyZeros of them, which are half of a small
// integer's. It still tells the key from every other, since no canonical key is the start of another.
type shortKey []byte

const keyZeros = 7

func shorten(key []byte) shortKey {
	end := len(key)
	for least := max(end-keyZeros, 0); end > least && key[end-1] == 0; {
		end--
	}
	return key[:end]
}

// canonical gives the whole key, and perhaps some zeros after it.
func (k shortKey) canonical() []byte { return append(slices.Clip(k), make([]byte, keyZeros)...) }

func (k shortKey) hash() uint64 { return xxh3.Hash(k) }

func appendEntry(dst []byte, key shortKey, v timeline.Version) entry {
	word := uint64(v.Ref)
	if v.Opened != timeline.Past {
		word |= flagTimed
	}
	dst = append(binary.AppendUvarint(append(le.AppendUint64(dst, word), v.Hash[:]...), uint64(len(key))), key...)
	if word&flagTimed != 0 {
		dst = le.AppendUint64(le.AppendUint64(le.AppendUint64(dst, uint64(v.Opened)), uint64(v.Closed)), 0)
	}
	return dst
}

func (e entry) has(flag uint64) bool { return le.Uint64(e)&flag != 0 }

func (e entry) set(flag uint64) { le.PutUint64(e, le.Uint64(e)|flag) }

// split gives the key, and what follows it.
func (e entry) split() (key shortKey, rest []byte) {
	size, n := uint64(e[keyAt]), 1
	if size >= 0x80 {
		size, n = binary.Uvarint(e[keyAt:])
	}
	return shortKey(e[keyAt+n : keyAt+n+int(size)]), e[keyAt+n+int(size):]
}

func (e entry) key() shortKey {
	key, _ := e.split()
	return key
}

func (e entry) version() (v timeline.Version, next address) {
	v = timeline.Version{Opened: timeline.Past, Closed: timeline.End, Hash: timeline.Hash(e[hashAt:]), Ref: timeline.Ref(le.Uint64(e) & refMask)}
	if e.has(flagTimed) {
		_, rest := e.split()
		v.Opened, v.Closed, next = timeline.Position(le.Uint64(rest)), timeline.Position(le.Uint64(rest[8:])), address(le.Uint64(rest[16:]))
	}
	return v, next
}
