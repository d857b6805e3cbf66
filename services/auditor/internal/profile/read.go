package profile

import (
	"context"
	"fmt"
	"strings"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/fault"
	"github.com/sluice-etl/sluice/internal/stream"
	auditorv1 "github.com/sluice-etl/sluice/proto/sluice/auditor/v1"
	profilev1 "github.com/sluice-etl/sluice/proto/sluice/profile/v1"
	runv1 "github.com/sluice-etl/sluice/proto/sluice/run/v1"
	"github.com/sluice-etl/sluice/services/auditor/internal/describe"
	"github.com/sluice-etl/sluice/services/auditor/internal/tally"
)

const (
	// progressScale is the work of reading one input.
	progressScale = 1000
	// gatheredBytes of batches are counted together.
	gatheredBytes = 16 << 20
)

// read counts an input's values, leaving out the rows that could not be read.
func (j *job) read(ctx context.Context, input *auditorv1.ProfileInput, table *profilev1.Table) (*tally.Table, []describe.Source, error) {
	before, done := j.rows, int64(len(j.tallies))*progressScale
	r, err := stream.Open(ctx, j.Transformer.Transform, input.GetTransform(), func(p *runv1.Progress) {
		all := &runv1.Progress{Rows: before + p.GetRows()}
		if p.GetTotal() > 0 {
			all.Done, all.Total = done+progressScale*p.GetDone()/p.GetTotal(), progressScale*int64(len(j.request.GetInputs()))
		}
		j.pulse.Progress(all)
	})
	if err != nil {
		return nil, nil, err
	}
	defer r.Close()
	var sources []describe.Source
	for i := range r.Schema {
		sources = append(sources, sourceOf(r, i))
	}
	counts := tally.New(r.Schema.Names(), j.Spool, j.deep())
	j.tallies = append(j.tallies, counts)
	var (
		firstFlaw string
		chunks    []*stream.Chunk
		batches   []*batch.Batch
		size      int
	)
	count := func() error {
		err := counts.Add(ctx, batches...)
		for _, chunk := range chunks {
			chunk.Release()
		}
		chunks, batches, size = nil, nil, 0
		return err
	}
	err = r.Each(func(chunk *stream.Chunk) error {
		if flaws := chunk.Rows.GetFlaws(); len(flaws) > 0 && firstFlaw == "" {
			cause := strings.TrimSpace(flaws[0].GetColumn() + " " + flaws[0].GetReason())
			firstFlaw = fmt.Sprintf("%s:%d: %s", chunk.Rows.GetSource(), chunk.Lines[flaws[0].GetRow()], cause)
		}
		rows := sound(chunk)
		chunk.Rows.Flaws = nil
		table.BadRows += int64(chunk.Len() - rows.Len())
		if chunks, batches, size = append(chunks, chunk), append(batches, rows), size+cap(chunk.Rows.GetArrow()); size < gatheredBytes {
			return nil
		}
		return count()
	})
	if err == nil {
		err = count()
	}
	switch table.Rows, j.rows = counts.Rows, j.rows+counts.Rows; {
	case err != nil:
		return nil, nil, err
	case table.BadRows > table.Rows:
		return nil, nil, fault.New(fault.Blocked, "bad_rows", "most rows of %s cannot be read; the first is %s", input.GetName(), firstFlaw)
	case table.BadRows > 0:
		table.Notes = append(table.Notes, fmt.Sprintf("Rows that could not be read are left out: %d. The first is %s.", table.BadRows, firstFlaw))
	}
	return counts, sources, counts.Seal()
}

func sourceOf(r *stream.Reader, column int) describe.Source {
	source := describe.Source{Declared: r.Schema[column].Type, Delimiter: r.Header.GetDelimiter()}
	if mark := r.Header.GetDecimal(); mark != "" {
		source.Decimal = mark[0]
	}
	return source
}

// sound gives a chunk's rows that have no flaw.
func sound(chunk *stream.Chunk) *batch.Batch {
	flaws := chunk.Rows.GetFlaws()
	if len(flaws) == 0 {
		return chunk.Batch
	}
	bad := make([]bool, chunk.Len())
	for _, flaw := range flaws {
		bad[flaw.GetRow()] = true
	}
	rows := batch.New(chunk.Schema())
	for row := range bad {
		if !bad[row] {
			rows.AppendFrom(chunk.Batch, row)
		}
	}
	return rows
}
