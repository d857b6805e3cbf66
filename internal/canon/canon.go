// Package canon encodes values so that equal ones have equal bytes, whatever the width of their type.
// Keys and row hashes in this encoding are stored, so it must never change.
package canon

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/sqltype"
)

// A value starts with one of these tags, or with tagScaled plus its number of decimals.
const (
	tagNull   = 0
	tagWord   = 1 // 8 bytes follow
	tagBytes  = 2 // a length and bytes follow
	tagScaled = 3 // 8 bytes follow
)

// AppendKey encodes a row's values in some columns. NULL equals NULL.
func AppendKey(dst []byte, columns []*batch.Column, row int) []byte {
	for _, c := range columns {
		dst = Append(dst, c, row)
	}
	return dst
}

// Append encodes one value. No encoding is a prefix of another.
func Append(dst []byte, c *batch.Column, row int) []byte {
	if c.IsNull(row) {
		return append(dst, tagNull)
	}
	switch c.Type.Kind {
	case sqltype.Text, sqltype.Varchar, sqltype.UUID, sqltype.Bytea:
		return c.AppendValue(startBytes(dst, c.Width(row)), row)
	case sqltype.Smallint, sqltype.Integer, sqltype.Bigint:
		return appendWord(dst, tagScaled, c.Ints[row])
	case sqltype.Numeric:
		if len(c.Offsets) > 0 {
			return appendDecimal(dst, c.Bytes(row))
		}
		return appendScaled(dst, c.Ints[row], c.Type.Scale)
	case sqltype.Real, sqltype.Double:
		return appendFloat(dst, c.Float(row))
	case sqltype.Date:
		return appendDate(dst, c.Ints[row])
	case sqltype.JSONB:
		return appendBytes(dst, normalJSON(c.Bytes(row)))
	default:
		return appendWord(dst, tagWord, c.Ints[row])
	}
}

func appendWord(dst []byte, tag byte, v int64) []byte {
	return binary.LittleEndian.AppendUint64(append(dst, tag), uint64(v))
}

func startBytes(dst []byte, size int) []byte {
	return binary.AppendUvarint(append(dst, tagBytes), uint64(size))
}

func appendBytes(dst, v []byte) []byte { return append(startBytes(dst, len(v)), v...) }

func appendScaled(dst []byte, v int64, scale int) []byte {
	if v == batch.NaN {
		return appendBytes(dst, []byte("NaN"))
	}
	for scale > 0 && v%10 == 0 {
		v, scale = v/10, scale-1
	}
	return appendWord(dst, tagScaled+byte(scale), v)
}

// appendDecimal gives a number that an int64 could hold the encoding that it would have there.
func appendDecimal(dst, text []byte) []byte {
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	fraction = bytes.TrimRight(fraction, "0")
	if len(whole) <= 20 && len(fraction) <= sqltype.MaxScaledPrecision {
		var room [40]byte
		if v, err := strconv.ParseInt(string(append(append(room[:0], whole...), fraction...)), 10, 64); err == nil {
			return appendWord(dst, tagScaled+byte(len(fraction)), v)
		}
	}
	if len(fraction) == 0 {
		return appendBytes(dst, whole)
	}
	return appendBytes(dst, text[:len(whole)+1+len(fraction)])
}

// appendFloat follows PostgreSQL, where -0 equals 0 and NaN equals NaN.
func appendFloat(dst []byte, f float64) []byte {
	switch {
	case f == 0:
		f = 0
	case math.IsNaN(f):
		f = math.NaN()
	}
	return appendWord(dst, tagWord, int64(math.Float64bits(f)))
}

// appendDate encodes a date as the timestamp of its midnight, where there is one.
func appendDate(dst []byte, days int64) []byte {
	const limit = math.MaxInt64 / batch.MicrosPerDay
	switch {
	case days == batch.Infinity || days == batch.MinusInfinity:
		return appendWord(dst, tagWord, days)
	case days > limit || days < -limit:
		return appendWord(dst, tagScaled, days)
	}
	return appendWord(dst, tagWord, days*batch.MicrosPerDay)
}
