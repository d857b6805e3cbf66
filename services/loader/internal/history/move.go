package history

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice-etl/sluice/internal/fault"
	"github.com/sluice-etl/sluice/internal/names"
	"github.com/sluice-etl/sluice/internal/pgcopy"
	"github.com/sluice-etl/sluice/services/loader/internal/timeline"
)

// Both statements take ctids as $1, in a subquery that keeps the planner from estimating each of them.
const (
	deleteSQL = `delete from %s where ctid = any ((select $1::tid[])::tid[])`
	// insertSQL copies rows with other bounds, which are positions as Go holds them. An opening of NULL keeps the row's own.
	insertSQL = `insert into %[1]s (%[2]s, dat_eff_date, _eff_seq, dat_exp_date, _exp_seq) overriding system value
		select %[2]s,
			coalesce(date '1970-01-01' + (_opened >> 32)::integer, dat_eff_date), coalesce((_opened & 2147483647)::integer, _eff_seq),
			date '1970-01-01' + (_closed >> 32)::integer, (_closed & 2147483647)::integer
		from %[3]s _old %[4]s where _old.ctid = any ((select $1::tid[])::tid[])`
)

func (r *Revision) insertion(into, from, join string) string {
	values := slices.DeleteFunc(slices.Clone(r.Table.Stored), func(column string) bool { return bounds.Index(column) >= 0 })
	return fmt.Sprintf(insertSQL, into, names.QuoteList(values), from, join)
}

// closeVersions ends open versions at the input. To copy and then delete them costs half as much as DELETE with RETURNING.
func (r *Revision) closeVersions(ctx context.Context, refs []timeline.Ref) error {
	join := fmt.Sprintf(`cross join (select null::bigint as _opened, bigint '%d' as _closed) _bounds`, r.Span.Last)
	return r.move(ctx, len(refs), [][]byte{ctids(refs)}, r.insertion(r.Table.Closed(), r.Table.Open(), join), fmt.Sprintf(deleteSQL, r.Table.Open()))
}

// replace takes a partition's removed rows out, and puts its restored ones where their bounds belong.
func (r *Revision) replace(ctx context.Context, p *partitionEdits) error {
	if len(p.removed) == 0 {
		return nil
	}
	rows := pgcopy.StartArray(pgtype.TIDOID, len(p.restored))
	opened, closed := pgcopy.StartArray(pgtype.Int8OID, len(p.restored)), pgcopy.StartArray(pgtype.Int8OID, len(p.restored))
	for _, v := range p.restored {
		rows, closed = appendCtid(rows, v.Ref), pgcopy.AppendInt64(closed, int64(v.Closed))
		if v.Opened == timeline.Past {
			opened = pgcopy.AppendNull(opened)
		} else {
			opened = pgcopy.AppendInt64(opened, int64(v.Opened))
		}
	}
	// The insert waits for the delete, so that each key has left the unique index, and sees the rows by the snapshot that they share.
	from := partitionOf(r.Table, p.removed[0])
	back := r.insertion(r.Table.Quoted(), from, `join unnest($2::tid[], $3::bigint[], $4::bigint[]) as _bounds (_row, _opened, _closed) on _row = _old.ctid`)
	return r.move(ctx, len(p.removed), [][]byte{ctids(p.removed), rows, opened, closed},
		`with gone as (`+fmt.Sprintf(deleteSQL, from)+` returning 1), back as (`+back+` and (select count(*) from gone) > 0) select from gone`)
}

// move runs statements in one round trip, and checks that each found so many rows.
func (r *Revision) move(ctx context.Context, rows int, arrays [][]byte, statements ...string) error {
	var all pgconn.Batch
	// The planner's statistics may be absent or old, and must not lead it to a scan or to a loop within a loop.
	all.ExecParams(`select set_config('enable_seqscan', 'off', true), set_config('enable_nestloop', 'off', true),
		set_config('work_mem', '32MB', true)`, nil, nil, nil, nil)
	for _, sql := range statements {
		all.ExecParams(sql, arrays, nil, []int16{pgtype.BinaryFormatCode}, nil)
	}
	results, err := r.Tx.Conn().PgConn().ExecBatch(ctx, &all).ReadAll()
	if err == nil && slices.ContainsFunc(results[1:], func(result *pgconn.Result) bool { return result.CommandTag.RowsAffected() != int64(rows) }) {
		return fault.New(fault.Passing, "concurrent_edit", "something else changed rows of %s during the load", r.Table.Name)
	}
	return err
}

// ctids makes an array in the binary format.
func ctids(refs []timeline.Ref) []byte {
	array := pgcopy.StartArray(pgtype.TIDOID, len(refs))
	for _, ref := range refs {
		array = appendCtid(array, ref)
	}
	return array
}

func appendCtid(dst []byte, ref timeline.Ref) []byte {
	var word [8]byte
	binary.BigEndian.PutUint64(word[:], uint64(ref))
	return pgcopy.AppendBytes(dst, word[2:])
}
