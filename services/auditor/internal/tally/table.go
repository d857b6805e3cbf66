package tally

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/spool"
)

const (
	leastBlock, largestBlock = 256, 8 << 10
	// cellBytes is what a coded cell takes, with its place in the groups that a search builds.
	cellBytes = 8
)

// Table counts the values of some columns. Add its rows, Seal it, read its columns, and Close it.
type Table struct {
	Columns []*Column
	Rows    int64
	// Stride says which rows are coded: every one, or every Stride-th if they are too many for the budget.
	Stride int64

	coded      bool
	budget     int64
	blockBytes int
	writing    sync.Mutex
	spool      *spool.Spool
}

// New makes a table. If it is coded, each column can also give a code for each row's value.
func New(names []string, room spool.Config, coded bool) *Table {
	t := &Table{coded: coded, budget: room.Budget(), spool: room.New(256 << 10), Stride: 1}
	t.blockBytes = min(max(int(t.budget/8)/(Partitions*max(len(names), 1)), leastBlock), largestBlock)
	for _, name := range names {
		t.Columns = append(t.Columns, &Column{Name: name, table: t, Head: NewDictionary()})
	}
	return t
}

// Add counts some batches of the table's columns. Many at once are faster, since a column's dictionary must be
// brought into the processor's cache for each call.
func (t *Table) Add(ctx context.Context, batches ...*batch.Batch) error {
	err := Parallel(ctx, len(t.Columns), func(i int) error {
		first := t.Rows
		for _, b := range batches {
			if err := t.Columns[i].add(b.Columns[i], first); err != nil {
				return err
			}
			first += int64(b.Len())
		}
		return nil
	})
	for _, b := range batches {
		t.Rows += int64(b.Len())
	}
	return err
}

// Seal ends the adding.
func (t *Table) Seal() error {
	// Half of the budget is for the codes, and a search needs the room of a few more columns.
	room := max(t.budget/2/cellBytes/int64(len(t.Columns)+3), 1)
	t.Stride = max((t.Rows+room-1)/room, 1)
	for _, c := range t.Columns {
		if err := c.seal(); err != nil {
			return err
		}
	}
	return nil
}

// CodedRows is the number of rows that have codes.
func (t *Table) CodedRows() int { return int((t.Rows + t.Stride - 1) / t.Stride) }

// Close frees the table's spool.
func (t *Table) Close() { t.spool.Close() }

// block is a record in the table's spool.
type block struct {
	end  int64
	size int
}

// run is a sequence of bytes that is spooled a block at a time.
type run struct {
	pending []byte
	blocks  []block
}

func (t *Table) flush(r *run) error {
	if len(r.pending) == 0 {
		return nil
	}
	t.writing.Lock()
	defer t.writing.Unlock()
	err := t.spool.Append(r.pending)
	r.blocks, r.pending = append(r.blocks, block{t.spool.Size(), len(r.pending)}), r.pending[:0]
	if cap(r.pending) > 2*t.blockBytes {
		r.pending = nil
	}
	return err
}

func (t *Table) replay(r *run, scratch *[]byte, do func([]byte)) error {
	data := *scratch
	defer func() { *scratch = data }()
	for _, b := range r.blocks {
		if cap(data) < b.size {
			data = make([]byte, b.size+b.size/8)
		}
		if err := t.spool.ReadEnding(data[:b.size], b.end); err != nil {
			return err
		}
		do(data[:b.size])
	}
	return nil
}

// Parallel calls do for each number below n, on every core, until one fails or ctx ends.
func Parallel(ctx context.Context, n int, do func(int) error) error {
	var next atomic.Int64
	g, ctx := errgroup.WithContext(ctx)
	for range min(n, runtime.GOMAXPROCS(0)) {
		g.Go(func() error {
			for i := int(next.Add(1) - 1); i < n && ctx.Err() == nil; i = int(next.Add(1) - 1) {
				if err := do(i); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	return g.Wait()
}
