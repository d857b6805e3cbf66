// Package history keeps a table of versions equal to its inputs applied in date order, whichever of them changes.
// It compares keys and hashes here, so that only changed rows reach PostgreSQL.
package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/spool"
	runv1 "github.com/sluice-etl/sluice/proto/sluice/run/v1"
	"github.com/sluice-etl/sluice/services/loader/internal/input"
	"github.com/sluice-etl/sluice/services/loader/internal/journal"
	"github.com/sluice-etl/sluice/services/loader/internal/table"
	"github.com/sluice-etl/sluice/services/loader/internal/timeline"
	"github.com/sluice-etl/sluice/services/loader/internal/warehouse"
)

// Revision replaces the inputs in a span of a history's journal with one input, or with none.
type Revision struct {
	Tx    *warehouse.Tx
	Table *table.Table
	Room  spool.Config
	Span  timeline.Span
	// Alone says that the journal has no input in the span or after it.
	Alone bool
	// Input is nil for an undo.
	Input *input.Input
	// Snapshot says that a key which the input leaves out is gone.
	Snapshot bool
	// Stored is the table's columns as PostgreSQL has them; nil if the table is new.
	Stored batch.Schema
	// DryRun writes nothing.
	DryRun bool
	// Sample asks for examples of the changes.
	Sample bool

	// Changes counts what the input did to the keys as they stood before it, or what the undo did to the date.
	Changes *runv1.Changes
	// Marks has the keys that the journal must keep for the input, and MarkCount counts them.
	Marks     *spool.Spool
	MarkCount int64

	later timeline.Later
	// before is how many keys had a version just before the span, or -1 if not all were read.
	before int64
	// shared counts the rounds that a second session helped with, up to sharedRounds, when no more is asked of one.
	shared int
}

// Run changes the table: it hashes, compares and writes at the same time. The caller must Close the revision.
func (r *Revision) Run(ctx context.Context) error {
	r.Changes, r.Marks, r.before = &runv1.Changes{}, r.Room.New(spoolMemory), -1
	r.later = timeline.Later{Horizon: timeline.End}
	chunks, jobs, tasks := newChunkQueue(), make(chan *edits, 1), make(chan task)
	group, alive := errgroup.WithContext(ctx)
	if r.Input == nil {
		chunks.end()
	} else {
		stop := context.AfterFunc(alive, r.Input.Interrupt)
		defer stop()
		group.Go(func() error {
			err := r.hashRows(alive, chunks)
			if err == nil {
				chunks.end()
			}
			return err
		})
	}
	// The connection is compare's until it sends its first job, and then the writer's.
	group.Go(func() error {
		defer close(jobs)
		return r.compare(alive, chunks, jobs)
	})
	group.Go(func() error {
		defer close(tasks)
		return r.relay(alive, jobs, tasks)
	})
	var written error
	group.Go(func() error {
		// A fault in writing may come of a repeated key, for which the verdict has the better words.
		for t := range tasks {
			if written == nil && alive.Err() == nil {
				written = t.write(ctx, r)
			}
			if written != nil && !violatesKey(written) {
				return written
			}
		}
		return nil
	})
	err := group.Wait()
	return cmp.Or(err, written, context.Cause(ctx))
}

func violatesKey(err error) bool {
	pg, ok := errors.AsType[*pgconn.PgError](err)
	return ok && pg.Code == "23505"
}

// Close frees the marks.
func (r *Revision) Close() { r.Marks.Close() }

// KeysBefore is how many keys had a version just before the span.
func (r *Revision) KeysBefore(ctx context.Context) (int64, error) {
	if r.before >= 0 {
		return r.before, nil
	}
	err := r.Tx.QueryRow(ctx, fmt.Sprintf(`select count(*) from %s where (dat_eff_date, _eff_seq) < %s and %s`,
		r.Table.Quoted(), journal.Row(r.Span.First), closedSince(r.Span.First)), pgx.QueryExecModeExec).Scan(&r.before)
	return r.before, err
}
