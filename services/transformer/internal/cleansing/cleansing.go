// Package cleansing repairs the values that fail rules, rule by rule in the order written.
package cleansing

import (
	"cmp"
	"context"
	"slices"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/group"
	"github.com/sluice-etl/sluice/internal/ordered"
	"github.com/sluice-etl/sluice/internal/rules"
	"github.com/sluice-etl/sluice/internal/spool"
	datav1 "github.com/sluice-etl/sluice/proto/sluice/data/v1"
	projectv1 "github.com/sluice-etl/sluice/proto/sluice/project/v1"
)

// keptBytes is how much of an input waits for the next round in memory; the rest waits on disk.
const keptBytes = 4 << 20

// Cleanser repairs one input. A rule across rows can repair only once it has seen them all, so the rows go round
// once more for each run of such rules that do not depend on each other's repairs.
type Cleanser struct {
	schema batch.Schema
	room   spool.Config
	send   func(*datav1.Rows) error
	rounds [][]step
	// removers are the tests whose failing rows have no say in a survey.
	removers []*rules.Test
	round    int
	// next takes the rows for the next round.
	next *spool.Spool
}

type step struct {
	*rules.Test
	// survey is filled in the round before the step's own; it is nil for a test of single rows.
	survey *rules.Survey
}

// New makes a cleanser that sends the finished rows on. The caller must Close it.
func New(all []*projectv1.Rule, env rules.Env, room spool.Config, send func(*datav1.Rows) error) (*Cleanser, error) {
	c := &Cleanser{schema: env.Columns, room: room, send: send, rounds: make([][]step, 1), next: room.New(keptBytes)}
	surveys := slices.ContainsFunc(all, func(r *projectv1.Rule) bool {
		return len(r.GetCleanse()) > 0 && (r.GetUnique() || r.GetDeterminedBy() != nil)
	})
	for _, rule := range all {
		removes := surveys && rule.GetOnFail() == projectv1.Action_ACTION_REMOVE
		if len(rule.GetCleanse()) == 0 && !removes {
			continue
		}
		tests, err := rules.Compile(rule, env)
		if err != nil {
			return nil, err
		}
		for _, t := range tests {
			if len(rule.GetCleanse()) > 0 {
				c.plan(t)
			}
			if removes && !t.AcrossRows() {
				c.removers = append(c.removers, t)
			}
		}
	}
	return c, nil
}

func (c *Cleanser) plan(t *rules.Test) {
	s, last := step{Test: t}, len(c.rounds)-1
	if t.AcrossRows() {
		s.survey = t.Survey(c.room)
		if last == 0 || slices.ContainsFunc(c.rounds[last], func(s step) bool { return slices.Contains(t.Reads, s.Subject[0]) }) {
			c.rounds, last = append(c.rounds, nil), last+1
		}
	}
	c.rounds[last] = append(c.rounds[last], s)
}

// Begin does the first round's repairs on a batch, and adds them to its rows' corrections. first is the number of its
// first row in the input. It is safe for concurrent use.
func (c *Cleanser) Begin(b *batch.Batch, rows *datav1.Rows, first int64) error {
	if len(c.rounds) == 1 && len(c.rounds[0]) == 0 {
		return nil
	}
	return c.repair(b, rows, first, make([][]group.Mark, len(c.rounds[0])))
}

func (c *Cleanser) repair(b *batch.Batch, rows *datav1.Rows, first int64, marks [][]group.Mark) error {
	skip := make([]bool, b.Len())
	for _, flaw := range rows.GetFlaws() {
		skip[flaw.GetRow()] = true
	}
	for i, s := range c.rounds[c.round] {
		rows.Corrections = append(rows.Corrections, s.Repair(b, s.Judge(b, skip, marks[i]))...)
	}
	slices.SortStableFunc(rows.Corrections, func(a, b *datav1.Correction) int { return cmp.Compare(a.GetRow(), b.GetRow()) })
	if c.last() {
		return nil
	}
	for _, t := range c.removers {
		for _, f := range t.Judge(b, skip, nil) {
			skip[f.Row] = true
		}
	}
	for _, s := range c.rounds[c.round+1] {
		if s.survey != nil {
			if err := s.survey.Add(b, first, skip); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Cleanser) last() bool { return c.round == len(c.rounds)-1 }

// Pass takes, in order, the encoded rows that a round has finished with.
func (c *Cleanser) Pass(rows *datav1.Rows) error {
	if c.last() {
		return c.send(rows)
	}
	defer batch.Recycle(rows.GetArrow())
	return c.next.AppendRows(rows)
}

// Finish does the rounds after the first.
func (c *Cleanser) Finish(ctx context.Context) error {
	for !c.last() {
		c.round++
		if err := c.replay(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cleanser) replay(ctx context.Context) error {
	kept, steps := c.next, c.rounds[c.round]
	defer kept.Close()
	c.next = c.room.New(keptBytes)
	surveys := make([]*rules.Survey, len(steps))
	for i, s := range steps {
		surveys[i] = s.survey
	}
	return ordered.Line[*rules.Replayed]{
		Size: (*rules.Replayed).Size,
		Produce: func(yield func(*rules.Replayed) error) error {
			return rules.Replay(ctx, kept, c.schema, surveys, yield)
		},
		Work: func(p *rules.Replayed) error {
			before := len(p.Rows.GetCorrections())
			if err := c.repair(p.Batch, p.Rows, p.First, p.Marks); err != nil || len(p.Rows.GetCorrections()) == before {
				return err
			}
			arrow, err := p.Encode()
			p.Release()
			p.Rows.Arrow = arrow
			return err
		},
		Consume: func(p *rules.Replayed) error { return c.Pass(p.Rows) },
	}.Run()
}

// Close frees the cleanser.
func (c *Cleanser) Close() {
	c.next.Close()
	for _, s := range slices.Concat(c.rounds...) {
		if s.survey != nil {
			s.survey.Close()
		}
	}
}
