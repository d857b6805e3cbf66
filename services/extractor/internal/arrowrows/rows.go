// Package arrowrows reads Arrow record batches, from a Parquet file or from another system's push.
package arrowrows

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/fault"
	"github.com/sluice-etl/sluice/internal/ordered"
	"github.com/sluice-etl/sluice/internal/stream"
	datav1 "github.com/sluice-etl/sluice/proto/sluice/data/v1"
	"github.com/sluice-etl/sluice/services/extractor/internal/feed"
	"github.com/sluice-etl/sluice/services/extractor/internal/packed"
)

// Rows sends record batches to a feed.
type Rows struct {
	Feed   *feed.Feed
	Source string
	// Texts and Decimal apply to columns of text.
	Texts   feed.Texts
	Decimal string

	kinds []kind
	batch *batch.Batch
	count int64
}

// start sends the header of the wanted fields, and gives their positions.
func (r *Rows) start(fields []arrow.Field) ([]int, error) {
	labels := make([]string, len(fields))
	for i, f := range fields {
		labels[i] = f.Name
	}
	header, positions, err := r.Feed.Choose(r.Source, labels)
	if err != nil {
		return nil, err
	}
	r.kinds, header.Decimal = nil, r.Decimal
	for i, position := range positions {
		k := r.kindOf(fields[position].Type)
		r.kinds, header.Fields[i].Type, header.Fields[i].DeclaredType = append(r.kinds, k), k.sent.String(), k.declared
	}
	schema, err := batch.SchemaOf(header)
	if err != nil {
		return nil, err
	}
	r.batch = batch.New(schema)
	return positions, r.Feed.Header(header)
}

// addAll decodes each record batch while the one before it is sent.
func (r *Rows) addAll(records array.RecordReader) error {
	return ordered.Line[arrow.RecordBatch]{
		Produce: func(yield func(arrow.RecordBatch) error) (err error) {
			defer r.blame(&err)
			for records.Next() {
				records.RecordBatch().Retain()
				if err := yield(records.RecordBatch()); err != nil {
					return err
				}
			}
			if records.Err() != nil {
				return packed.Damaged(r.Source, records.Err())
			}
			return nil
		},
		Size: func(record arrow.RecordBatch) (size int) {
			for _, a := range record.Columns() {
				size += int(a.Data().SizeInBytes())
			}
			return size
		},
		Work: func(arrow.RecordBatch) error { return nil },
		Consume: func(record arrow.RecordBatch) (err error) {
			defer r.blame(&err)
			defer record.Release()
			return r.add(record.Columns(), int(record.NumRows()))
		},
	}.Run()
}

// stride is how many rows are copied between two looks at a batch's size, unless they are long.
const stride = 256

// add sends the rows of the wanted columns.
func (r *Rows) add(arrays []arrow.Array, rows int) error {
	copiers := make([]copier, len(arrays))
	for i, a := range arrays {
		if copiers[i] = r.soundTexts(a); copiers[i] == nil {
			copiers[i] = r.kinds[i].copier(a)
		}
	}
	var flaws []*datav1.Flaw
	for start, step := 0, 1; start < rows; {
		end, before := min(start+step, rows), r.batch.Size()
		for i, c := range r.batch.Columns {
			a, nullable := arrays[i], arrays[i].NullN() > 0
			for row := start; row < end; row++ {
				if nullable && a.IsNull(row) {
					c.AppendNull()
				} else if reason := copiers[i](c, row); reason != "" {
					flaws = append(flaws, feed.Flaw(c.Len(), c.Name, a.ValueStr(row), reason))
					c.AppendNull()
				}
			}
		}
		for range end - start {
			r.count++
			r.batch.Lines = append(r.batch.Lines, r.count)
		}
		perRow := (r.batch.Size() - before) / (end - start)
		if r.batch.Size() > stream.MaxMessageBytes/2 || perRow > feed.MaxRowBytes {
			return feed.TooLong(r.Source, r.count, "")
		}
		if start, step = end, min(2*step, stride, batch.TargetBytes/perRow+1); r.batch.Full() || end == rows {
			slices.SortStableFunc(flaws, func(a, b *datav1.Flaw) int { return int(a.GetRow() - b.GetRow()) })
			if err := r.Feed.Batch(r.batch, r.Source, flaws); err != nil {
				return err
			}
			r.batch.Reset()
			flaws = nil
		}
	}
	return nil
}

// Stream sends the rows of an Arrow IPC stream. All the streams given to one Rows must have the same columns.
func (r *Rows) Stream(data []byte) (err error) {
	defer r.blame(&err)
	reader, err := ipc.NewReader(bytes.NewReader(data), ipc.WithBodySizeLimit(stream.MaxMessageBytes))
	if err != nil {
		return packed.Damaged(r.Source, err)
	}
	defer reader.Release()
	earlier := r.batch
	if _, err := r.start(reader.Schema().Fields()); err != nil {
		return err
	}
	if earlier != nil && !slices.Equal(earlier.Schema(), r.batch.Schema()) {
		return fault.New(fault.Invalid, "changed_columns", "every Arrow stream of one push must have the same columns")
	}
	return r.addAll(reader)
}

// blame turns a panic into a fault of the data: Arrow's readers index by the offsets that they find in it.
func (r *Rows) blame(err *error) {
	if cause := recover(); cause != nil {
		*err = fault.New(fault.Blocked, "damaged_file", "%s is damaged: %v", r.Source, cause)
	}
}
