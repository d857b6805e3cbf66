package pgcopy

import (
	"bytes"
	"strconv"

	"github.com/sluice-etl/sluice/internal/batch"
)

// A numeric is four 16-bit words (the count of digits, the weight of the first, the sign, the decimals to show)
// and then its digits in base 10000.
const (
	numericHead = 8
	base        = 10000
	baseDigits  = 4

	signNegative      = 0x4000
	signNaN           = 0xc000
	signInfinity      = 0xd000
	signMinusInfinity = 0xf000
)

var powers = func() (p [19]uint64) {
	p[0] = 1
	for i := 1; i < len(p); i++ {
		p[i] = 10 * p[i-1]
	}
	return p
}()

func appendNumericHead(dst []byte, digits, weight int, sign uint16, scale int) []byte {
	dst = be.AppendUint32(dst, uint32(numericHead+2*digits))
	return be.AppendUint64(dst, uint64(uint16(digits))<<48|uint64(uint16(weight))<<32|uint64(sign)<<16|uint64(uint16(scale)))
}

func appendScaled(dst []byte, v int64, scale int) []byte {
	if v == batch.NaN {
		return appendNumericHead(dst, 0, 0, signNaN, 0)
	}
	magnitude, sign := uint64(v), uint16(0)
	if v < 0 {
		magnitude, sign = -magnitude, signNegative
	}
	var digits [6]uint16 // least significant first
	n := 1
	// The decimals are padded to a whole digit. To divide by constants is much faster than by a power from the table.
	switch scale % baseDigits {
	case 0:
		n = 0
	case 1:
		digits[0], magnitude = uint16(magnitude%10*1000), magnitude/10
	case 2:
		digits[0], magnitude = uint16(magnitude%100*100), magnitude/100
	default:
		digits[0], magnitude = uint16(magnitude%1000*10), magnitude/1000
	}
	for ; magnitude > 0; magnitude /= base {
		digits[n] = uint16(magnitude % base)
		n++
	}
	dst = appendNumericHead(dst, n, n-1-(scale+baseDigits-1)/baseDigits, sign, scale)
	for n--; n >= 0; n-- {
		dst = be.AppendUint16(dst, digits[n])
	}
	return dst
}

func appendDecimal(dst, text []byte) []byte {
	switch string(text) {
	case "NaN":
		return appendNumericHead(dst, 0, 0, signNaN, 0)
	case "Infinity":
		return appendNumericHead(dst, 0, 0, signInfinity, 0)
	case "-Infinity":
		return appendNumericHead(dst, 0, 0, signMinusInfinity, 0)
	}
	text, negative := bytes.CutPrefix(text, []byte("-"))
	sign := uint16(0)
	if negative {
		sign = signNegative
	}
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	before, after := (len(whole)+baseDigits-1)/baseDigits, (len(fraction)+baseDigits-1)/baseDigits
	dst = appendNumericHead(dst, before+after, before-1, sign, len(fraction))
	return appendDigits(appendDigits(dst, whole, len(whole)-before*baseDigits), fraction, 0)
}

// appendDigits packs decimal digits four at a time, starting at an index that may be negative, with zeros around them.
func appendDigits(dst, text []byte, from int) []byte {
	for ; from < len(text); from += baseDigits {
		digit := uint16(0)
		for i := from; i < from+baseDigits; i++ {
			if digit *= 10; i >= 0 && i < len(text) {
				digit += uint16(text[i] - '0')
			}
		}
		dst = be.AppendUint16(dst, digit)
	}
	return dst
}

// readScaled reads a value of a numeric column whose precision fits an int64.
func readScaled(field []byte, scale int) int64 {
	weight, sign := int(int16(be.Uint16(field[2:]))), be.Uint16(field[4:])
	if sign == signNaN {
		return batch.NaN
	}
	var v uint64
	for digits := field[numericHead:]; len(digits) > 0; digits, weight = digits[2:], weight-1 {
		if shift := weight*baseDigits + scale; shift >= 0 {
			v += uint64(be.Uint16(digits)) * powers[shift]
		} else if shift > -baseDigits {
			v += uint64(be.Uint16(digits)) / powers[-shift]
		}
	}
	if sign == signNegative {
		return -int64(v)
	}
	return int64(v)
}

func readDecimal(dst, field []byte) []byte {
	weight, sign, scale := int(int16(be.Uint16(field[2:]))), be.Uint16(field[4:]), int(be.Uint16(field[6:]))
	switch sign {
	case signNaN:
		return append(dst, "NaN"...)
	case signInfinity:
		return append(dst, "Infinity"...)
	case signMinusInfinity:
		return append(dst, "-Infinity"...)
	case signNegative:
		dst = append(dst, '-')
	}
	digit := func(power int) uint16 {
		if at := numericHead + 2*(weight-power); power <= weight && at < len(field) {
			return be.Uint16(field[at:])
		}
		return 0
	}
	padded := func(power int) {
		d := digit(power)
		dst = append(dst, '0'+byte(d/1000), '0'+byte(d/100%10), '0'+byte(d/10%10), '0'+byte(d%10))
	}
	dst = strconv.AppendUint(dst, uint64(digit(max(weight, 0))), 10)
	for power := weight - 1; power >= 0; power-- {
		padded(power)
	}
	if scale == 0 {
		return dst
	}
	dst = append(dst, '.')
	end := len(dst) + scale
	for power := -1; len(dst) < end; power-- {
		padded(power)
	}
	return dst[:end]
}
