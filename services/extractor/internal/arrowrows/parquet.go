package arrowrows

import (
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/services/extractor/internal/packed"
)

// mostRows are read from a Parquet file at once, or fewer if they are long.
const mostRows = 4096

// Parquet sends a Parquet file's rows. It reads only the wanted columns, a page at a time.
func (r *Rows) Parquet(ctx context.Context, from *io.SectionReader) (err error) {
	defer r.blame(&err)
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	properties.BufferedStreamEnabled = true
	opened, err := file.NewParquetReader(from, file.WithReadProps(properties))
	if err != nil {
		return packed.Damaged(r.Source, err)
	}
	size := int64(1)
	for i := range opened.NumRowGroups() {
		size += opened.MetaData().RowGroup(i).TotalByteSize()
	}
	rows := min(max(2*batch.TargetBytes*opened.NumRows()/size, 1), mostRows)
	reader, err := pqarrow.NewFileReader(opened, pqarrow.ArrowReadProperties{BatchSize: rows}, memory.DefaultAllocator)
	if err != nil {
		return packed.Damaged(r.Source, err)
	}
	fields := make([]arrow.Field, len(reader.Manifest.Fields))
	for i, f := range reader.Manifest.Fields {
		fields[i] = *f.Field
	}
	positions, err := r.start(fields)
	if err != nil || opened.NumRows() == 0 {
		return err
	}
	var wanted []int
	for _, position := range positions {
		wanted = appendLeaves(wanted, reader.Manifest.Fields[position])
	}
	records, err := reader.GetRecordReader(ctx, wanted, nil)
	if err != nil {
		return packed.Damaged(r.Source, err)
	}
	defer records.Release()
	if err = r.addAll(records); err == nil && r.count != opened.NumRows() {
		return packed.Damaged(r.Source, io.ErrUnexpectedEOF)
	}
	return err
}

func appendLeaves(leaves []int, f pqarrow.SchemaField) []int {
	if len(f.Children) == 0 {
		return append(leaves, f.ColIndex)
	}
	for _, child := range f.Children {
		leaves = appendLeaves(leaves, child)
	}
	return leaves
}
