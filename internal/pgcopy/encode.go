// Package pgcopy moves batches into and out of PostgreSQL in COPY's binary format.
package pgcopy

import (
	"encoding/binary"
	"math"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/sqltype"
)

const (
	header  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	trailer = "\xff\xff"
	// PostgreSQL counts from 2000-01-01.
	epochDays   = 10957
	epochMicros = epochDays * batch.MicrosPerDay
	jsonVersion = 1
)

var be = binary.BigEndian

// StartRow begins a row of so many fields.
func StartRow(dst []byte, fields int) []byte { return be.AppendUint16(dst, uint16(fields)) }

// StartArray begins a parameter that is an array of so many elements, each of which is added as a field is.
func StartArray(elementOID uint32, length int) []byte {
	const dimensions, mayHaveNulls, firstIndex = 1, 1, 1
	dst := make([]byte, 0, 20+12*length)
	for _, word := range [...]uint32{dimensions, mayHaveNulls, elementOID, uint32(length), firstIndex} {
		dst = be.AppendUint32(dst, word)
	}
	return dst
}

// AppendNull adds a NULL field.
func AppendNull(dst []byte) []byte { return be.AppendUint32(dst, math.MaxUint32) }

// AppendBytes adds a text, uuid or bytea field.
func AppendBytes[T string | []byte](dst []byte, v T) []byte {
	return append(be.AppendUint32(dst, uint32(len(v))), v...)
}

// AppendInt32 adds an integer field.
func AppendInt32(dst []byte, v int32) []byte { return be.AppendUint64(dst, 4<<32|uint64(uint32(v))) }

// AppendInt64 adds a bigint field.
func AppendInt64(dst []byte, v int64) []byte {
	return be.AppendUint64(be.AppendUint32(dst, 8), uint64(v))
}

// AppendDate adds a date field, from days since 1970-01-01.
func AppendDate(dst []byte, days int64) []byte {
	switch days {
	case batch.Infinity:
		return AppendInt32(dst, math.MaxInt32)
	case batch.MinusInfinity:
		return AppendInt32(dst, math.MinInt32)
	}
	return AppendInt32(dst, int32(days-epochDays))
}

// AppendJSON adds a jsonb field.
func AppendJSON[T string | []byte](dst []byte, v T) []byte {
	return append(append(be.AppendUint32(dst, uint32(len(v)+1)), jsonVersion), v...)
}

// AppendFields adds a row's value from each column, for table columns of the same types.
func AppendFields(dst []byte, columns []*batch.Column, row int) []byte {
	for _, c := range columns {
		if c.IsNull(row) {
			dst = AppendNull(dst)
			continue
		}
		switch c.Type.Kind {
		case sqltype.Text, sqltype.Varchar, sqltype.UUID, sqltype.Bytea:
			dst = c.AppendValue(be.AppendUint32(dst, uint32(c.Width(row))), row)
		case sqltype.JSONB:
			dst = AppendJSON(dst, c.Bytes(row))
		case sqltype.Smallint:
			dst = be.AppendUint16(be.AppendUint32(dst, 2), uint16(c.Ints[row]))
		case sqltype.Integer:
			dst = AppendInt32(dst, int32(c.Ints[row]))
		case sqltype.Bigint, sqltype.Double, sqltype.Time:
			dst = AppendInt64(dst, c.Ints[row])
		case sqltype.Real:
			dst = AppendInt32(dst, int32(math.Float32bits(float32(c.Float(row)))))
		case sqltype.Boolean:
			dst = append(be.AppendUint32(dst, 1), byte(c.Ints[row]))
		case sqltype.Date:
			dst = AppendDate(dst, c.Ints[row])
		case sqltype.Timestamp, sqltype.Timestamptz:
			v := c.Ints[row]
			if v != batch.Infinity && v != batch.MinusInfinity {
				v -= epochMicros
			}
			dst = AppendInt64(dst, v)
		case sqltype.Numeric:
			if len(c.Offsets) > 0 {
				dst = appendDecimal(dst, c.Bytes(row))
			} else {
				dst = appendScaled(dst, c.Ints[row], c.Type.Scale)
			}
		}
	}
	return dst
}
