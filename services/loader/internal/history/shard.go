package history

import (
	"bytes"
	"math/bits"

	"github.com/sluice-etl/sluice/internal/spool"
	"github.com/sluice-etl/sluice/services/loader/internal/timeline"
)

// address locates an entry in its shard, by a block's number from 1 and a place in it. 0 is none.
type address uint32

const (
	blockBits  = 15
	blockBytes = 1 << blockBits
	maxBlocks  = 1<<(32-blockBits) - 1
	// slotBytes is an entry's share of the slots, a third of which stay empty.
	slotBytes = 6
)

// shard has the entries of some keys. They are added first, one that is not timed before the key's others,
// and then link makes them findable.
type shard struct {
	// An entry that is larger than a block has one of its own.
	blocks [][]byte
	count  int
	size   int64
	// A slot has the address of a key's first entry under mask, and bits of the key's hash above it.
	slots []uint32
	mask  uint32
	// A shard that has been evicted keeps its entries in stored, and the input's rows for them in incoming.
	stored, incoming *spool.Spool
}

func (s *shard) at(a address) entry { return s.blocks[a>>blockBits-1][a&(blockBytes-1):] }

func (s *shard) each(do func(address, entry) error) error {
	for i, block := range s.blocks {
		for offset := 0; offset < len(block); {
			e := entry(block[offset:])
			_, rest := e.split()
			size := len(e) - len(rest)
			if e.has(flagTimed) {
				size += timedSize
			}
			if err := do(address(i+1)<<blockBits|address(offset), e[:size]); err != nil {
				return err
			}
			offset += size
		}
	}
	return nil
}

// link fills the slots, which must be empty and outnumber the entries.
func (s *shard) link() {
	s.mask = uint32(uint64(blockBytes)<<bits.Len(uint(len(s.blocks))) - 1)
	_ = s.each(func(a address, e entry) error { // This never fails.
		key, rest := e.split()
		hash := key.hash()
		slot, first := s.slot(key, hash)
		if first != nil {
			first.set(flagChained)
			if e.has(flagTimed) {
				le.PutUint64(rest[16:], uint64(*slot&s.mask))
			}
		}
		*slot = s.tag(hash) | uint32(a)
		return nil
	})
}

// A hash's top bits pick the shard, those below them are the tag, and its low half picks the first slot to try.
func (s *shard) tag(hash uint64) uint32 { return uint32(hash>>(32-shardBits)) &^ s.mask }

func (s *shard) home(hash uint64) int { return int(uint64(uint32(hash)) * uint64(len(s.slots)) >> 32) }

// probe gives the first slot from i on that is empty or has the hash's tag.
func (s *shard) probe(i int, hash uint64) int {
	for tag := s.tag(hash); ; i++ {
		if i == len(s.slots) {
			i = 0
		}
		if slot := s.slots[i]; slot&^s.mask == tag || slot == 0 {
			return i
		}
	}
}

// slot gives a key's slot and first entry, or the empty slot that it would take.
func (s *shard) slot(key shortKey, hash uint64) (*uint32, entry) {
	for i := s.probe(s.home(hash), hash); ; i = s.probe(i+1, hash) {
		if s.slots[i] == 0 {
			return &s.slots[i], nil
		}
		if e := s.at(address(s.slots[i] & s.mask)); bytes.Equal(e.key(), key) {
			return &s.slots[i], e
		}
	}
}

// find gives a canonical key's first entry, or nil. The hash is that of its short form.
func (s *shard) find(key []byte, hash uint64) entry {
	if len(s.slots) == 0 {
		return nil
	}
	_, e := s.slot(shorten(key), hash)
	return e
}

// gather appends the versions and marks of the key whose first entry is e, which may be nil.
func (s *shard) gather(e entry, versions []timeline.Version, marks []timeline.Position) ([]timeline.Version, []timeline.Position) {
	for e != nil {
		v, next := e.version()
		if v.Ref == 0 {
			marks = append(marks, v.Opened)
		} else {
			versions = append(versions, v)
		}
		if e = nil; next != 0 {
			e = s.at(next)
		}
	}
	return versions, marks
}
