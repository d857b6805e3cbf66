package value

import (
	"bytes"
	"unicode/utf8"
	"unsafe"

	wide "github.com/segmentio/asm/utf8"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/sqltype"
)

// Misfit is a value that its new type cannot hold.
type Misfit struct {
	Row int
	Err error
}

// Convert gives a column of any type in the parser's type, with NULL for each misfit. The result shares the memory of
// from where no value changes. Otherwise it is built in spare, an empty column of the parser's type, or nil.
func (p *Parser) Convert(from, spare *batch.Column) (*batch.Column, []Misfit) {
	if p.keeps(from) {
		same := *from
		same.Type = p.t
		return &same, nil
	}
	to, n := spare, from.Len()
	if to == nil {
		to = batch.NewColumn(from.Name, p.t)
	}
	if p.t.Fixed() && cap(to.Ints) < n {
		to.Ints = make([]int64, 0, n+n/8)
	}
	var misfits []Misfit
	var text []byte
	quick, typed := p.quick(from.Type), p
	short := quick != nil && p.readsShort()
	if !from.Type.IsText() {
		typed = p.forTyped(from.Type)
	}
	for row := 0; row < n; row++ {
		if short {
			if row = p.appendShort(to, from, row); row == n {
				break
			}
		}
		if quick != nil {
			if v, ok := quick(from.View(row)); ok {
				to.Ints = append(to.Ints, v)
				continue
			}
		}
		var err error
		switch {
		case from.IsNull(row):
			to.AppendNull()
		case from.Type.IsText():
			err = p.Append(to, from.View(row))
		default:
			text, err = typed.appendTyped(to, from, row, text[:0])
		}
		if err != nil {
			to.AppendNull()
			misfits = append(misfits, Misfit{row, err})
		}
	}
	return to, misfits
}

// quick gives the reader of a type's plainest spelling, if it has one. Each refuses the empty text of a NULL.
func (p *Parser) quick(from sqltype.Type) func(string) (int64, bool) {
	switch kind := p.t.Kind; {
	case !from.IsText() || !p.t.Fixed() || len(p.layouts) > 0:
	case p.t.IsInteger() || kind == sqltype.Numeric:
		return p.quickScaled
	case kind == sqltype.Double:
		return p.quickDouble
	case kind == sqltype.Date:
		return quickDate
	case kind == sqltype.Timestamp:
		return quickTimestamp
	case kind == sqltype.Timestamptz:
		return func(text string) (int64, bool) {
			wall, ok := quickTimestamp(text)
			if !ok {
				return 0, false
			}
			instant, err := Instant(wall, p.options.Zone)
			return instant, err == nil
		}
	case kind == sqltype.Boolean:
		return func(text string) (int64, bool) {
			if text == "true" || text == "1" {
				return 1, true
			}
			return 0, text == "false" || text == "0"
		}
	}
	return nil
}

// keeps reports whether a column's bytes are already those of the parser's type.
func (p *Parser) keeps(c *batch.Column) bool {
	switch from := c.Type; {
	case from.IsText() && p.t.IsText():
		return p.textFits(c)
	case from.IsInteger() && p.t.IsInteger():
		for _, v := range c.Ints {
			if v < p.low || v > p.high {
				return false
			}
		}
		return true
	case from.Kind == sqltype.Numeric && p.t.Holds(from):
		return from.Fixed() == p.t.Fixed() && (from.Scale == p.t.Scale || p.t.Size == 0)
	}
	return c.Type == p.t
}

func (p *Parser) textFits(c *batch.Column) bool {
	// The tokenizer of a delimited file has already checked its encoding.
	if bytes.IndexByte(c.Data, 0) >= 0 || p.options.Delimiter == "" && !validText(c) {
		return false
	}
	if !p.t.Holds(c.Type) {
		for row := range c.Len() {
			if v := c.Bytes(row); len(v) > p.t.Size && utf8.RuneCount(v) > p.t.Size {
				return false
			}
		}
	}
	return true
}

func validText(c *batch.Column) bool {
	for _, start := range c.Offsets {
		if int(start) < len(c.Data) && !utf8.RuneStart(c.Data[start]) {
			return false
		}
	}
	return wide.Valid(c.Data)
}

// forTyped gives the parser of a typed column's own spelling. Formats apply only to numbers, such as 20260701.
func (p *Parser) forTyped(from sqltype.Type) *Parser {
	q := p.WithDecimal('.')
	if !from.IsNumber() {
		q.layouts = nil
	}
	return q
}

func (p *Parser) appendTyped(to, from *batch.Column, row int, text []byte) ([]byte, error) {
	switch kind := from.Type.Kind; {
	case kind == sqltype.Boolean && p.t.IsNumber():
		text = append(text, '0'+byte(from.Ints[row]))
	case kind == sqltype.Bytea && p.t.Kind == sqltype.UUID && len(from.Bytes(row)) == 16,
		kind == sqltype.UUID && p.t.Kind == sqltype.Bytea:
		to.AppendBytes(from.Bytes(row))
		return text, nil
	case kind == sqltype.Bytea:
		return text, p.Append(to, from.View(row))
	case (kind == sqltype.Timestamp || kind == sqltype.Timestamptz) && p.t.HasDate() && finite(from.Ints[row]):
		v, err := p.place(from.Ints[row], kind == sqltype.Timestamptz)
		if err == nil {
			to.AppendInt(v)
		}
		return text, err
	default:
		text = from.AppendText(text, row)
	}
	return text, p.Append(to, unsafe.String(unsafe.SliceData(text), len(text)))
}

func finite(v int64) bool { return v != batch.Infinity && v != batch.MinusInfinity }
