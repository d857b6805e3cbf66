package history

import (
	"context"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/canon"
	"github.com/sluice-etl/sluice/internal/fault"
	"github.com/sluice-etl/sluice/internal/ordered"
	"github.com/sluice-etl/sluice/internal/pgcopy"
	"github.com/sluice-etl/sluice/internal/stream"
	datav1 "github.com/sluice-etl/sluice/proto/sluice/data/v1"
	"github.com/sluice-etl/sluice/services/loader/internal/input"
	"github.com/sluice-etl/sluice/services/loader/internal/timeline"
)

// row is one row of an input. Its values are in a batch, or already encoded if it comes back from a spool.
type row struct {
	key     []byte
	hash    timeline.Hash
	fate    datav1.Fate
	columns []*batch.Column
	index   int
	encoded []byte
}

func (r *row) appendFields(dst []byte) []byte {
	if r.columns == nil {
		return append(dst, r.encoded...)
	}
	return pgcopy.AppendFields(dst, r.columns, r.index)
}

func (r *row) appendRecord(dst []byte) []byte {
	dst = append(binary.AppendUvarint(append(append(dst, byte(r.fate)), r.hash[:]...), uint64(len(r.key))), r.key...)
	if r.fate != input.Load {
		return dst
	}
	return r.appendFields(dst)
}

func readRecord(record []byte) row {
	r := row{fate: datav1.Fate(record[0]), hash: timeline.Hash(record[1:])}
	record = record[1+len(r.hash):]
	size, n := binary.Uvarint(record)
	r.key, r.encoded = record[n:n+int(size)], record[n+int(size):]
	return r
}

// hashed is a chunk with its rows' keys and hashes.
type hashed struct {
	*stream.Chunk
	keys      batch.Column
	keyHashes []uint64
	hashes    []timeline.Hash
}

func (h *hashed) row(i int) row {
	return row{key: h.keys.Bytes(i), hash: h.hashes[i], fate: h.Fate(i), columns: h.Columns, index: i}
}

// maxKeyBytes is about what a PostgreSQL index takes.
const maxKeyBytes = 2500

// hashRows sends an input's chunks on with their keys and hashes.
func (r *Revision) hashRows(ctx context.Context, out *chunkQueue) error {
	hasher := newHasher(r.Input.Schema, r.Table.Tracked())
	return ordered.Line[*hashed]{
		Produce: func(yield func(*hashed) error) error {
			return r.Input.Each(func(c *stream.Chunk) error {
				h := out.spares.Get()
				h.Chunk = c
				return yield(h)
			})
		},
		Interrupt: r.Input.Interrupt,
		Size:      (*hashed).Size,
		Work:      func(h *hashed) error { return r.hashChunk(h, *hasher) },
		Consume:   func(h *hashed) error { return out.send(ctx, h) },
	}.Run()
}

// hashChunk takes a copy of a hasher that has not been used, so that it shares no buffer.
func (r *Revision) hashChunk(h *hashed, hasher hasher) error {
	key := make([]*batch.Column, len(r.Table.Key))
	for i, column := range r.Table.Key {
		key[i] = h.Columns[r.Input.Schema.Index(column)]
	}
	h.keys.Reset()
	h.keyHashes, h.hashes = slices.Grow(h.keyHashes[:0], h.Len())[:h.Len()], slices.Grow(h.hashes[:0], h.Len())[:h.Len()]
	for i := range h.Len() {
		h.keys.Data = canon.AppendKey(h.keys.Data, key, i)
		h.keys.EndValue()
		if size := len(h.keys.Bytes(i)); size > maxKeyBytes && h.Fate(i) == input.Load {
			return fault.New(fault.Blocked, "long_key", "%s:%d: the key %s takes %d bytes, and a history's may take %d; key the table by a hash of it, made with expr",
				h.Rows.GetSource(), h.Lines[i], strings.Join(r.Table.Key, ", "), size, maxKeyBytes)
		}
		h.hashes[i] = hasher.hash(h.Batch, i)
		h.keyHashes[i] = shorten(h.keys.Bytes(i)).hash()
	}
	return nil
}
