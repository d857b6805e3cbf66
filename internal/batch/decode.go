package batch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/sluice-etl/sluice/internal/sqltype"
)

// Decode reads what Encode wrote. The batch shares data's memory, so it is only for reading.
func Decode(data []byte, schema Schema) (*Batch, error) {
	r, err := ipc.NewReaderFromMessageReader(&messages{rest: data})
	if err != nil {
		return nil, fmt.Errorf("reading a batch: %w", err)
	}
	if !r.Next() {
		return nil, errors.Join(errors.New("reading a batch: it has no record"), r.Err())
	}
	arrays := r.RecordBatch().Columns()
	if len(arrays) != len(schema)+1 {
		return nil, fmt.Errorf("reading a batch: it has %d columns, and its header %d", len(arrays)-1, len(schema))
	}
	b := &Batch{Columns: make([]*Column, len(schema))}
	lines, err := b.fromArrow(arrays[len(schema)], Field{LineColumn, sqltype.Type{Kind: sqltype.Bigint}})
	if err != nil {
		return nil, err
	}
	b.Lines = lines.Ints
	for i, f := range schema {
		if b.Columns[i], err = b.fromArrow(arrays[i], f); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// widen gives room for a column that Arrow packs tighter.
func (b *Batch) widen(n int) []int64 {
	buffer := Buffer(8 * n)
	b.widened = append(b.widened, buffer)
	return arrow.GetData[int64](buffer)[:n:n]
}

// Free gives up for reuse what a decoded batch holds beyond the bytes that it came from. Nothing may use it afterwards.
func (b *Batch) Free() {
	for _, buffer := range b.widened {
		Recycle(buffer)
	}
	b.widened = nil
}

func (b *Batch) fromArrow(a arrow.Array, f Field) (*Column, error) {
	if a.DataType().ID() != arrowType(f.Type).ID() {
		return nil, fmt.Errorf("reading a batch: column %s is %s, not %s", f.Name, a.DataType(), f.Type)
	}
	n := a.Len()
	if n == 0 {
		return NewColumn(f.Name, f.Type), nil
	}
	c := &Column{Name: f.Name, Type: f.Type}
	if a.NullN() > 0 {
		c.Nulls = make([]byte, (n+7)/8)
		for i, valid := range a.NullBitmapBytes()[:len(c.Nulls)] {
			c.Nulls[i] = ^valid
		}
		c.Nulls[(n-1)>>3] &= 0xff >> (7 - (n-1)&7)
	}
	switch a := a.(type) {
	case *array.String:
		c.Offsets, c.Data = a.ValueOffsets(), a.ValueBytes()
	case *array.Binary:
		c.Offsets, c.Data = a.ValueOffsets(), a.ValueBytes()
	case *array.Boolean:
		c.Ints = b.widen(n)
		packed := a.Data().Buffers()[1].Bytes()
		for i := range c.Ints {
			c.Ints[i] = int64(packed[i>>3] >> (i & 7) & 1)
		}
	case *array.Date32:
		c.Ints = b.widen(n)
		for i, v := range a.Date32Values() {
			c.Ints[i] = Days(int32(v))
		}
	default:
		c.Ints = arrow.GetData[int64](a.Data().Buffers()[1].Bytes())[:n:n]
	}
	return c, nil
}

// Days widens a 32-bit date, whose extreme values are the infinities.
func Days(v int32) int64 {
	switch v {
	case math.MaxInt32:
		return Infinity
	case math.MinInt32:
		return MinusInfinity
	}
	return int64(v)
}

// messages splits a stream of a schema and one record batch without copying the batch's body.
type messages struct {
	rest []byte
	read int
}

// marker is the size of what starts an IPC message and of what ends a stream.
const marker = 8

func (m *messages) Message() (*ipc.Message, error) {
	if m.read++; m.read > 2 {
		return nil, io.EOF
	}
	if len(m.rest) < marker {
		return nil, errors.New("it is cut short")
	}
	end := marker + int(binary.LittleEndian.Uint32(m.rest[4:]))
	if len(m.rest) < end+marker {
		return nil, errors.New("it is cut short")
	}
	meta, body := m.rest[marker:end], m.rest[end:len(m.rest)-marker]
	if m.rest = m.rest[end:]; m.read == 1 {
		body = nil
	}
	return ipc.NewMessage(memory.NewBufferBytes(meta), memory.NewBufferBytes(body)), nil
}

func (*messages) Retain()  {}
func (*messages) Release() {}
