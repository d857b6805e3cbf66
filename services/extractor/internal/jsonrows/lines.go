package jsonrows

import (
	"bytes"
	"errors"
	"io"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/ordered"
	"github.com/sluice-etl/sluice/internal/spare"
	datav1 "github.com/sluice-etl/sluice/proto/sluice/data/v1"
	"github.com/sluice-etl/sluice/services/extractor/internal/feed"
	"github.com/sluice-etl/sluice/services/extractor/internal/lines"
)

// blockBytes of lines make one batch, since the keys take much of them.
const blockBytes = 768 << 10

// block is some lines, and the batches that were made of them if they were read ahead of their turn.
type block struct {
	lines.Block
	ahead  bool
	made   []*datav1.Rows
	counts []int
}

// readLines reads an object a line: in parallel, once the columns are settled.
func (r *Rows) readLines(from io.Reader, skip int64) error {
	text := lines.NewReader(from)
	text.Blocks, text.Skipped = blockBytes, skip
	blocks, helpers := spare.Stack[*block]{New: func() *block { return &block{} }}, spare.Stack[*Rows]{New: r.helper}
	return ordered.Line[*block]{
		Produce: func(yield func(*block) error) error {
			for {
				b := blocks.Get()
				read, err := text.Next(b.Text)
				switch {
				case err == io.EOF: //nolint:errorlint // Next gives it bare.
					return nil
				case errors.Is(err, lines.ErrTooLong):
					return feed.TooLong(r.source, read.Line, "")
				case err != nil:
					return err
				}
				// Short lines that leave out most of many columns would grow too much to be held.
				*b = block{Block: read, ahead: r.settled.Load() && read.Count*int64(len(r.feed.Wanted)+2) < batch.TargetBytes/4}
				if err := yield(b); err != nil {
					return err
				}
			}
		},
		Size: func(b *block) int { return len(b.Text) },
		Work: func(b *block) error {
			if !b.ahead {
				return nil
			}
			helper := helpers.Get()
			helper.send = b.keep
			if err := helper.addLines(b.Block, text.Newline); err != nil {
				return err
			}
			defer helpers.Put(helper)
			return helper.Flush()
		},
		Consume: func(b *block) error {
			defer blocks.Put(b)
			if !b.ahead {
				return r.addLines(b.Block, text.Newline)
			}
			err := r.Flush()
			for i := 0; i < len(b.made) && err == nil; i++ {
				err = r.feed.Encoded(b.made[i], b.counts[i])
			}
			return err
		},
	}.Run()
}

// helper makes rows of the same settled columns.
func (r *Rows) helper() *Rows {
	h := &Rows{feed: r.feed, texts: r.texts, decimal: r.decimal, source: r.source, keys: map[string]*key{}}
	for i, c := range r.batch.Columns {
		h.addColumn(c.Name, r.labels[i])
	}
	return h
}

func (b *block) keep(rows *batch.Batch, source string, flaws []*datav1.Flaw) error {
	arrow, err := rows.Encode()
	b.made, b.counts = append(b.made, &datav1.Rows{Arrow: arrow, Source: source, Flaws: flaws}), append(b.counts, rows.Len())
	return err
}

func (r *Rows) addLines(b lines.Block, newline byte) error {
	unsound := r.texts.Fault(b.Text) != ""
	for rest, line := b.Text, b.Line; len(rest) > 0; line++ {
		end := bytes.IndexByte(rest, newline)
		if object := rest[:end]; space(object, 0) < end {
			if _, err := r.add(object, line, unsound); err != nil {
				return err
			}
		}
		rest = rest[end+1:]
	}
	return nil
}
