package history

import (
	"cmp"
	"context"
	"slices"

	"github.com/sluice-etl/sluice/internal/spool"
	datav1 "github.com/sluice-etl/sluice/proto/sluice/data/v1"
	"github.com/sluice-etl/sluice/services/loader/internal/input"
	"github.com/sluice-etl/sluice/services/loader/internal/timeline"
)

// spoolMemory is how much of a list of keys stays in memory.
const spoolMemory = 1 << 20

// comparer turns what an input says of each key into edits.
type comparer struct {
	*Revision
	ctx  context.Context
	jobs chan<- *edits
	job  *edits
	// untracked says that rows with one hash can differ, so a version that the input opens takes the input's row.
	untracked bool

	index *index
	// held has a snapshot's held keys, and fresh the keys that it gave a row and that are not in the index.
	held, fresh *spool.Spool

	versions, rewritten []timeline.Version
	marks               []timeline.Position
	record              []byte
}

// compare reads the stored side, and sends the edits that the input calls for to jobs. Keys whose shards stay in memory
// are compared as they arrive, and the others afterwards, a shard at a time.
func (r *Revision) compare(ctx context.Context, chunks *chunkQueue, jobs chan<- *edits) error {
	x := &index{room: r.Room}
	defer x.close()
	if err := r.read(ctx, chunks, x); err != nil {
		return err
	}
	c := &comparer{Revision: r, ctx: ctx, jobs: jobs, job: &edits{}, index: x, untracked: len(r.Table.Tracked()) < len(r.Table.Columns)}
	if err := c.run(func() error { return chunks.each(ctx, c.takeChunk) }); err != nil {
		return err
	}
	for i := range x.evicted {
		s := &x.shards[i]
		if err := x.recall(s); err != nil {
			return err
		}
		err := c.run(func() error {
			defer s.incoming.Close()
			return s.incoming.Each(func(record []byte) error {
				row := readRecord(record)
				return c.take(&row, shorten(row.key).hash())
			})
		})
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
	}
	return c.flush()
}

