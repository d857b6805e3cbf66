package history

import (
	"context"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/canon"
	"github.com/sluice-etl/sluice/internal/names"
	"github.com/sluice-etl/sluice/internal/pgcopy"
	"github.com/sluice-etl/sluice/services/loader/internal/table"
	"github.com/sluice-etl/sluice/services/loader/internal/timeline"
	"github.com/sluice-etl/sluice/services/loader/internal/warehouse"
)

// A job is passed on when it reaches either size, so that writing overlaps with comparing.
const (
	jobRows  = 4096
	jobBytes = 3 << 20
)

// edits is one job's changes. All of a key's are in the same job.
type edits struct {
	open, closed partitionEdits
	samples      []sample
}

// partitionEdits takes stored rows out of a partition, puts some back with new bounds, and adds an input's rows.
type partitionEdits struct {
	removed  []timeline.Ref
	restored []timeline.Version
	rows     []byte
	added    []addedRow
}

// addedRow says where one of a job's rows ends, its key's rank, and which stored version it displaces, if any.
type addedRow struct {
	end       int
	rank      uint64
	displaced timeline.Ref
}

func (e *edits) of(closed bool) *partitionEdits {
	if closed {
		return &e.closed
	}
	return &e.open
}

func (e *edits) remove(ref timeline.Ref) {
	p := e.of(ref&refClosed != 0)
	p.removed = append(p.removed, ref)
}

func (e *edits) restore(v timeline.Version) {
	p := e.of(v.Ref&refClosed != 0)
	p.restored = append(p.restored, v)
}

func (e *edits) insert(r *row, fields int, v timeline.Version, displaced timeline.Ref) {
	p := e.of(v.Closed != timeline.End)
	if len(p.added) == 64 { // It is no small load.
		p.rows = append(batch.Buffer(jobBytes)[:0], p.rows...)
	}
	p.rows = appendVersion(r.appendFields(pgcopy.StartRow(p.rows, fields+versionFields)), v)
	p.added = append(p.added, addedRow{len(p.rows), canon.Rank(r.key), displaced})
}

func (e *edits) full() bool {
	return len(e.open.removed)+len(e.closed.removed) >= jobRows || len(e.open.rows)+len(e.closed.rows) >= jobBytes
}

// versionColumns are the columns that appendVersion fills.
const (
	versionColumns = table.EffDate + ", " + table.EffSeq + ", " + table.ExpDate + ", " + table.ExpSeq + ", " + table.Hash
	versionFields  = 5
)

func appendVersion(dst []byte, v timeline.Version) []byte {
	for _, p := range [...]timeline.Position{v.Opened, v.Closed} {
		dst = pgcopy.AppendInt32(pgcopy.AppendDate(dst, int64(p.Date())), p.Seq())
	}
	return pgcopy.AppendBytes(dst, v.Hash[:])
}

// growth is how many rows the job adds to the table.
func (e *edits) growth() (rows int64) {
	for _, p := range []*partitionEdits{&e.open, &e.closed} {
		rows += int64(len(p.added) + len(p.restored) - len(p.removed))
	}
	return rows
}

// write frees each key's place among the open versions before anything takes it.
func (e *edits) write(ctx context.Context, r *Revision) error {
	if err := r.describe(ctx, e.samples); err != nil || r.DryRun {
		return err
	}
	for _, p := range []*partitionEdits{&e.open, &e.closed} {
		if err := r.replace(ctx, p); err != nil {
			return err
		}
	}
	if err := r.copy(ctx, r.Table.Open(), e.open.rows); err != nil {
		return err
	}
	return r.copy(ctx, r.Table.Closed(), e.closed.rows)
}

func (r *Revision) copy(ctx context.Context, partition string, rows []byte) error {
	if len(rows) == 0 {
		return nil
	}
	w := r.copyInto(ctx, r.Tx, partition, r.Stored == nil)
	_ = w.Write(rows) // Close gives the same error.
	return w.Close()
}

func (r *Revision) copyInto(ctx context.Context, tx *warehouse.Tx, target string, freeze bool) *pgcopy.Writer {
	return pgcopy.Copy(ctx, tx.Conn().PgConn(), target+" ("+r.written()+")", freeze)
}

// written lists the columns of an added row.
func (r *Revision) written() string {
	return names.QuoteList(r.Input.Schema.Names()) + ", " + versionColumns
}
