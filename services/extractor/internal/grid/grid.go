// Package grid turns rows of text cells, from a text file or a sheet, into a table: it finds the header,
// drops titles and footers, and copies the wanted cells into columns.
package grid

import (
	"bytes"
	"unicode"
)

// Cell is a span of a grid's text.
type Cell struct{ Start, End int32 }

// Null is a cell that is NULL whatever the file's settings say.
var Null = Cell{0, -1}

// Row is a span of a grid's cells.
type Row struct {
	First, End int32
	// Line is the line of the file that the row starts on.
	Line int64
	// Flaw says why the row is bad, if its reader knows.
	Flaw string
}

// Grid is some rows of a file.
type Grid struct {
	Text  []byte
	Cells []Cell
	Rows  []Row
	// prepared has the rows before those, if Table.Prepare has encoded them.
	prepared []encoded
}

// Reset empties the grid and keeps its memory.
func (g *Grid) Reset() { *g = Grid{Text: g.Text[:0], Cells: g.Cells[:0], Rows: g.Rows[:0]} }

// EndCell makes a cell of the text from start on.
func (g *Grid) EndCell(start int) { g.Cells = append(g.Cells, Cell{int32(start), int32(len(g.Text))}) }

// EndRow makes a row of the cells from first on, unless all of them are blank.
func (g *Grid) EndRow(first int, line int64, flaw string) {
	for _, c := range g.Cells[first:] {
		if flaw != "" || !g.blank(c) {
			g.Rows = append(g.Rows, Row{int32(first), int32(len(g.Cells)), line, flaw})
			return
		}
	}
	g.Cells = g.Cells[:first]
}

// Bytes is a cell's text.
func (g *Grid) Bytes(c Cell) []byte { return g.Text[c.Start:max(c.Start, c.End)] }

// Of gives a row's cells.
func (g *Grid) Of(r Row) []Cell { return g.Cells[r.First:r.End] }

// endOfFile is the character that DOS programs write last.
const endOfFile = 0x1a

func (g *Grid) blank(c Cell) bool {
	if c.End <= c.Start {
		return true
	}
	if first := g.Text[c.Start]; first > ' ' && first < 0x80 {
		return false
	}
	return len(bytes.TrimLeftFunc(g.Bytes(c), func(r rune) bool { return unicode.IsSpace(r) || r == endOfFile })) == 0
}

// extent counts a row's cells up to the last that is not blank.
func (g *Grid) extent(r Row) int {
	cells := g.Of(r)
	for len(cells) > 0 && g.blank(cells[len(cells)-1]) {
		cells = cells[:len(cells)-1]
	}
	return len(cells)
}

func (g *Grid) appendRows(from *Grid, rows []Row) {
	for _, r := range rows {
		first := len(g.Cells)
		for _, c := range from.Of(r) {
			start := len(g.Text)
			g.Text = append(g.Text, from.Bytes(c)...)
			g.EndCell(start)
		}
		g.EndRow(first, r.Line, r.Flaw)
	}
}
