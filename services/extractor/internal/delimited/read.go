package delimited

import (
	"bytes"
	"strings"

	"github.com/sluice-etl/sluice/internal/fault"
	projectv1 "github.com/sluice-etl/sluice/proto/sluice/project/v1"
	"github.com/sluice-etl/sluice/services/extractor/internal/grid"
	"github.com/sluice-etl/sluice/services/extractor/internal/lines"
)

// Read sends a delimited text to a table. The table's Delimiter, if empty, is recognised from the text.
func Read(text *lines.Reader, file *projectv1.FileSource, table *grid.Table) error {
	d := dialect{delimiter: []byte(table.Delimiter), quote: []byte(`"`)}
	if file.Quote != nil {
		d.quote = []byte(file.GetQuote())
	}
	if strings.ContainsAny(table.Delimiter+string(d.quote), "\r\n") || len(d.quote) > 0 && bytes.Contains(d.delimiter, d.quote) {
		return fault.New(fault.Invalid, "bad_delimiter", "the delimiter and the quote may hold neither a line break nor each other")
	}
	return scan(text, int64(file.GetSkip()), table, func(g *grid.Grid, line int64, last bool) ([]byte, int64) {
		if d.newline != 0 {
			return d.split(g, line)
		}
		if len(bytes.TrimSpace(g.Text)) == 0 {
			return nil, line + int64(bytes.Count(g.Text, []byte{text.Newline}))
		}
		d.newline = text.Newline
		if delimiter := announced(g.Text, d.newline); delimiter != nil {
			g.Text, _ = text.Skip(g.Text, 1)
			if line++; len(d.delimiter) == 0 {
				d.delimiter = delimiter
			}
		}
		if len(d.delimiter) == 0 {
			d = sniff(g.Text, last, d, table)
		}
		table.Delimiter = string(d.delimiter)
		return d.split(g, line)
	})
}
