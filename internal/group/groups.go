package group

import (
	"cmp"
	"context"
	"errors"

	"github.com/sluice-etl/sluice/internal/ordered"
	"github.com/sluice-etl/sluice/internal/spare"
	"github.com/sluice-etl/sluice/internal/spool"
)

const (
	fanOutBits = 7
	fanOut     = 1 << fanOutBits
	// maxIndex is the most that one part's keys take, and is less under a small budget.
	maxIndex = 16 << 20
	// maxDepth is how often the top half of a hash can split a part.
	maxDepth = 32 / fanOutBits
)

// Groups collects rows by key. Rows are spread over parts by hash, so that each part's keys fit in memory, and mostly
// in the processor's cache. It is not safe for concurrent use.
type Groups struct {
	room  spool.Config
	depth int
	shelf shelf
	parts [fanOut]log
}

// New makes an empty collection. The caller must Close it.
func New(room spool.Config) *Groups {
	return &Groups{room: room, shelf: shelf{Spool: room.New(keptBytes)}}
}

// Add notes a row, with anything that will be needed of it later.
func (g *Groups) Add(key []byte, row int64, payload []byte) error {
	part := hash(key) >> (64 - fanOutBits*(g.depth+1)) % fanOut
	return g.parts[part].add(&g.shelf, row, key, payload)
}

// Part is some whole groups, numbered from 0.
type Part struct {
	// Sizes has the number of rows in each group.
	Sizes []int64
	index Index
	log   *log
	shelf shelf
	// repeats says that a group has several rows, and tooMany that the keys did not all fit.
	repeats, tooMany bool
}

// Each replays the rows of the groups that have more than one. payload is valid only until do returns.
func (p *Part) Each(do func(group int, row int64, payload []byte) error) error {
	return p.log.each(&p.shelf, func(row int64, key, payload []byte) error {
		if id := p.index.Find(key); p.Sizes[id] > 1 {
			return do(id, row, payload)
		}
		return nil
	})
}

// Resolve calls do, which may be nil, for each part in which a key repeats, and counts the distinct keys.
// It counts several parts at once, and calls do for one at a time, in order. It empties the collection.
func (g *Groups) Resolve(ctx context.Context, do func(*Part) error) (distinct int64, err error) {
	defer g.Close()
	spares := spare.Stack[*Part]{New: func() *Part { return &Part{shelf: shelf{Spool: g.shelf.Spool}} }}
	err = ordered.Line[*Part]{
		Produce: func(yield func(*Part) error) (err error) {
			for i := 0; i < fanOut && err == nil; i++ {
				if l := &g.parts[i]; l.size() > 0 {
					p := spares.Get()
					p.log = l
					err = cmp.Or(ctx.Err(), yield(p))
				}
			}
			return err
		},
		// An index takes about twice as much as its entries.
		Size: func(p *Part) int { return min(2*p.log.size(), maxIndex) },
		Work: g.count,
		Consume: func(p *Part) (err error) {
			defer spares.Put(p)
			n := int64(len(p.Sizes))
			if p.tooMany {
				n, err = g.split(ctx, p.log, do)
			} else if p.repeats && do != nil {
				err = do(p)
			}
			distinct += n
			return err
		},
	}.Run()
	return distinct, err
}

var errTooMany = errors.New("a part has too many keys")

func (g *Groups) count(p *Part) error {
	p.index.Reset()
	p.Sizes, p.repeats = p.Sizes[:0], false
	limit := int(min(g.room.Budget()/16, maxIndex))
	err := p.log.each(&p.shelf, func(_ int64, key, _ []byte) error {
		id, added := p.index.Add(key)
		if !added {
			p.Sizes[id]++
			p.repeats = true
			return nil
		}
		if p.Sizes = append(p.Sizes, 1); p.index.Size() > limit && id > 0 && g.depth+1 < maxDepth {
			return errTooMany
		}
		return nil
	})
	if p.tooMany = errors.Is(err, errTooMany); p.tooMany {
		p.index, p.Sizes = Index{}, nil
		return nil
	}
	return err
}

func (g *Groups) split(ctx context.Context, part *log, do func(*Part) error) (int64, error) {
	finer := New(g.room)
	finer.depth = g.depth + 1
	defer finer.Close()
	if err := part.each(&g.shelf, func(row int64, key, payload []byte) error { return finer.Add(key, row, payload) }); err != nil {
		return 0, err
	}
	return finer.Resolve(ctx, do)
}

// Close frees the collection.
func (g *Groups) Close() {
	g.shelf.Close()
	clear(g.parts[:])
}
