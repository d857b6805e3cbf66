package group

import (
	"encoding/binary"
	"slices"

	"github.com/sluice-etl/sluice/internal/spool"
)

const (
	// blockBytes is the size of the spool records that short entries are gathered in.
	blockBytes = 16 << 10
	// keptBytes is how much of the spool that some logs share stays in memory.
	keptBytes = 512 << 10
)

// shelf holds the full blocks of several logs.
type shelf struct {
	*spool.Spool
	// reading has the block that is being replayed.
	reading []byte
}

// log is a sequence of entries, each a row's number and two byte strings.
type log struct {
	shelved []extent
	block   []byte
}

type extent struct {
	end  int64
	size int
}

func (l *log) add(s *shelf, row int64, key, payload []byte) error {
	b := binary.LittleEndian.AppendUint64(l.block, uint64(row))
	b = append(binary.AppendUvarint(b, uint64(len(key))), key...)
	l.block = append(binary.AppendUvarint(b, uint64(len(payload))), payload...)
	if len(l.block) < blockBytes {
		return nil
	}
	err := s.Append(l.block)
	l.shelved = append(l.shelved, extent{s.Size(), len(l.block)})
	if l.block = l.block[:0]; cap(l.block) > 4*blockBytes {
		l.block = nil
	}
	return err
}

// size is about how many bytes the entries take.
func (l *log) size() int { return len(l.shelved)*blockBytes + len(l.block) }

// each replays the entries. Their bytes are valid only until do returns.
func (l *log) each(s *shelf, do func(row int64, key, payload []byte) error) error {
	for _, e := range l.shelved {
		s.reading = slices.Grow(s.reading[:0], e.size)[:e.size]
		if err := s.ReadEnding(s.reading, e.end); err != nil {
			return err
		}
		if err := replay(s.reading, do); err != nil {
			return err
		}
	}
	return replay(l.block, do)
}

func replay(block []byte, do func(row int64, key, payload []byte) error) error {
	for len(block) > 0 {
		row := int64(binary.LittleEndian.Uint64(block))
		key, rest := cut(block[8:])
		payload, rest := cut(rest)
		if err := do(row, key, payload); err != nil {
			return err
		}
		block = rest
	}
	return nil
}

func cut(b []byte) (field, rest []byte) {
	size, n := uint64(b[0]), 1
	if size >= 0x80 {
		size, n = binary.Uvarint(b)
	}
	return b[n : n+int(size)], b[n+int(size):]
}
