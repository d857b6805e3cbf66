package arrowrows

import (
	"encoding/json"
	"math/big"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/cockroachdb/apd/v3"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/sqltype"
)

// copier adds a row that is not NULL to a column, or adds nothing and says why it cannot.
type copier func(to *batch.Column, row int) (flaw string)

// kind is how the values of an Arrow type travel.
type kind struct {
	sent     sqltype.Type
	declared string
	copier   func(arrow.Array) copier
}

// values is any array that gives its rows as T.
type values[T any] interface{ Value(row int) T }

// each makes a kind from what to do with one value.
func each[T any](sent sqltype.Type, add func(to *batch.Column, value T) string) kind {
	return kind{sent: sent, copier: func(a arrow.Array) copier {
		from := a.(values[T]) //nolint:forcetypeassert // The array's type chose T.
		return func(to *batch.Column, row int) string { return add(to, from.Value(row)) }
	}}
}

// spelt is a kind whose values travel as text, since they may not fit their declared type.
func spelt[T any](declared sqltype.Kind, spell func([]byte, T) []byte) kind {
	k := each(sqltype.Type{}, func(to *batch.Column, value T) string {
		to.Data = spell(to.Data, value)
		to.EndValue()
		return ""
	})
	k.declared = sqltype.Type{Kind: declared}.String()
	return k
}

type integer interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32
}

func integers[T integer](sent sqltype.Kind) kind {
	return each(sqltype.Type{Kind: sent}, func(to *batch.Column, value T) string { to.AppendInt(int64(value)); return "" })
}

func floats[T float32 | float64](sent sqltype.Kind) kind {
	return each(sqltype.Type{Kind: sent}, func(to *batch.Column, value T) string { to.AppendFloat(float64(value)); return "" })
}

// The range of PostgreSQL's dates that a timestamp can also hold, in days since 1970.
const firstDay, lastDay = -2440588, 106751980

// moments is a kind of date or time, whose values times scale lie from low to high.
func moments[T integer](sent sqltype.Kind, scale, low, high int64) kind {
	return each(sqltype.Type{Kind: sent}, func(to *batch.Column, value T) string {
		if int64(value) < low/scale || int64(value) > high/scale {
			return "is outside the range of a " + to.Type.String()
		}
		to.AppendInt(int64(value) * scale)
		return ""
	})
}

//nolint:forcetypeassert,cyclop // A type's ID names its Go type, and there is a case for each.
func (r *Rows) kindOf(t arrow.DataType) kind {
	switch t.ID() {
	case arrow.BOOL:
		return each(sqltype.Type{Kind: sqltype.Boolean}, func(to *batch.Column, value bool) string {
			if to.AppendInt(0); value {
				to.Ints[len(to.Ints)-1] = 1
			}
			return ""
		})
	case arrow.INT8:
		return integers[int8](sqltype.Smallint)
	case arrow.UINT8:
		return integers[uint8](sqltype.Smallint)
	case arrow.INT16:
		return integers[int16](sqltype.Smallint)
	case arrow.UINT16:
		return integers[uint16](sqltype.Integer)
	case arrow.INT32:
		return integers[int32](sqltype.Integer)
	case arrow.UINT32:
		return integers[uint32](sqltype.Bigint)
	case arrow.INT64:
		return integers[int64](sqltype.Bigint)
	case arrow.UINT64:
		k := spelt(sqltype.Numeric, func(dst []byte, value uint64) []byte { return strconv.AppendUint(dst, value, 10) })
		k.declared = "numeric(20,0)"
		return k
	case arrow.FLOAT32:
		return floats[float32](sqltype.Real)
	case arrow.FLOAT64:
		return floats[float64](sqltype.Double)
	case arrow.DECIMAL32, arrow.DECIMAL64, arrow.DECIMAL128, arrow.DECIMAL256:
		return decimals(t.(arrow.DecimalType))
	case arrow.STRING, arrow.LARGE_STRING, arrow.STRING_VIEW:
		return each(sqltype.Type{}, r.addText)
	case arrow.BINARY, arrow.LARGE_BINARY, arrow.BINARY_VIEW, arrow.FIXED_SIZE_BINARY:
		return each(sqltype.Type{Kind: sqltype.Bytea}, addBytes)
	case arrow.DATE32:
		return moments[arrow.Date32](sqltype.Date, 1, firstDay, lastDay)
	case arrow.DATE64:
		return spelt(sqltype.Date, func(dst []byte, value arrow.Date64) []byte { return value.ToTime().AppendFormat(dst, time.DateOnly) })
	case arrow.TIME32:
		return moments[arrow.Time32](sqltype.Time, t.(*arrow.Time32Type).Unit.Multiplier().Microseconds(), 0, batch.MicrosPerDay)
	case arrow.TIME64:
		return spelt(sqltype.Time, func(dst []byte, value arrow.Time64) []byte {
			return value.ToTime(t.(*arrow.Time64Type).Unit).AppendFormat(dst, "15:04:05.999999999")
		})
	case arrow.TIMESTAMP:
		return timestamps(t.(*arrow.TimestampType))
	case arrow.DICTIONARY:
		return dictionary(r.kindOf(t.(*arrow.DictionaryType).ValueType))
	case arrow.EXTENSION:
		return r.extension(t.(arrow.ExtensionType))
	default:
		return r.other(t)
	}
}

