package mart

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice-etl/sluice/internal/fault"
	"github.com/sluice-etl/sluice/internal/names"
)

// Rollup computes an aggregate for organisations, each over the rows of its whole subtree.
type Rollup struct {
	// Detail is SQL that selects the rows.
	Detail string
	// Value is the aggregate.
	Value string
	// By names the columns to break each value down by.
	By   []string
	Tree *Tree
	// At lists the organisations' positions, each once.
	At []int
	// Limit bounds the number of totals; 0 does not.
	Limit int
	// Large says that the rows are worth two of the server's processes. An aggregate that must see them again at each
	// level is then computed for the odd levels and for the even ones side by side.
	Large bool
}

// Total is the aggregate for one organisation and combination of dimensions.
type Total struct {
	At   int
	Rows int64
	// Value is a decimal, or empty for NULL.
	Value      string
	Dimensions []*string
}

// Run gives a total for each group that has rows, in the order of the tree and then of the dimensions.
// The aggregate is a project's SQL, so the transaction should be read-only.
func (r Rollup) Run(ctx context.Context, tx pgx.Tx) (totals []Total, err error) {
	sql, args, err := r.statement(ctx, tx)
	if err == nil {
		rows, _ := tx.Query(ctx, sql, args...)
		totals, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (t Total, err error) {
			err = row.Scan(&t.At, &t.Rows, &t.Value, &t.Dimensions)
			return t, err
		})
	}
	if pg, ok := errors.AsType[*pgconn.PgError](err); ok && pg.Code == "22012" {
		err = fmt.Errorf("%w; for no value where the divisor is 0, write it as nullif(DIVISOR, 0)", err)
	}
	return totals, err
}

func (r Rollup) statement(ctx context.Context, tx pgx.Tx) (sql string, args []any, err error) {
	stages, err := split(r.Value)
	if err != nil {
		return "", nil, err
	}
	cast, sums, err := r.describe(ctx, tx, stages)
	if err != nil {
		return "", nil, err
	}
	detail, args := "("+r.Detail+") detail", []any{pgx.QueryExecModeDescribeExec}
	if reached := r.reached(); len(reached) < len(r.Tree.Nodes) {
		detail, args = "(select * from "+detail+" where org = any ($1)) detail", append(args, reached)
	}
	groups, texts, inner := []string{"_above"}, make([]string, len(r.By)), []string{"org"}
	for i, name := range r.By {
		name = names.Quote(name)
		groups, texts[i], inner = append(groups, "detail."+name), name+"::text", append(inner, name)
	}
	value, count := r.Value, "count(*)"
	merged, staged := stages.merge(sums)
	if staged && r.Large && stages.distinct() {
		if staged, err = r.shrinks(ctx, tx, stages, inner); err != nil {
			return "", nil, err
		}
	}
	if staged {
		value, count, detail = merged, "sum(_rows)::bigint", "("+stages.first(inner, detail)+") detail"
	}
	var parts []string
	for _, part := range r.divide(r.Large && !staged) {
		args = append(args, part.orgs, part.above)
		parts = append(parts, fmt.Sprintf(`select %s, %s as _rows, coalesce((%s)%s::numeric::text, '') as _value
			from %s join unnest($%d::text[], $%d::integer[]) _up (_org, _above) on _org = detail.org group by %[1]s`,
			strings.Join(groups, ", "), count, value, cast, detail, len(args)-2, len(args)-1))
	}
	sql = fmt.Sprintf(`select _above, _rows, _value, array[%s]::text[] as _by from (%s) detail order by %s`,
		strings.Join(texts, ", "), strings.Join(parts, " union all "), strings.Join(groups, ", "))
	if r.Limit > 0 {
		sql += fmt.Sprint(" limit ", r.Limit)
	}
	return sql, args, nil
}

// describe checks that the value is a number. It gives the cast that keeps all its digits, and the types of its sums.
func (r Rollup) describe(ctx context.Context, tx pgx.Tx, stages *stages) (cast string, sums []pgconn.FieldDescription, err error) {
	probe := append([]string{"(" + r.Value + ")"}, stages.sums()...)
	described, err := tx.Conn().PgConn().Prepare(ctx, "", "select "+strings.Join(probe, ", ")+" from ("+r.Detail+") detail", nil)
	if err != nil {
		return "", nil, err
	}
	switch described.Fields[0].DataTypeOID {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.NumericOID:
	case pgtype.Float4OID, pgtype.Float8OID:
		cast = "::text" // A direct cast would drop digits.
	default:
		return "", nil, fault.New(fault.Invalid, "indicator_value", "%s is not a number; cast it to one, as extract(epoch from …) does for a time", r.Value)
	}
	return cast, described.Fields[1:], nil
}

// shrinks tries the first stage on a sixteenth of the organisations. It pays only if it leaves far fewer rows.
func (r Rollup) shrinks(ctx context.Context, tx pgx.Tx, stages *stages, groups []string) (yes bool, err error) {
	sample := "(select * from (" + r.Detail + ") detail where hashtext(org) & 15 = 0) detail"
	err = tx.QueryRow(ctx, "select coalesce(avg(_rows) >= 3, true) from ("+stages.first(groups, sample)+") partials", pgx.QueryExecModeExec).Scan(&yes)
	return yes, err
}

// reached lists the organisations whose rows count.
func (r Rollup) reached() (ids []string) {
	seen := make([]bool, len(r.Tree.Nodes))
	for _, top := range r.At {
		for at := top; at < r.Tree.Nodes[top].End; at++ {
			if !seen[at] {
				seen[at], ids = true, append(ids, r.Tree.Nodes[at].ID)
			}
		}
	}
	return ids
}

// ascent pairs organisations with the positions of those whose totals their rows go into.
type ascent struct {
	orgs  []string
	above []int32
}

// divide gives one ascent, or one each for the odd and the even levels.
func (r Rollup) divide(byLevel bool) []ascent {
	parts := make([]ascent, 1)
	if byLevel {
		parts = make([]ascent, 2)
	}
	for _, top := range r.At {
		part := &parts[r.Tree.Nodes[top].Level%len(parts)]
		for at := top; at < r.Tree.Nodes[top].End; at++ {
			part.orgs, part.above = append(part.orgs, r.Tree.Nodes[at].ID), append(part.above, int32(top))
		}
	}
	return parts
}
