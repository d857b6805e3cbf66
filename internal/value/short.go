package value

import (
	"encoding/binary"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/sqltype"
)

const (
	wordBytes = 8
	eachByte  = 0x0101010101010101
)

// readsShort reports whether appendShort suits a type whose values are scaled integers.
func (p *Parser) readsShort() bool {
	return p.t.IsInteger() || p.t.Kind == sqltype.Numeric && (p.t.Scale == 0 || p.t.Scale > 0 && p.t.Scale < wordBytes && p.point != 0)
}

// appendShort reads numbers a word at a time, from a row on, for as long as they fit one, have no sign, and show
// exactly the type's decimals. It gives the first row that it left.
func (p *Parser) appendShort(to, from *batch.Column, row int) int {
	// A text's first byte is the word's lowest, and its mark, if it has one, is under mark.
	var mark, decimals, whole uint64
	if decimals = ^whole; p.t.Scale > 0 {
		mark = 0xff << (8 * (wordBytes - 1 - p.t.Scale))
		whole, decimals = mark&-mark-1, decimals<<(8*(wordBytes-p.t.Scale))
	}
	point, least := uint64(p.point^'0')*eachByte&mark, int32(p.t.Scale+1)
	ints, data, start := to.Ints, from.Data, from.Offsets[row]
	for _, end := range from.Offsets[row+1:] {
		size := end - start
		if size < least || size > wordBytes || end < wordBytes {
			break
		}
		w := binary.LittleEndian.Uint64(data[end-wordBytes:]) ^ '0'*eachByte
		w &= ^uint64(0) << (8 * uint(wordBytes-size) & 63)
		digits := w&decimals | w&whole<<8
		if w&mark != point || (digits+0x76*eachByte|digits)&(0x80*eachByte) != 0 {
			break
		}
		// Neighbouring digits, then pairs and then fours are joined.
		digits = (digits*10 + digits>>8) & 0x00ff00ff00ff00ff
		digits = (digits*100 + digits>>16) & 0x0000ffff0000ffff
		v := int64(uint32(digits*10000 + digits>>32))
		if v > p.high {
			break
		}
		ints, start = append(ints, v), end
	}
	row += len(ints) - len(to.Ints)
	to.Ints = ints
	return row
}
