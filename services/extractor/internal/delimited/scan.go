package delimited

import (
	"errors"
	"io"

	"github.com/sluice-etl/sluice/internal/fault"
	"github.com/sluice-etl/sluice/internal/ordered"
	"github.com/sluice-etl/sluice/internal/spare"
	"github.com/sluice-etl/sluice/services/extractor/internal/feed"
	"github.com/sluice-etl/sluice/services/extractor/internal/grid"
	"github.com/sluice-etl/sluice/services/extractor/internal/lines"
)

// splitter makes rows of a block of lines, as dialect.split does. Once the table has started it is called for
// several blocks at once.
type splitter func(g *grid.Grid, line int64, last bool) (rest []byte, next int64)

// block is some whole lines of a text.
type block struct {
	grid.Grid
	// size is how much of the grid's text is the lines, the first of which has the number line.
	size int
	line int64
	last bool
	// ahead says that the block is split before its turn, on the guess that no quoted field runs into it.
	ahead bool
	// rest is a row whose quoted field runs on past the block, and restLine its number.
	rest     []byte
	restLine int64
}

// scanner splits a text's blocks in parallel, and gives them to a table in order.
type scanner struct {
	text  *lines.Reader
	table *grid.Table
	split splitter
	// line is that of the latest block read, or of the one that could not be.
	line int64
	// open has the lines from a row whose quoted field was still open when tried bytes of them were split.
	open  block
	tried int

	blocks spare.Stack[*block]
	// A block that waits for its turn has no use for its cells, and the next block finds them in the processor's cache.
	cells spare.Stack[*grid.Grid]
}

func scan(text *lines.Reader, skip int64, table *grid.Table, split splitter) error {
	text.Skipped = skip
	s := &scanner{text: text, table: table, split: split}
	s.blocks.New, s.cells.New = func() *block { return &block{} }, func() *grid.Grid { return &grid.Grid{} }
	err := ordered.Line[*block]{
		Produce: s.read,
		Size:    func(b *block) int { return b.size },
		Work:    s.splitAhead,
		Consume: s.take,
	}.Run()
	long := errors.Is(err, lines.ErrTooLong)
	if (err == nil || long) && len(s.open.Text) > s.tried {
		err = s.retry()
	}
	switch open := len(s.open.Text) > 0; {
	case err != nil && !errors.Is(err, lines.ErrTooLong):
		return err
	case long && open:
		return s.neverClosed()
	case long:
		return feed.TooLong(table.Source, s.line, "")
	case open:
		return fault.New(fault.Blocked, "cut_off", "%s:%d: a quoted field is still open at the end of the file; "+
			"the file is cut off or, if it has no quoting, needs quote set to \"\"", table.Source, s.open.line)
	}
	return table.Close()
}

func (s *scanner) read(yield func(*block) error) error {
	for {
		b := s.blocks.Get()
		b.Reset()
		read, err := s.text.Next(b.Text)
		if s.line = read.Line; err == io.EOF { //nolint:errorlint // Next gives it bare.
			return nil
		}
		if err != nil {
			return err
		}
		b.Text, b.size, b.line, b.last, b.ahead = read.Text, len(read.Text), read.Line, read.Last, s.table.Started()
		if err := yield(b); err != nil {
			return err
		}
	}
}

func (s *scanner) splitAhead(b *block) error {
	if !b.ahead {
		return nil
	}
	other := s.cells.Get()
	defer s.cells.Put(other)
	swap := func() { b.Cells, b.Rows, other.Cells, other.Rows = other.Cells[:0], other.Rows[:0], b.Cells, b.Rows }
	swap()
	b.rest, b.restLine = s.split(&b.Grid, b.line, b.last)
	err := s.table.Prepare(&b.Grid)
	if len(b.Rows) == 0 {
		swap()
	}
	return err
}

func (s *scanner) take(b *block) error {
	defer s.blocks.Put(b)
	if len(s.open.Text) == 0 {
		if !b.ahead {
			b.rest, b.restLine = s.split(&b.Grid, b.line, b.last)
		}
		return s.add(b)
	}
	// To wait until the text has doubled keeps the time linear, however long the field.
	s.open.Text = append(s.open.Text, b.Text[:b.size]...)
	if len(s.open.Text) < min(2*s.tried, feed.MaxRowBytes) {
		return nil
	}
	return s.retry()
}

func (s *scanner) retry() error {
	s.open.rest, s.open.restLine = s.split(&s.open.Grid, s.open.line, false)
	return s.add(&s.open)
}

// add gives the table a block's whole rows, and keeps the rest.
func (s *scanner) add(b *block) error {
	if err := s.table.Add(&b.Grid); err != nil {
		return err
	}
	s.open.Reset()
	s.open.Text, s.open.line, s.tried = append(s.open.Text, b.rest...), b.restLine, len(b.rest)
	if s.tried > feed.MaxRowBytes {
		return s.neverClosed()
	}
	return nil
}

func (s *scanner) neverClosed() error {
	return feed.TooLong(s.table.Source, s.open.line, "; a quote there may never be closed")
}
