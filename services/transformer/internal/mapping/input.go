package mapping

import (
	"cmp"
	"errors"
	"slices"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/stream"
	datav1 "github.com/sluice-etl/sluice/proto/sluice/data/v1"
)

// Input is a batch of the source, ready to be mapped. Several may be mapped at once.
type Input struct {
	*stream.Chunk
	binding *binding
	marks   decimalMarks
	// slice is set on a part of a batch, which has no Arrow bytes and is mapped however many flaws it has.
	slice bool
}

// maxFlaws bounds the flaws of a batch, which take far more memory than the values that they are about.
const maxFlaws = 4096

// ErrTooFlawed means that an input was left as it was, and must be mapped in Slices.
var ErrTooFlawed = errors.New("a batch has too many flaws")

func (in Input) tooFlawed() bool { return !in.slice && len(in.Rows.GetFlaws()) > maxFlaws }

// Slices yields the input in parts so small that they cannot have many flaws, each with the index of its first row.
func (in Input) Slices(yield func(part Input, first int) error) error {
	defer in.Release()
	flaws, size := in.Rows.GetFlaws(), max(maxFlaws/len(in.binding.makers), 1)
	for first := 0; first < in.Len(); first += size {
		part := &stream.Chunk{Batch: batch.New(in.binding.source), Rows: &datav1.Rows{Source: in.Rows.GetSource()}}
		for row := first; row < min(first+size, in.Len()); row++ {
			part.AppendFrom(in.Batch, row)
		}
		for ; len(flaws) > 0 && int(flaws[0].GetRow()) < first+size; flaws = flaws[1:] {
			flaws[0].Row -= int32(first)
			part.Rows.Flaws = append(part.Rows.Flaws, flaws[0])
		}
		if err := yield(Input{Chunk: part, binding: in.binding, marks: in.marks, slice: true}, first); err != nil {
			return err
		}
	}
	return nil
}

// Map makes the table's rows, lets finish replace any of their columns, and puts them in the place of the source's in
// Rows, with their flaws. Only Rows may be used afterwards.
func (in Input) Map(finish func(*batch.Batch) error) error {
	spare := in.binding.spares.Get()
	defer in.binding.spares.Put(spare)
	spare.Reset()
	given := in.Rows.GetFlaws()
	made := &batch.Batch{Lines: in.Lines, Columns: make([]*batch.Column, 0, len(spare.Columns))}
	for i := range in.binding.makers {
		m := &in.binding.makers[i]
		c := m.withDefault(in.make(i, made, spare.Columns[i]))
		c.Name = m.GetName()
		if made.Columns = append(made.Columns, c); in.tooFlawed() {
			in.Rows.Flaws = slices.Clone(given)
			return ErrTooFlawed
		}
	}
	in.binding.rename(given)
	slices.SortStableFunc(in.Rows.Flaws, func(a, b *datav1.Flaw) int { return cmp.Compare(a.GetRow(), b.GetRow()) })
	if err := finish(made); err != nil || !in.slice && slices.EqualFunc(made.Columns, in.Columns, same) {
		return err
	}
	arrow, err := made.Encode()
	in.Release()
	in.Rows.Arrow = arrow
	return err
}

// same reports whether two columns are one in memory, and would be encoded alike.
func same(a, b *batch.Column) bool {
	return a.Name == b.Name && a.Type == b.Type && (len(a.Ints) > 0 && &a.Ints[0] == &b.Ints[0] || len(a.Offsets) > 0 && &a.Offsets[0] == &b.Offsets[0])
}

// rename gives the extractor's flaws to the table's columns, and keeps masked values out of them.
func (b *binding) rename(flaws []*datav1.Flaw) {
	for _, f := range flaws {
		if len(b.secret) > 0 && (f.GetColumn() == "" || slices.Contains(b.secret, f.GetColumn())) {
			f.Value = nil
		}
		from := b.source.Index(f.GetColumn())
		if i := slices.IndexFunc(b.makers, func(m maker) bool { return m.from == from }); from >= 0 && i >= 0 {
			f.Column = b.makers[i].GetName()
		}
	}
}
