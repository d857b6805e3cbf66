package mart

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice-etl/sluice/internal/confine"
	"github.com/sluice-etl/sluice/internal/date"
	"github.com/sluice-etl/sluice/internal/fault"
	"github.com/sluice-etl/sluice/internal/mart"
	"github.com/sluice-etl/sluice/internal/names"
	"github.com/sluice-etl/sluice/internal/sqltext"
	loaderv1 "github.com/sluice-etl/sluice/proto/sluice/loader/v1"
	projectv1 "github.com/sluice-etl/sluice/proto/sluice/project/v1"
	runv1 "github.com/sluice-etl/sluice/proto/sluice/run/v1"
	"github.com/sluice-etl/sluice/services/loader/internal/step"
	"github.com/sluice-etl/sluice/services/loader/internal/warehouse"
)

// build is the making of one period. Its detail goes into a new table, which nobody sees until it is published.
type build struct {
	pool      *pgxpool.Pool
	shared    bool
	tx        *warehouse.Tx
	request   *loaderv1.BuildRequest
	indicator *projectv1.Indicator
	progress  step.Progress

	day, start, end date.Date
	// number is this build's, and replaces that of the one in force, or 0.
	number, replaces int32
	// id is the indicator's.
	id      int32
	tree    *mart.Tree
	treeID  uuid.UUID
	columns []mart.Column
	value   string
	rows    int64
}

// largeRows of detail take far longer to aggregate than the server takes to start more processes.
const largeRows = 200_000

// figure is a row of the indicator's table.
type figure struct{ value, target string }

func (b *build) run(ctx context.Context) error {
	if err := b.tx.EnsureSchema(ctx, "mart"); err != nil {
		return err
	}
	if err := b.locate(ctx); err != nil {
		return err
	}
	if err := b.plantTree(ctx); err != nil {
		return in(b.request.GetOrgs().GetTable(), err)
	}
	rows, err := b.describeRows(ctx)
	if err != nil {
		return in("rows", err)
	}
	if err := b.prepareTables(ctx); err != nil {
		return err
	}
	if err := b.fill(ctx, rows); err != nil {
		return in("rows", err)
	}
	b.progress(&runv1.Progress{Rows: b.rows})
	figures := map[int]figure{}
	if err := b.tx.Run(ctx, `savepoint project_sql; set local transaction_read_only = on`); err != nil {
		return err
	}
	if err := b.aggregate(ctx, figures); err != nil {
		return err
	}
	if err := b.readTargets(ctx, figures); err != nil {
		return in("targets", err)
	}
	if err := b.tx.Run(ctx, `release project_sql`); err != nil {
		return err
	}
	if err := b.confine(ctx); err != nil {
		return err
	}
	return b.publish(ctx, figures)
}

// locate finds the period, and what there is of it. Correcting an early day must not take a period back to that day.
func (b *build) locate(ctx context.Context) error {
	b.start, b.end = b.day.Period(b.indicator.GetPeriod())
	if err := b.forgetIfDropped(ctx); err != nil {
		return err
	}
	var day time.Time
	err := b.tx.QueryRow(ctx, `select nextval('sluice.mart_builds'), coalesce(max(build), 0), greatest(max(data_date), $3)
		from sluice.mart_periods where indicator = $1 and period = $2`,
		b.indicator.GetName(), b.start.Time(), b.day.Time()).Scan(&b.number, &b.replaces, &day)
	b.day = date.Of(day)
	return err
}

func (b *build) bind(sql string) (string, error) {
	bound, err := sqltext.Bind(sql, sqltext.Postgres, b.day, b.indicator.GetPeriod())
	if err != nil {
		return "", fault.New(fault.Invalid, "indicator_sql", "%w", err)
	}
	if b.shared {
		err = confine.Text(bound)
	}
	return bound, err
}

// confine refuses the SQL that has been prepared so far, if it reads credentials.
func (b *build) confine(ctx context.Context) error {
	if !b.shared {
		return nil
	}
	return confine.Tables(ctx, b.tx.Conn().PgConn(), "pg_authid")
}

// describeRows finds and checks the detail's columns, and gives its SQL.
func (b *build) describeRows(ctx context.Context) (string, error) {
	sql, err := b.bind(b.indicator.GetRows())
	if err != nil {
		return "", err
	}
	// Planning can call functions too, so it is first tried where they can change nothing.
	empty := "select * from (" + sql + ") detail limit 0"
	if _, err := b.tx.ReadOnly(ctx, empty); err != nil {
		return "", err
	}
	described, err := b.tx.Conn().PgConn().Prepare(ctx, "", empty, nil)
	if err == nil {
		err = b.confine(ctx)
	}
	if err != nil {
		return "", err
	}
	oids := make([]uint32, len(described.Fields))
	for i, field := range described.Fields {
		oids[i] = field.DataTypeOID
	}
	var types []string
	if err := b.tx.QueryRow(ctx, `select array(select format_type(t, -1) from unnest($1::oid[]) t)`, oids).Scan(&types); err != nil {
		return "", err
	}
	var selected []string
	for i, field := range described.Fields {
		switch {
		case strings.HasPrefix(field.Name, "_"): // One of Sluice's own, as select * brings.
			continue
		case field.Name == "period" || slices.Contains(selected, field.Name):
			return "", fault.New(fault.Invalid, "indicator_rows", "the detail already has a column %s; give this one another name with AS", field.Name)
		case field.Name == "org":
			types[i] = "text"
		}
		selected, b.columns = append(selected, field.Name), append(b.columns, mart.Column{Name: field.Name, Type: types[i]})
	}
	for _, name := range append([]string{"org"}, b.indicator.GetBy()...) {
		if !slices.Contains(selected, name) {
			return "", fault.New(fault.Invalid, "indicator_rows", "it must select a column %s, and has %s%s", name, strings.Join(selected, ", "), names.Hint(name, selected))
		}
	}
	return sql, nil
}

