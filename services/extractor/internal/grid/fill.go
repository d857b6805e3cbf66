package grid

import (
	"slices"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/services/extractor/internal/feed"
)

// tileRows are copied a column at a time while their text is in the processor's nearest cache.
const tileRows = 128

// fill copies the cells at some positions of every row into empty text columns.
func fill(columns []*batch.Column, g *Grid, rows []Row, positions []int, texts *feed.Texts) {
	g.Text = slices.Grow(g.Text, batch.Short)
	for _, c := range columns {
		c.Offsets = slices.Grow(c.Offsets, len(rows))
	}
	for tile := range slices.Chunk(rows, tileRows) {
		for i, c := range columns {
			for rest := tile; len(rest) > 0; {
				if !texts.Trim && len(texts.Nulls) == 0 {
					rest = appendShort(c, g, rest, positions[i])
				}
				if len(rest) > 0 {
					appendCell(c, g, g.Cells[int(rest[0].First)+positions[i]], texts)
					rest = rest[1:]
				}
			}
		}
	}
}

// appendShort copies cells up to the first that is empty or not short, and gives the rows from there.
func appendShort(column *batch.Column, g *Grid, rows []Row, position int) []Row {
	column.Data = slices.Grow(column.Data, len(rows)*batch.Short)
	text, cells := g.Text[:len(g.Text)+batch.Short], g.Cells[position:]
	data, at := column.Data[:cap(column.Data)], len(column.Data)
	ends := column.Offsets[len(column.Offsets):][:len(rows)]
	i := 0
	for ; i < len(rows); i++ {
		c := cells[rows[i].First]
		if uint32(c.End-c.Start-1) >= batch.Short {
			break
		}
		batch.CopyShort((*[batch.Short]byte)(data[at:at+batch.Short]), (*[batch.Short]byte)(text[c.Start:int(c.Start)+batch.Short]))
		at += int(c.End - c.Start)
		ends[i] = int32(at)
	}
	column.Data, column.Offsets = data[:at], column.Offsets[:len(column.Offsets)+i]
	return rows[i:]
}

func appendCell(column *batch.Column, g *Grid, c Cell, texts *feed.Texts) {
	if value, null := texts.Value(g.Bytes(c)); null || c.End < c.Start {
		column.AppendNull()
	} else {
		column.AppendBytes(value)
	}
}
