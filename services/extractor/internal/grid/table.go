package grid

import (
	"bytes"
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/fault"
	"github.com/sluice-etl/sluice/internal/spare"
	"github.com/sluice-etl/sluice/services/extractor/internal/feed"
)

// Table sends the grids of one file to a feed. Set its fields, Add each grid, and then Close it.
type Table struct {
	Feed   *feed.Feed
	Source string
	Texts  feed.Texts
	// NoHeader takes the wanted columns in order.
	NoHeader bool
	// Footer is how many rows at the end are not data.
	Footer int
	// Sheet marks rows that stop at their last value, and whose cells right of the header are not part of the table.
	Sheet bool
	// Delimiter and Decimal go in the header.
	Delimiter, Decimal string

	layout     Layout
	headerLine int64
	// positions has each column's place in a row, and unnamed the places that had neither a name nor a value.
	positions, unnamed []int
	schema             batch.Schema
	// started is set once all of those are known, and batches then has spare ones to fill.
	started atomic.Bool
	batches spare.Stack[*batch.Batch]
	// early has the first rows, until there are enough to find the header among.
	early Grid
	// held has the rows that may yet turn out to be the footer.
	held, spare Grid
}

// Started reports whether the header has been found. Any goroutine may ask.
func (t *Table) Started() bool { return t.started.Load() }

// Add takes the file's next rows. It may change the grid, and does not keep it.
func (t *Table) Add(g *Grid) error {
	if !t.Started() && (len(t.early.Rows) > 0 || len(g.Rows) < SampleRows+t.Footer) {
		t.early.appendRows(g, g.Rows)
		if g = &t.early; len(g.Rows) < SampleRows+t.Footer && len(g.Text) < sampleBytes {
			return nil
		}
	}
	return t.add(g)
}

// sampleBytes of long rows are enough to decide a layout by.
const sampleBytes = 8 << 20

func (t *Table) add(g *Grid) error {
	rows := g.Rows
	if !t.Started() {
		if err := t.start(g); err != nil {
			return err
		}
		rows = rows[t.layout.Header+1:]
	}
	data := max(len(t.held.Rows)+len(rows)-t.Footer, 0)
	earlier := min(data, len(t.held.Rows))
	if err := t.send(&t.held, t.held.Rows[:earlier]); err != nil {
		return err
	}
	t.spare.Reset()
	t.spare.appendRows(&t.held, t.held.Rows[earlier:])
	t.spare.appendRows(g, rows[data-earlier:])
	if t.held, t.spare = t.spare, t.held; len(t.held.Text) > feed.MaxRowBytes {
		return fault.New(fault.Blocked, "long_footer", "%s: the %d rows of skip_footer take more than %d MiB", t.Source, t.Footer, feed.MaxRowBytes>>20)
	}
	return t.send(g, rows[:data-earlier])
}

// Close ends the file.
func (t *Table) Close() error {
	if !t.Started() && len(t.early.Rows) > 0 {
		return t.add(&t.early)
	}
	if !t.Started() && !t.NoHeader {
		return fault.New(fault.Blocked, EmptyFile, "%s is empty: has no header", t.Source)
	}
	return nil
}

// EmptyFile is the reason that a file without even a header is refused for.
const EmptyFile = "empty_file"

// maxFields bounds a file's columns, wanted or not.
const maxFields = 100_000

func (t *Table) start(g *Grid) error {
	t.layout = g.Survey(t.Feed.Wanted, t.NoHeader, t.Footer)
	if t.layout.Width > maxFields {
		return fault.New(fault.Blocked, "too_many_columns", "%s has %d fields on a line, and the limit is %d", t.Source, t.layout.Width, maxFields)
	}
	labels, err := t.labels(g)
	if err != nil {
		return err
	}
	header, positions, err := t.Feed.Choose(t.Source, labels, t.unnamed...)
	if err != nil {
		return err
	}
	if t.schema, err = batch.SchemaOf(header); err != nil {
		return err
	}
	t.positions, t.batches.New = positions, func() *batch.Batch { return batch.New(t.schema) }
	t.started.Store(true)
	header.Delimiter, header.Decimal = t.Delimiter, t.Decimal
	return t.Feed.Header(header)
}

func (t *Table) labels(g *Grid) ([]string, error) {
	var labels []string
	body := g.Rows[t.layout.Header+1 : min(len(g.Rows), SampleRows)]
	if t.NoHeader {
		for _, w := range t.Feed.Wanted {
			labels = append(labels, w.GetName())
		}
		for i := len(labels); labels != nil && !t.Sheet && i < t.layout.Width; i++ {
			t.unnamed = append(t.unnamed, i)
		}
		if labels == nil && t.Sheet {
			t.layout.Width = len(g.Of(slices.MaxFunc(body, func(a, b Row) int { return len(g.Of(a)) - len(g.Of(b)) })))
		}
		if labels == nil {
			return make([]string, t.layout.Width), nil
		}
		return labels, nil
	}
	header := g.Rows[t.layout.Header]
	t.headerLine = header.Line
	if t.Sheet {
		t.layout.Width = t.layout.Named
	}
	for i, c := range g.Of(header)[:min(t.layout.Width, len(g.Of(header)))] {
		if flaw := cmp.Or(t.Texts.Fault(g.Bytes(c)), header.Flaw); flaw != "" {
			if flaw == feed.NUL {
				flaw += "; if the file is UTF-16, set its encoding"
			}
			return nil, fault.New(fault.Blocked, "bad_header", "%s:%d: the header %s", t.Source, header.Line, flaw)
		}
		labels = append(labels, string(bytes.TrimSpace(g.Bytes(c))))
		used := func(r Row) bool { return i < len(g.Of(r)) && !g.blank(g.Of(r)[i]) }
		if g.blank(c) && len(t.Feed.Wanted) == 0 && !slices.ContainsFunc(body, used) {
			t.unnamed = append(t.unnamed, i)
		}
	}
	for i := len(labels); i < t.layout.Width; i++ {
		t.unnamed = append(t.unnamed, i)
	}
	return labels, nil
}