// fill copies the detail into the new table. PostgreSQL checks that a statement may write only as it starts, so this
// one turns the transaction read-only before it reads a row: it can insert, and nothing that it calls can write.
func (b *build) fill(ctx context.Context, rows string) error {
	err := b.tx.Run(ctx, `create table %s (like %s, check (period = '%s' and _build = %d));
		alter table %[1]s enable row level security; savepoint project_sql`, partition(b.number), mart.DetailTable(b.id), b.start, b.number)
	if err != nil {
		return err
	}
	tag, err := b.tx.Conn().PgConn().ExecParams(ctx, fmt.Sprintf(`insert into %s (period, _build, %s)
		select '%s', %d, %s from (%s) detail where (select set_config('transaction_read_only', 'on', true)) = 'on'`,
		partition(b.number), names.QuoteList(mart.Names(b.columns)), b.start, b.number, mart.Typed(b.columns), rows), nil, nil, nil, nil).Close()
	if err != nil {
		return err
	}
	b.rows = tag.RowsAffected()
	return b.tx.Run(ctx, `release project_sql; analyze %s (%s)`, partition(b.number),
		names.QuoteList(append([]string{"period", "_build", "org"}, b.indicator.GetBy()...)))
}

// aggregate computes every organisation's value, and proves that each row is under one of the tops.
func (b *build) aggregate(ctx context.Context, figures map[int]figure) (err error) {
	if b.value, err = b.bind(b.indicator.GetValue()); err != nil {
		return in("value", err)
	}
	rollup := mart.Rollup{Detail: "select " + mart.Typed(b.columns) + " from " + partition(b.number), Value: b.value, Tree: b.tree, Large: b.rows >= largeRows}
	for at := range b.tree.Nodes {
		rollup.At = append(rollup.At, at)
	}
	totals, err := rollup.Run(ctx, b.tx)
	if err != nil {
		return in("value", err)
	}
	counted := int64(0)
	for _, total := range totals {
		if figures[total.At] = (figure{value: total.Value}); b.tree.Nodes[total.At].Above < 0 {
			counted += total.Rows
		}
	}
	if counted == b.rows {
		return nil
	}
	return b.explainStrays(ctx, b.rows-counted)
}

func (b *build) explainStrays(ctx context.Context, strays int64) error {
	const named = 10
	rows, _ := b.tx.Query(ctx, `select format('%s (%s)', coalesce(to_json(org)::text, 'NULL'), count(*)) from `+partition(b.number)+` detail
		where not exists (select from unnest($1::text[]) id where id = detail.org) group by org order by count(*) desc, org limit $2`,
		pgx.QueryExecModeDescribeExec, ids(b.tree), named+1)
	list, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return err
	}
	if len(list) > named {
		list[named] = "and more"
	}
	return fault.New(fault.Blocked, "unknown_org", "%d of %d rows have an org that is not in %s in the period from %s: %s",
		strays, b.rows, b.request.GetOrgs().GetTable(), b.start, strings.Join(list, ", "))
}

func (b *build) readTargets(ctx context.Context, figures map[int]figure) error {
	if b.indicator.GetTargets() == "" {
		return nil
	}
	sql, err := b.bind(b.indicator.GetTargets())
	if err != nil {
		return err
	}
	var org, target string
	rows, _ := b.tx.Query(ctx, `select coalesce(org::text, ''), target::text::numeric::text from (`+sql+`) targets where target is not null`, pgx.QueryExecModeExec)
	_, err = pgx.ForEachRow(rows, []any{&org, &target}, func() error {
		at, known := b.tree.Find(org)
		switch {
		case !known:
			return fault.New(fault.Blocked, "unknown_org", "org %q is not in %s in the period from %s", org, b.request.GetOrgs().GetTable(), b.start)
		case figures[at].target != "":
			return fault.New(fault.Blocked, "repeated_target", "org %q has two targets, %s and %s; select only the period's, by @period_start", org, figures[at].target, target)
		}
		figures[at] = figure{value: figures[at].value, target: target}
		return nil
	})
	return err
}

func ids(tree *mart.Tree) []string {
	list := make([]string, len(tree.Nodes))
	for i, node := range tree.Nodes {
		list[i] = node.ID
	}
	return list
}
