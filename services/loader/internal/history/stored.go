package history

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/canon"
	"github.com/sluice-etl/sluice/internal/date"
	"github.com/sluice-etl/sluice/internal/names"
	"github.com/sluice-etl/sluice/internal/pgcopy"
	"github.com/sluice-etl/sluice/internal/sqltype"
	"github.com/sluice-etl/sluice/services/loader/internal/journal"
	"github.com/sluice-etl/sluice/services/loader/internal/table"
	"github.com/sluice-etl/sluice/services/loader/internal/timeline"
)

// A stored version's Ref is its row's ctid, with one more bit if it is in the closed partition. A ctid stays good
// until the transaction ends, since no other step writes to the table and nothing can rewrite it meanwhile.
const refClosed timeline.Ref = 1 << 48

func refOf(ctid []byte, partition timeline.Ref) timeline.Ref {
	return partition | timeline.Ref(binary.BigEndian.Uint32(ctid))<<16 | timeline.Ref(binary.BigEndian.Uint16(ctid[4:]))
}

func pageOf(ref timeline.Ref) uint32 { return uint32(ref >> 16) }

func partitionOf(t *table.Table, ref timeline.Ref) string {
	if ref&refClosed != 0 {
		return t.Closed()
	}
	return t.Open()
}

var (
	locators = batch.Schema{
		{Name: "ctid", Type: sqltype.Type{Kind: sqltype.Bytea}},
		{Name: table.Hash, Type: sqltype.Type{Kind: sqltype.UUID}},
	}
	bounds = batch.Schema{
		{Name: table.EffDate, Type: sqltype.Type{Kind: sqltype.Date}},
		{Name: table.EffSeq, Type: sqltype.Type{Kind: sqltype.Integer}},
		{Name: table.ExpDate, Type: sqltype.Type{Kind: sqltype.Date}},
		{Name: table.ExpSeq, Type: sqltype.Type{Kind: sqltype.Integer}},
	}
)

func positionAt(columns []*batch.Column, row int) timeline.Position {
	return timeline.At(date.Date(columns[0].Ints[row]), int32(columns[1].Ints[row]))
}

// closedSince selects the versions that lasted until a position or longer.
func closedSince(p timeline.Position) string {
	return fmt.Sprintf(`dat_exp_date >= '%s' and (dat_exp_date, _exp_seq) >= %s`, p.Date(), journal.Row(p))
}

// read collects the stored versions and the later marks of the keys in scope.
func (r *Revision) read(ctx context.Context, chunks *chunkQueue, into *index) error {
	if r.Stored == nil {
		return nil
	}
	keys, err := r.scope(ctx, chunks)
	if err != nil {
		return err
	}
	if !r.Alone {
		if r.later, err = journal.Later(ctx, r.Tx, r.Table.Name, r.Span.Last); err != nil {
			return err
		}
	}
	before := int64(0)
	for _, condition := range keys.conditions(r.Table.KeySchema()) {
		err := r.scan(ctx, condition, func(key []byte, v timeline.Version) error {
			if v.Opened < r.Span.First {
				before++
			}
			return into.add(key, v)
		})
		if err != nil {
			return err
		}
	}
	if keys == nil {
		r.before = before
	}
	if r.Alone {
		return nil
	}
	return journal.EachMark(ctx, r.Tx, r.Table.Name, journal.After(r.Span.Last, r.later.Horizon), func(key []byte, p timeline.Position) error {
		if _, wanted := keys[string(key)]; keys != nil && !wanted {
			return nil
		}
		return into.add(key, timeline.Version{Opened: p})
	})
}

// scan reads the versions that the revision may touch and that meet a condition.
func (r *Revision) scan(ctx context.Context, condition string, add func(key []byte, v timeline.Version) error) error {
	if r.Alone {
		return r.scanPartition(ctx, 0, nil, condition, add)
	}
	// Most open versions date from before the span, and for those the date is not needed.
	earlier := `(dat_eff_date, _eff_seq) < ` + journal.Row(r.Span.First)
	if err := r.scanPartition(ctx, 0, nil, condition+` and `+earlier, add); err != nil {
		return err
	}
	condition += ` and (dat_eff_date, _eff_seq) <= ` + journal.Row(r.later.Horizon)
	if err := r.scanPartition(ctx, 0, bounds, condition+` and not `+earlier, add); err != nil {
		return err
	}
	return r.scanPartition(ctx, refClosed, bounds, condition+` and `+closedSince(r.Span.First), add)
}

func (r *Revision) scanPartition(ctx context.Context, partition timeline.Ref, times batch.Schema, condition string,
	add func(key []byte, v timeline.Version) error,
) error {
	schema := slices.Concat(locators, times)
	for _, column := range r.Table.Key {
		schema = append(schema, r.Stored[r.Stored.Index(column)])
	}
	sql := `select ` + names.QuoteList(schema.Names()) + ` from ` + partitionOf(r.Table, partition) + ` where ` + condition
	var key []byte
	return pgcopy.Query(ctx, r.Tx.Conn().PgConn(), sql, schema, func(b *batch.Batch) error {
		keyColumns := b.Columns[len(locators)+len(times):]
		for row := range b.Len() {
			v := timeline.Version{
				Opened: timeline.Past, Closed: timeline.End,
				Ref: refOf(b.Columns[0].Bytes(row), partition), Hash: timeline.Hash(b.Columns[1].Bytes(row)),
			}
			if times != nil {
				v.Opened, v.Closed = positionAt(b.Columns[2:], row), positionAt(b.Columns[4:], row)
			}
			key = canon.AppendKey(key[:0], keyColumns, row)
			if err := add(key, v); err != nil {
				return err
			}
		}
		return nil
	})
}