// run compares the shards in memory with the rows that feed passes to take.
func (c *comparer) run(feed func() error) error {
	if err := c.index.build(); err != nil {
		return err
	}
	c.held, c.fresh = c.Room.New(spoolMemory), c.Room.New(spoolMemory)
	defer c.held.Close()
	defer c.fresh.Close()
	if err := feed(); err != nil {
		return err
	}
	if err := c.hold(); err != nil {
		return err
	}
	unmentioned := timeline.Statement{Verb: timeline.Silent}
	if c.Snapshot {
		unmentioned.Verb = timeline.Gone
	} else if c.Alone {
		return nil
	}
	for i := range c.index.shards {
		s := &c.index.shards[i]
		err := s.each(func(_ address, e entry) error {
			if e.has(flagSeen | flagChained) {
				return nil
			}
			return c.revise(s, e, &row{key: e.key().canonical()}, unmentioned)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *comparer) takeChunk(h *hashed) (err error) {
	for i, hash := range h.keyHashes {
		if i%stride == 0 {
			c.index.warm(h.keyHashes[i:min(i+stride, h.Len())])
		}
		r := h.row(i)
		if later := c.index.shardOf(hash).incoming; later == nil {
			err = c.take(&r, hash)
		} else {
			c.record = r.appendRecord(c.record[:0])
			err = later.Append(c.record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *comparer) take(r *row, keyHash uint64) error {
	switch {
	case r.fate == datav1.Fate_FATE_HOLD && c.Snapshot:
		return c.held.Append(r.key)
	case r.fate == datav1.Fate_FATE_HOLD, r.fate == datav1.Fate_FATE_DROP:
		return nil
	}
	s := c.index.shardOf(keyHash)
	e := s.find(r.key, keyHash)
	var err error
	switch {
	case !c.Snapshot:
		err = c.mark(r.key)
	case e == nil:
		err = c.fresh.Append(r.key)
	}
	switch {
	case err != nil:
		return err
	case e == nil:
	case e.has(flagSeen):
		return nil // The key is repeated, so the verdict will block the input.
	default:
		e.set(flagSeen)
	}
	switch {
	case r.fate != input.Load:
		return c.revise(s, e, r, timeline.Statement{Verb: timeline.Gone})
	case e != nil && !e.has(flagTimed) && timeline.Hash(e[hashAt:]) == r.hash:
		c.Changes.Unchanged++
		return nil
	}
	return c.revise(s, e, r, timeline.Statement{Verb: timeline.Present, Hash: r.hash})
}

func (c *comparer) mark(key []byte) error {
	c.MarkCount++
	return c.Marks.Append(key)
}

// hold keeps and marks each held key that no other row spoke for. Those with no version are marked too,
// since an earlier date may yet give them one.
func (c *comparer) hold() error {
	if c.held.Size() == 0 {
		return nil
	}
	const mapOverhead = 16
	passes := uint64(1 + c.held.Size()*mapOverhead/c.Room.Budget())
	for pass := range passes {
		unknown := keySet{}
		err := c.held.Each(func(key []byte) error {
			hash := shorten(key).hash()
			if hash%passes != pass {
				return nil
			}
			s := c.index.shardOf(hash)
			e := s.find(key, hash)
			if e == nil {
				unknown[string(key)] = struct{}{}
			}
			if e == nil || e.has(flagSeen) {
				return nil
			}
			e.set(flagSeen)
			if err := c.mark(key); err != nil {
				return err
			}
			return c.revise(s, e, &row{key: key}, timeline.Statement{Verb: timeline.Silent})
		})
		if err == nil && len(unknown) > 0 {
			err = c.fresh.Each(func(key []byte) error { delete(unknown, string(key)); return nil })
		}
		for key := range unknown {
			if err == nil {
				err = c.mark([]byte(key))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// revise applies a statement to the key whose first entry is e, which may be nil.
func (c *comparer) revise(in *shard, e entry, r *row, s timeline.Statement) error {
	c.versions, c.marks = in.gather(e, c.versions[:0], c.marks[:0])
	c.count(r, s)
	c.rewritten = timeline.Rewrite(c.rewritten[:0], c.versions, c.Span, c.later.Next(c.marks), s)
	var displaced timeline.Ref
	for _, old := range c.versions {
		// The row stays if its version does, or if the input's row would be the same.
		same := slices.IndexFunc(c.rewritten, func(v timeline.Version) bool {
			if v.Ref == timeline.Incoming && !c.untracked {
				v.Ref = old.Ref
			}
			return v == old
		})
		if same >= 0 {
			c.rewritten = slices.Delete(c.rewritten, same, same+1)
		} else {
			c.job.remove(old.Ref)
			displaced = old.Ref
		}
	}
	for _, v := range c.rewritten {
		if v.Ref == timeline.Incoming {
			c.job.insert(r, len(c.Input.Schema), v, displaced)
		} else {
			c.job.restore(v)
		}
	}
	if c.job.full() {
		return c.flush()
	}
	return nil
}

func (c *comparer) flush() error {
	if !c.DryRun {
		c.Table.Versions += c.job.growth()
	}
	select {
	case c.jobs <- c.job:
		c.job = &edits{}
		return nil
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	}
}

// count notes what a statement does to the key's state before the span or, for an undo, to its state after it.
func (c *comparer) count(r *row, s timeline.Statement) {
	from, after := timeline.Around(c.versions, c.Span)
	to := from
	switch {
	case c.Input == nil:
		from = after
	case s.Verb == timeline.Gone:
		to = nil
	case s.Verb == timeline.Present:
		to = &timeline.Version{Hash: s.Hash}
	}
	var (
		counter *int64
		effect  string
	)
	switch {
	case from == nil && to != nil:
		counter, effect = &c.Changes.Inserted, "open"
	case from != nil && to == nil:
		counter, effect = &c.Changes.Deleted, "close"
	case from != nil && from.Hash != to.Hash:
		counter, effect = &c.Changes.Updated, "change"
	case s.Verb == timeline.Present:
		c.Changes.Unchanged++
		return
	default:
		return
	}
	if *counter++; c.Sample && *counter <= samplesEach {
		c.job.samples = append(c.job.samples, newSample(effect, r, from, to))
	}
}
