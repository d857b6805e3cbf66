package judge

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice-etl/sluice/internal/ordered"
	"github.com/sluice-etl/sluice/internal/rules"
	"github.com/sluice-etl/sluice/internal/spool"
	"github.com/sluice-etl/sluice/internal/stream"
	datav1 "github.com/sluice-etl/sluice/proto/sluice/data/v1"
	runv1 "github.com/sluice-etl/sluice/proto/sluice/run/v1"
)

// keptBytes is how much of an input waits for a later pass in memory; the rest waits on disk.
const keptBytes = 4 << 20

// Run judges a stream, and sends its rows on with their fates for as long as the input may still pass.
func (j *Judge) Run(ctx context.Context, in *stream.Reader, send func(*datav1.Rows) error) (*runv1.Verdict, error) {
	if err := j.readFigures(); err != nil {
		return nil, err
	}
	kept, late := j.room.New(keptBytes), j.newAfterthought()
	defer kept.Close()
	defer late.kept.Close()
	var err error
	for pass := 0; pass <= j.final && err == nil; pass++ {
		line := ordered.Line[*piece]{
			Produce: func(yield func(*piece) error) error { return j.replay(ctx, kept, pass, yield) },
			Size:    (*piece).Size,
			Work:    func(p *piece) error { return j.decide(p, pass) },
			Consume: func(p *piece) error { return j.deliver(p, late, send) },
		}
		if pass == 0 {
			line.Produce, line.Interrupt = func(yield func(*piece) error) error { return receive(in, yield) }, in.Close
		}
		if pass < j.final {
			line.Consume = func(p *piece) error {
				defer p.Release()
				if pass > 0 {
					return nil
				}
				return kept.AppendRows(p.Rows)
			}
		}
		err = line.Run()
	}
	if err == nil {
		if read := j.tally.read(); read != in.Summary.GetRowsRead() {
			return nil, fmt.Errorf("the source gave %d rows, but %d are accounted for", in.Summary.GetRowsRead(), read)
		}
		err = late.run(ctx)
	}
	if err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}
	return j.verdict(ctx, err != nil)
}

func receive(in *stream.Reader, yield func(*piece) error) error {
	first := int64(0)
	return in.Each(func(chunk *stream.Chunk) error {
		p := &piece{Replayed: &rules.Replayed{Chunk: chunk, First: first}}
		first += int64(chunk.Len())
		return yield(p)
	})
}

// replay yields the kept rows with the marks of the surveys filled before a pass.
func (j *Judge) replay(ctx context.Context, kept *spool.Spool, pass int, yield func(*piece) error) error {
	surveys := make([]*rules.Survey, len(j.stages))
	for i, s := range j.stages {
		if s.pass < pass {
			surveys[i] = s.Survey
		}
	}
	return rules.Replay(ctx, kept, j.schema(), surveys, func(r *rules.Replayed) error { return yield(&piece{Replayed: r}) })
}

// deliver records a piece that has been judged, and sends it on.
func (j *Judge) deliver(p *piece, late *afterthought, send func(*datav1.Rows) error) error {
	j.tally.add(p.tally)
	for _, record := range []func(*piece) error{j.record, j.addToTotals, late.keep} {
		if err := record(p); err != nil {
			return err
		}
	}
	if j.report.blocked() {
		p.Release()
		return nil
	}
	p.Rows.Fates = p.fates()
	if !j.request.GetJson() && !j.request.GetExplain() {
		p.Rows.Flaws, p.Rows.Corrections = nil, nil
	}
	p.Free()
	return send(p.Rows)
}
