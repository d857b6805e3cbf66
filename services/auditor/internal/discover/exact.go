package discover

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/sluice-etl/sluice/internal/spare"
	"github.com/sluice-etl/sluice/services/auditor/internal/tally"
)

// limits bound one level of the search, which is the sets of one size.
type limits struct{ sets, steps, findings int64 }

var (
	// quick are the limits of the default depth.
	quick = limits{sets: 50_000, steps: 50_000_000, findings: 5_000}
	// patient are those of a depth that was asked for, and of single columns.
	patient = limits{sets: 1_000_000, steps: 1 << 62, findings: 100_000}

	errLimit = errors.New("the search reached a limit")
)

const (
	defaultDepth = 3
	// deepCells is the most sets times rows for which the default goes beyond pairs.
	deepCells = 100_000_000
)

// candidate is a set of columns, none of which follows from the others, and no part of which is a key.
type candidate struct {
	set []int
	// open are the columns outside the set that it does not determine; determined are those that it does and no
	// part of it does.
	open, determined columnSet
	key              bool
}

// columnSet is a bit for each column.
type columnSet []uint64

func (s columnSet) has(column int) bool { return s[column/64]>>(column%64)&1 != 0 }
func (s columnSet) flip(column int)     { s[column/64] ^= 1 << (column % 64) }

func (s columnSet) list() []int {
	var columns []int
	for column := range 64 * len(s) {
		if s.has(column) {
			columns = append(columns, column)
		}
	}
	return columns
}

func idOf(set []int, without int) string {
	id := make([]byte, 0, 32)
	for _, column := range set {
		if column != without {
			id = binary.LittleEndian.AppendUint16(id, uint16(column))
		}
	}
	return string(id)
}

// search walks the sets of columns from small to large.
type search struct {
	*Table
	workers spare.Stack[*Worker]
	// levels has the candidates of each size, from the empty set up, in order.
	levels   [][]*candidate
	findings int64
}

func newSearch(t *Table) *search {
	s := &search{Table: t, workers: spare.Stack[*Worker]{New: func() *Worker { return &Worker{} }}}
	words := (len(t.Columns) + 63) / 64
	root := &candidate{open: make(columnSet, words), determined: make(columnSet, words)}
	for i, codes := range t.codes {
		if slices.ContainsFunc(codes, func(code uint32) bool { return code != codes[0] }) {
			root.open.flip(i)
		} else {
			root.determined.flip(i)
		}
	}
	s.levels = [][]*candidate{{root}}
	return s
}

// each calls do for some numbers side by side, each with a worker.
func (s *search) each(ctx context.Context, n int, do func(*Worker, int) error) error {
	return tally.Parallel(ctx, n, func(i int) error {
		w := s.workers.Get()
		defer s.workers.Put(w)
		return do(w, i)
	})
}

// deepen adds a level, and reports whether there was one. On errLimit the search is as it was.
func (s *search) deepen(ctx context.Context, limit limits) (bool, error) {
	level, err := s.extend(ctx, limit.sets)
	if err != nil || len(level) == 0 {
		return false, err
	}
	var steps, findings atomic.Int64
	findings.Store(s.findings)
	err = s.each(ctx, len(level), func(w *Worker, i int) error {
		took, found := s.test(w, level[i])
		if steps.Add(int64(took)) > limit.steps || findings.Add(int64(found)) > limit.findings && len(s.levels) > 1 {
			return errLimit
		}
		return nil
	})
	if err == nil {
		s.levels, s.findings = append(s.levels, level), findings.Load()
	}
	return err == nil, err
}

// extend lists the candidates that are one column larger than the last level's.
func (s *search) extend(ctx context.Context, most int64) ([]*candidate, error) {
	last := s.levels[len(s.levels)-1]
	known := make(map[string]*candidate, len(last))
	for _, c := range last {
		if !c.key {
			known[idOf(c.set, -1)] = c
		}
	}
	var level []*candidate
	for _, parent := range last {
	columns:
		for _, column := range parent.open.list() {
			if parent.key || len(parent.set) > 0 && column < parent.set[len(parent.set)-1] {
				continue
			}
			c := &candidate{set: append(slices.Clip(parent.set), column), open: slices.Clone(parent.open)}
			for _, member := range c.set {
				part := known[idOf(c.set, member)]
				if part == nil || !part.open.has(member) {
					continue columns
				}
				for i := range c.open {
					c.open[i] &= part.open[i]
				}
			}
			if c.open.has(column) { // Only a single column has no part to rule it out.
				c.open.flip(column)
			}
			level = append(level, c)
		}
		if int64(len(level)) > most {
			return nil, errLimit
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return level, nil
}

// test settles a candidate. Most sets determine nothing, which the first few repeated rows show.
func (s *search) test(w *Worker, c *candidate) (steps, found int) {
	holding := c.open.list()
	groups, others := s.pivot(c.set)
	c.key = true
	compared := 0
	steps = w.repeats(groups, others, func(row, first uint32) bool {
		c.key, compared = false, compared+len(holding)
		holding = slices.DeleteFunc(holding, func(column int) bool { return s.codes[column][row] != s.codes[column][first] })
		return len(holding) > 0
	})
	c.determined = make(columnSet, len(c.open))
	for _, column := range holding {
		c.open.flip(column)
		c.determined.flip(column)
	}
	return steps + compared/4, len(holding)
}