func addBytes(to *batch.Column, value []byte) string {
	to.AppendBytes(value)
	return ""
}

func timestamps(t *arrow.TimestampType) kind {
	sent := sqltype.Timestamp
	if t.TimeZone != "" {
		sent = sqltype.Timestamptz
	}
	if t.Unit != arrow.Nanosecond {
		return moments[arrow.Timestamp](sent, t.Unit.Multiplier().Microseconds(), firstDay*batch.MicrosPerDay, lastDay*batch.MicrosPerDay)
	}
	return spelt(sent, func(dst []byte, value arrow.Timestamp) []byte {
		start := len(dst)
		dst = time.Unix(0, int64(value)).UTC().AppendFormat(dst, time.RFC3339Nano) // It has a fast path.
		if dst[start+len(time.DateOnly)] = ' '; sent == sqltype.Timestamp {
			return dst[:len(dst)-len("Z")]
		}
		return dst
	})
}

// decimals spells the digits itself, since Arrow's own spelling goes through a float.
func decimals(t arrow.DecimalType) kind {
	precision, scale := int(t.GetPrecision()), int(t.GetScale())
	declared := sqltype.Type{Kind: sqltype.Numeric}
	if scale >= 0 && scale <= precision {
		declared.Size, declared.Scale = precision, scale
	}
	return kind{declared: declared.String(), copier: func(a arrow.Array) copier {
		return func(to *batch.Column, row int) string {
			if small, large := unscaled(a, row); large == nil && scale >= 0 {
				to.Data = batch.AppendScaled(to.Data, small, scale)
			} else if large == nil {
				to.Data = apd.New(small, int32(-scale)).Append(to.Data, 'f')
			} else {
				to.Data = apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(large), int32(-scale)).Append(to.Data, 'f')
			}
			to.EndValue()
			return ""
		}
	}}
}

// unscaled gives a decimal's digits as a whole number: small if it fits, and otherwise large.
func unscaled(a arrow.Array, row int) (small int64, large *big.Int) {
	switch a := a.(type) {
	case *array.Decimal32:
		small = int64(a.Value(row))
	case *array.Decimal64:
		small = int64(a.Value(row))
	case *array.Decimal128:
		v := a.Value(row)
		if small = int64(v.LowBits()); v.HighBits() != small>>63 {
			large = v.BigInt()
		}
	case *array.Decimal256:
		large = a.Value(row).BigInt()
	}
	return small, large
}

func dictionary(k kind) kind {
	plain := k.copier
	k.copier = func(a arrow.Array) copier {
		d := a.(*array.Dictionary) //nolint:forcetypeassert // Its type says so.
		entries, add := d.Dictionary(), plain(d.Dictionary())
		return func(to *batch.Column, row int) string {
			if row = d.GetValueIndex(row); entries.IsNull(row) {
				to.AppendNull()
				return ""
			}
			return add(to, row)
		}
	}
	return k
}

func (r *Rows) extension(t arrow.ExtensionType) kind {
	k := r.kindOf(t.StorageType())
	switch t.ExtensionName() {
	case "arrow.uuid":
		k.sent.Kind = sqltype.UUID
	case "arrow.json":
		k.declared = "jsonb"
	}
	plain := k.copier
	k.copier = func(a arrow.Array) copier { return plain(a.(array.ExtensionArray).Storage()) } //nolint:forcetypeassert // Its type says so.
	return k
}

// other sends lists, maps and structs as JSON, and the rest as Arrow spells them.
func (r *Rows) other(t arrow.DataType) kind {
	var k kind
	if arrow.IsNested(t.ID()) {
		k.declared = "jsonb"
	}
	k.copier = func(a arrow.Array) copier {
		return func(to *batch.Column, row int) string {
			if t.ID() == arrow.NULL {
				to.AppendNull()
				return ""
			}
			if k.declared == "" {
				return r.addText(to, a.ValueStr(row))
			}
			text, err := json.Marshal(a.GetOneForMarshal(row))
			if err != nil {
				return "cannot be written as JSON"
			}
			return addBytes(to, text)
		}
	}
	return k
}
