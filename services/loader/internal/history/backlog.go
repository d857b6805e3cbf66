package history

import (
	"cmp"
	"slices"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/spool"
	"github.com/sluice-etl/sluice/services/loader/internal/timeline"
)

const (
	// A region is so many pages of the open partition, which is about what the processor's cache holds.
	regionPages = 4096
	regions     = 128
	// pieceBytes is how much of a region's records stays in memory.
	pieceBytes = 128 << 10
	// roundBytes of records are a whole region's, unless the budget is small.
	roundBytes = 40 << 20

	// A record is a word, a length of four bytes, and a row in COPY's format. The word is the rank of the row's key or,
	// if there is no row, the Ref of a version to close.
	recordHead = 12
)

// backlog keeps plain edits until the writer is free, by the region that holds their key's old version. In the input's
// order each would cost PostgreSQL several misses of the processor's cache, or of its own, which it is spared in the
// table's order and then the index's. So the further the writer falls behind, the faster it goes.
type backlog struct {
	room    spool.Config
	regions [regions]region
	spilled *spool.Spool
	size    int
	// next is the region whose turn it is.
	next int
}

// region has records, oldest first: those on disk, and then those in memory.
type region struct {
	spilled []extent
	pending []byte
}

type extent struct {
	end  int64
	size int
}

func newBacklog(room spool.Config) *backlog {
	return &backlog{room: room, spilled: room.New(spoolMemory)}
}

func (b *backlog) empty() bool { return b.size == 0 }

func (b *backlog) close() { b.spilled.Close() }

// add puts the closings first, since an old version must leave the unique index before its key's new one enters.
func (b *backlog) add(p *partitionEdits) error {
	defer batch.Recycle(p.rows)
	for _, ref := range p.removed {
		if err := b.put(ref, uint64(ref), nil); err != nil {
			return err
		}
	}
	start := 0
	for _, row := range p.added {
		if err := b.put(row.displaced, row.rank, p.rows[start:row.end]); err != nil {
			return err
		}
		start = row.end
	}
	return nil
}

func (b *backlog) put(old timeline.Ref, word uint64, row []byte) error {
	r := &b.regions[pageOf(old)/regionPages%regions]
	if size := len(r.pending); size > 0 && size+recordHead+len(row) > pieceBytes {
		if _, err := b.spilled.Write(r.pending); err != nil {
			return err
		}
		r.spilled, r.pending = append(r.spilled, extent{b.spilled.Size(), size}), r.pending[:0]
	}
	if r.pending == nil {
		r.pending = batch.Buffer(pieceBytes)[:0]
	}
	r.pending = append(le.AppendUint32(le.AppendUint64(r.pending, word), uint32(len(row))), row...)
	b.size += recordHead + len(row)
	return nil
}

// take gives the next regions' edits.
func (b *backlog) take() (*round, error) {
	taken, limit := &round{}, int(min(roundBytes, b.room.Budget()/16))
	for left := b.size; !b.empty() && left-b.size <= limit; {
		r := &b.regions[b.next]
		piece := r.pending
		if len(r.spilled) > 0 {
			piece = batch.Buffer(r.spilled[0].size)
			if err := b.spilled.ReadEnding(piece, r.spilled[0].end); err != nil {
				return nil, err
			}
			r.spilled = r.spilled[1:]
		} else {
			*r, b.next = region{}, (b.next+1)%regions
		}
		taken.add(piece)
		b.size -= len(piece)
	}
	if b.empty() {
		b.close()
		b.spilled = b.room.New(spoolMemory)
	}
	slices.Sort(taken.closing)
	slices.SortFunc(taken.opening, func(a, b rankedRow) int { return cmp.Compare(a.rank, b.rank) })
	return taken, nil
}
