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

// moveSQL takes rows out of a partition, and puts some back with other bounds, which are positions as Go holds them.
// An opening of NULL keeps the row's own. The subquery around $1 keeps the planner from estimating each ctid.
//
// PostgreSQL runs a WITH that nothing reads after the statement's main part, under the same snapshot. So each key has
// left the unique index before it comes back, and the rows are read again, which costs half as much as RETURNING them.
const moveSQL = `with back as (
	insert into %[2]s (%[3]s, dat_eff_date, _eff_seq, dat_exp_date, _exp_seq) overriding system value
	select %[3]s,
		coalesce(date '1970-01-01' + (_opened >> 32)::integer, dat_eff_date), coalesce((_opened & 2147483647)::integer, _eff_seq),
		date '1970-01-01' + (_closed >> 32)::integer, (_closed & 2147483647)::integer
	from %[1]s _old %[4]s where _old.ctid = any ((select $1::tid[])::tid[]))
delete from %[1]s where ctid = any ((select $1::tid[])::tid[])`

const (
	// closingRows is how many versions a statement closes: their pages are still in the cache when the rows are read again.
	closingRows = 6 << 10
	// So many statements are sent at once, so that the server does not wait between them.
	closingStatements = 32
)

// closeVersions ends open versions at the input.
func (r *Revision) closeVersions(ctx context.Context, refs []timeline.Ref) error {
	join := fmt.Sprintf(`cross join (select null::bigint as _opened, bigint '%d' as _closed) _bounds`, r.Span.Last)
	for some := range slices.Chunk(refs, closingStatements*closingRows) {
		if err := r.move(ctx, slices.Collect(slices.Chunk(some, closingRows)), r.Table.Closed(), join); err != nil {
			return err
		}
	}
	return nil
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
	return r.move(ctx, [][]timeline.Ref{p.removed}, r.Table.Quoted(),
		`join unnest($2::tid[], $3::bigint[], $4::bigint[]) as _bounds (_row, _opened, _closed) on _row = _old.ctid`, rows, opened, closed)
}

// move runs moveSQL for each group of one partition's rows.
func (r *Revision) move(ctx context.Context, groups [][]timeline.Ref, into, join string, arrays ...[]byte) error {
	values := slices.DeleteFunc(slices.Clone(r.Table.Stored), func(column string) bool { return bounds.Index(column) >= 0 })
	sql := fmt.Sprintf(moveSQL, partitionOf(r.Table, groups[0][0]), into, names.QuoteList(values), join)
	var statements pgconn.Batch
	// The planner's statistics may be absent or old, and must not lead it to a scan or to a loop within a loop.
	statements.ExecParams(`select set_config('enable_seqscan', 'off', true), set_config('enable_nestloop', 'off', true),
		set_config('work_mem', '32MB', true)`, nil, nil, nil, nil)
	for _, refs := range groups {
		removed := pgcopy.StartArray(pgtype.TIDOID, len(refs))
		for _, ref := range refs {
			removed = appendCtid(removed, ref)
		}
		statements.ExecParams(sql, append([][]byte{removed}, arrays...), nil, []int16{pgtype.BinaryFormatCode}, nil)
	}
	results, err := r.Tx.Conn().PgConn().ExecBatch(ctx, &statements).ReadAll()
	if err != nil {
		return err
	}
	for i, refs := range groups {
		if results[1+i].CommandTag.RowsAffected() != int64(len(refs)) {
			return fault.New(fault.Passing, "concurrent_edit", "something else changed rows of %s during the load", r.Table.Name)
		}
	}
	return nil
}

// appendCtid adds an element to an array of tids.
func appendCtid(dst []byte, ref timeline.Ref) []byte {
	var word [8]byte
	binary.BigEndian.PutUint64(word[:], uint64(ref))
	return pgcopy.AppendBytes(dst, word[2:])
}
