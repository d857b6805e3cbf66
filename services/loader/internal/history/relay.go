package history

import (
	"context"
	"slices"

	"github.com/sluice-etl/sluice/services/loader/internal/timeline"
)

// task is something for the writer to do.
type task interface {
	write(ctx context.Context, r *Revision) error
}

// relay hands jobs to the writer. Plain ones go through a backlog, so that the input never waits for them.
func (r *Revision) relay(ctx context.Context, jobs <-chan *edits, tasks chan<- task) error {
	b := newBacklog(r.Room)
	defer b.close()
	var waiting []task
	for {
		if len(waiting) == 0 && !b.empty() {
			round, err := b.take()
			if err != nil {
				return err
			}
			waiting = append(waiting, round)
		}
		from, to, next := jobs, tasks, task(nil)
		switch {
		case len(waiting) == 0 && jobs == nil:
			return nil
		case len(waiting) == 0:
			to = nil
		case len(waiting) > 1:
			from = nil
			fallthrough
		default:
			next = waiting[0]
		}
		select {
		case job, more := <-from:
			if !more {
				jobs = nil
			} else if !r.plain(job) {
				waiting = append(waiting, job)
			} else if err := b.add(&job.open); err != nil {
				return err
			}
		case to <- next:
			waiting = slices.Delete(waiting, 0, 1)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// plain reports whether a job only closes open versions at the input, and opens others beside them.
// A new table has no index yet, and takes its rows as they come.
func (r *Revision) plain(job *edits) bool {
	return r.Stored != nil && !r.DryRun && len(job.samples)+len(job.closed.removed)+len(job.closed.rows) == 0 &&
		len(job.open.restored) == len(job.open.removed) &&
		!slices.ContainsFunc(job.open.restored, func(v timeline.Version) bool { return v.Opened != timeline.Past || v.Closed != r.Span.Last })
}
