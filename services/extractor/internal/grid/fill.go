package grid

import (
	"slices"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/services/extractor/internal/feed"
)

const short = batch.Short

// fill copies the cell at one position of every row into an empty text column.
func fill(column *batch.Column, g *Grid, rows []Row, position int, texts *feed.Texts) {
	g.Text = slices.Grow(g.Text, short)
	text, cells := g.Text[:len(g.Text)+short], g.Cells[position:]
	data, at := column.Data[:cap(column.Data)], 0
	offsets := slices.Grow(column.Offsets[:1], len(rows))[:len(rows)+1]
	nulls := column.Nulls[:0]
	nulls = append(nulls, make([]byte, (len(rows)+7)/8)...)
	ends, plain := offsets[1:][:len(rows)], !texts.Trim && len(texts.Nulls) == 0
	for i := range rows {
		c := cells[rows[i].First]
		n := int(c.End - c.Start)
		if at+n+short > len(data) {
			data = slices.Grow(data[:at], n+2*short+at/2)
			data = data[:cap(data)]
		}
		if plain && n > 0 && n <= short {
			batch.CopyShort((*[short]byte)(data[at:]), (*[short]byte)(text[c.Start:]))
			at += n
		} else if value, null := texts.Value(g.Bytes(c)); null || n < 0 {
			nulls[i>>3] |= 1 << (i & 7)
		} else {
			at += copy(data[at:], value)
		}
		ends[i] = int32(at)
	}
	column.Data, column.Offsets, column.Nulls = data[:at], offsets, nulls
}
