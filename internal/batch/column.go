// Package batch holds rows as columns, and moves them to and from Arrow IPC.
package batch

import (
	"math"
	"unsafe"

	"github.com/sluice-etl/sluice/internal/sqltype"
)

// Values of a fixed column that are not numbers.
const (
	// Infinity is the date or timestamp infinity.
	Infinity = math.MaxInt64
	// MinusInfinity is the date or timestamp -infinity.
	MinusInfinity = math.MinInt64
	// NaN is the numeric NaN. As in PostgreSQL, it sorts above every number.
	NaN = math.MaxInt64
)

// Column is one column's values, in one of two layouts.
//
// A type that is Fixed uses Ints:
//
//	integers            the value
//	numeric(p<=18,s)    the value times 10^s, or NaN
//	real, double        math.Float64bits of the value
//	boolean             0 or 1
//	date                days since 1970-01-01, or an infinity
//	time                microseconds since midnight
//	timestamp           microseconds since 1970-01-01 on the wall clock, or an infinity
//	timestamptz         microseconds since 1970-01-01 UTC, or an infinity
//
// Any other uses Offsets and Data:
//
//	text, varchar, jsonb   UTF-8
//	other numerics         plain digits such as -12.50, with exactly s decimals if the type has an s; or NaN, Infinity, -Infinity
//	uuid                   16 bytes
//	bytea                  the bytes
//
// A NULL takes a place in either: 0, or no bytes.
type Column struct {
	Name string
	Type sqltype.Type
	Ints []int64
	// Offsets has one more entry than there are rows: row i is Data[Offsets[i]:Offsets[i+1]].
	Offsets []int32
	Data    []byte
	// Nulls has a set bit for each NULL, least significant first. It may stop short of the last row.
	Nulls []byte
}

// NewColumn makes an empty column to append to.
func NewColumn(name string, t sqltype.Type) *Column {
	c := &Column{Name: name, Type: t}
	c.Reset()
	return c
}

// Reset empties the column and keeps its memory.
func (c *Column) Reset() {
	c.Ints, c.Offsets, c.Data, c.Nulls = c.Ints[:0], c.Offsets[:0], c.Data[:0], c.Nulls[:0]
	if !c.Type.Fixed() {
		c.Offsets = append(c.Offsets, 0)
	}
}

// Len is the number of rows.
func (c *Column) Len() int {
	if len(c.Offsets) > 0 {
		return len(c.Offsets) - 1
	}
	return len(c.Ints)
}

// IsNull reports whether a row is NULL.
func (c *Column) IsNull(row int) bool {
	return row>>3 < len(c.Nulls) && c.Nulls[row>>3]&(1<<(row&7)) != 0
}

// Bytes is a row's value in a column that is not fixed. It shares the column's memory.
func (c *Column) Bytes(row int) []byte { return c.Data[c.Offsets[row]:c.Offsets[row+1]] }

// Short is the longest value that CopyShort takes.
const Short = 32

// CopyShort copies Short bytes, of which only the first need matter. For values of mixed lengths that costs less
// than copy, whose branches the processor cannot predict.
func CopyShort(to, from *[Short]byte) {
	*(*[Short / 2]byte)(to[:]) = *(*[Short / 2]byte)(from[:])
	*(*[Short / 2]byte)(to[Short/2:]) = *(*[Short / 2]byte)(from[Short/2:])
}

// AppendValue appends Bytes to dst, and may write to dst's spare capacity beyond them.
func (c *Column) AppendValue(dst []byte, row int) []byte {
	start, end, at := int(c.Offsets[row]), int(c.Offsets[row+1]), len(dst)
	if end-start > Short || start+Short > len(c.Data) || at+Short > cap(dst) {
		return append(dst, c.Data[start:end]...)
	}
	CopyShort((*[Short]byte)(dst[at:at+Short]), (*[Short]byte)(c.Data[start:]))
	return dst[:at+end-start]
}

// Width is the length of Bytes.
func (c *Column) Width(row int) int { return int(c.Offsets[row+1] - c.Offsets[row]) }

// View is Bytes as a string, without a copy. It is valid only as long as the column is unchanged.
func (c *Column) View(row int) string {
	b := c.Bytes(row)
	return unsafe.String(unsafe.SliceData(b), len(b))
}

// Float is a row's value in a real or double column.
func (c *Column) Float(row int) float64 { return math.Float64frombits(uint64(c.Ints[row])) }

// AppendInt adds a row to a fixed column.
func (c *Column) AppendInt(v int64) { c.Ints = append(c.Ints, v) }

// AppendFloat adds a row to a real or double column.
func (c *Column) AppendFloat(v float64) { c.AppendInt(int64(math.Float64bits(v))) }

// AppendBytes adds a row to a column that is not fixed.
func (c *Column) AppendBytes(v []byte) {
	c.Data = append(c.Data, v...)
	c.EndValue()
}

// AppendString is AppendBytes for a string.
func (c *Column) AppendString(v string) {
	c.Data = append(c.Data, v...)
	c.EndValue()
}

// EndValue makes a row of what has been appended to Data since the last one.
func (c *Column) EndValue() { c.Offsets = append(c.Offsets, int32(len(c.Data))) }

// AppendNull adds a NULL.
func (c *Column) AppendNull() {
	row := c.Len()
	for row>>3 >= len(c.Nulls) {
		c.Nulls = append(c.Nulls, 0)
	}
	c.Nulls[row>>3] |= 1 << (row & 7)
	if len(c.Offsets) > 0 {
		c.EndValue()
	} else {
		c.AppendInt(0)
	}
}

// AppendFrom adds a row of another column with the same layout.
func (c *Column) AppendFrom(from *Column, row int) {
	switch {
	case from.IsNull(row):
		c.AppendNull()
	case len(c.Offsets) > 0:
		c.AppendBytes(from.Bytes(row))
	default:
		c.AppendInt(from.Ints[row])
	}
}

// Truncate drops the rows from n on.
func (c *Column) Truncate(n int) {
	if len(c.Offsets) > 0 {
		c.Data, c.Offsets = c.Data[:c.Offsets[n]], c.Offsets[:n+1]
	} else {
		c.Ints = c.Ints[:n]
	}
	if n>>3 < len(c.Nulls) {
		c.Nulls = c.Nulls[:n>>3+1]
		c.Nulls[n>>3] &= 1<<(n&7) - 1
	}
}

func (c *Column) size() int { return 8*len(c.Ints) + 4*len(c.Offsets) + len(c.Data) }
