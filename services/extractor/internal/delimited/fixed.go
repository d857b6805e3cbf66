package delimited

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice-etl/sluice/internal/fault"
	"github.com/sluice-etl/sluice/internal/names"
	extractorv1 "github.com/sluice-etl/sluice/proto/sluice/extractor/v1"
	projectv1 "github.com/sluice-etl/sluice/proto/sluice/project/v1"
	"github.com/sluice-etl/sluice/services/extractor/internal/grid"
	"github.com/sluice-etl/sluice/services/extractor/internal/lines"
)

// ReadFixed sends a text in columns of fixed width to a table. The wanted columns that have a width are its fields.
func ReadFixed(text *lines.Reader, file *projectv1.FileSource, table *grid.Table) error {
	table.Feed.Wanted = slices.DeleteFunc(slices.Clone(table.Feed.Wanted), func(w *extractorv1.Wanted) bool { return w.GetWidth() == 0 })
	f := fixed{columns: table.Feed.Wanted}
	if len(f.columns) == 0 {
		return fault.New(fault.Invalid, "no_widths", "a file of fixed width needs columns, each with its width")
	}
	for _, c := range f.columns {
		f.total += int(c.GetWidth())
	}
	mayHaveHeader := !table.NoHeader
	table.NoHeader = true
	return scan(text, int64(file.GetSkip()), table, func(g *grid.Grid, line int64, _ bool) ([]byte, int64) {
		for start := 0; start < len(g.Text); line++ {
			end := start + bytes.IndexByte(g.Text[start:], text.Newline)
			if content := bytes.TrimRight(g.Text[start:end], "\r"); len(bytes.Trim(content, " \t\n\x1a")) > 0 {
				first := len(g.Cells)
				g.EndRow(first, line, f.split(g, start, start+len(content)))
			}
			start = end + 1
		}
		if mayHaveHeader && len(g.Rows) > 0 {
			g.Rows, mayHaveHeader = g.Rows[f.header(g)+1:], false
		}
		return nil, line
	})
}

type fixed struct {
	columns []*extractorv1.Wanted
	total   int
}

// split adds a line's cells without their padding, and says what is wrong with its length.
// A line may stop short only where spaces at its end have been dropped.
func (f *fixed) split(g *grid.Grid, start, end int) (flaw string) {
	line := g.Text[start:end]
	length, at, last := utf8.RuneCount(line), 0, 0
	for _, c := range f.columns {
		last = at
		if length == len(line) {
			at = min(at+int(c.GetWidth()), len(line))
		}
		for n := c.GetWidth(); length != len(line) && n > 0 && at < len(line); n-- {
			_, size := utf8.DecodeRune(line[at:])
			at += size
		}
		from, to := last, at
		for from < to && line[from] == ' ' {
			from++
		}
		for from < to && line[to-1] == ' ' {
			to--
		}
		g.Cells = append(g.Cells, grid.Cell{Start: int32(start + from), End: int32(start + to)})
	}
	lastStart := f.total - int(f.columns[len(f.columns)-1].GetWidth())
	cut := length < lastStart || length < f.total && last < len(line) && line[last] == ' ' && line[len(line)-1] != ' '
	if cut || len(bytes.TrimSpace(line[at:])) > 0 {
		return fmt.Sprintf("has %d characters, and the columns' widths add up to %d", length, f.total)
	}
	return ""
}

// header finds a row near the start in which most cells start their columns' names, or gives -1.
func (f *fixed) header(g *grid.Grid) int {
	const titleRows = 10
	return slices.IndexFunc(g.Rows[:min(len(g.Rows), titleRows)], func(r grid.Row) bool {
		named := 0
		for i, c := range g.Of(r) {
			label, name := names.Normalise(string(g.Bytes(c))), f.columns[i].GetName()
			if label == name || len(label) > 1 && len(g.Bytes(c)) == int(f.columns[i].GetWidth()) && strings.HasPrefix(name, label) {
				named++
			}
		}
		return 2*named > len(f.columns)
	})
}
