package grid

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-etl/sluice/internal/batch"
	datav1 "github.com/sluice-etl/sluice/proto/sluice/data/v1"
	"github.com/sluice-etl/sluice/services/extractor/internal/feed"
)

// encoded is a batch of a grid's rows.
type encoded struct {
	rows  *datav1.Rows
	count int
}

// These bound what Prepare makes of a grid, since short lines grow many times over under a wide header, or as flaws.
const (
	preparedBatches = 3
	preparedFlaws   = 4096
)

var errEnough = errors.New("enough has been prepared")

// Prepare does most of Add's work for a grid ahead of its turn, and leaves it only the rows that remain, which are
// usually none. The table must have started. It may run for several grids at once, and beside Add.
func (t *Table) Prepare(g *Grid) error {
	done, flaws := 0, 0
	err := t.encode(g, g.Rows[:max(len(g.Rows)-t.Footer, 0)], func(e encoded) error {
		g.prepared, done, flaws = append(g.prepared, e), done+e.count, flaws+len(e.rows.GetFlaws())
		if len(g.prepared) == preparedBatches || flaws > preparedFlaws {
			return errEnough
		}
		return nil
	})
	if g.Rows = g.Rows[:copy(g.Rows, g.Rows[done:])]; errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// send passes on what was prepared of a grid, and then some of its rows.
func (t *Table) send(g *Grid, rows []Row) error {
	deliver := func(e encoded) error { return t.Feed.Encoded(e.rows, e.count) }
	for _, e := range g.prepared {
		if err := deliver(e); err != nil {
			return err
		}
	}
	g.prepared = nil
	return t.encode(g, rows, deliver)
}

// encode makes as many batches of rows as their width calls for.
func (t *Table) encode(g *Grid, rows []Row, emit func(encoded) error) error {
	if len(rows) == 0 {
		return nil
	}
	b := t.batches.Get()
	defer t.batches.Put(b)
	unsound, cells := t.Texts.Fault(g.Text) != "", len(g.Cells)
	for part := range slices.Chunk(rows, max(batch.TargetBytes/(4*t.layout.Width+8), 1)) {
		var flaws []*datav1.Flaw
		b.Reset()
		for i := range part {
			r := &part[i]
			if unsound || r.Flaw != "" || int(r.End-r.First) != t.layout.Width || t.unnamed != nil {
				flaws = t.mend(g, r, i, unsound, flaws)
			}
			b.Lines = append(b.Lines, r.Line)
		}
		fill(b.Columns, g, part, t.positions, &t.Texts)
		g.Cells = g.Cells[:cells]
		arrow, err := b.Encode()
		if err == nil {
			err = emit(encoded{&datav1.Rows{Arrow: arrow, Source: t.Source, Flaws: flaws}, len(part)})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// mend gives a row a cell for every column, NULL where none can be read, and notes what is wrong with it.
func (t *Table) mend(g *Grid, r *Row, index int, unsound bool, flaws []*datav1.Flaw) []*datav1.Flaw {
	cells, width, before := g.Of(*r), t.layout.Width, len(flaws)
	if t.Sheet {
		cells = cells[:min(len(cells), width)]
	}
	line := func(reason string) {
		if len(flaws) == before {
			flaws = append(flaws, feed.Flaw(index, "", t.join(g, g.Of(*r)), reason))
		}
	}
	for i := 0; unsound && i < len(cells); i++ {
		reason := t.Texts.Fault(g.Bytes(cells[i]))
		if reason == "" {
			continue
		}
		if column := slices.Index(t.positions, i); column >= 0 {
			flaws = append(flaws, feed.Flaw(index, t.schema[column].Name, g.Bytes(cells[i]), reason))
		}
		line(reason)
		cells[i] = Null
	}
	switch {
	case r.Flaw != "":
		line(r.Flaw)
	case len(cells) == width || t.Sheet:
	case t.NoHeader:
		line(fmt.Sprintf("has %s, not %d", fields(len(cells)), width))
	default:
		line(fmt.Sprintf("has %s, not the %d of the header on line %d", fields(len(cells)), width, t.headerLine))
	}
	for _, i := range t.unnamed {
		if i < len(cells) && !g.blank(cells[i]) {
			line(fmt.Sprintf("has a value in field %d, which has no name", i+1))
		}
	}
	if len(cells) < width {
		absent := Null
		if t.Sheet {
			absent = Cell{}
		}
		r.First = int32(len(g.Cells))
		g.Cells = append(g.Cells, cells...)
		for range width - len(cells) {
			g.Cells = append(g.Cells, absent)
		}
		r.End = int32(len(g.Cells))
	}
	return flaws
}

func (t *Table) join(g *Grid, cells []Cell) []byte {
	parts := make([][]byte, min(len(cells), feed.MaxColumns))
	for i := range parts {
		parts[i] = g.Bytes(cells[i])
	}
	return bytes.Join(parts, []byte(cmp.Or(t.Delimiter, " ")))
}

func fields(n int) string {
	if n == 1 {
		return "1 field"
	}
	return fmt.Sprintf("%d fields", n)
}
