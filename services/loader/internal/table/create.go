package table

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/date"
	"github.com/sluice-etl/sluice/internal/names"
	"github.com/sluice-etl/sluice/services/loader/internal/warehouse"
)

// Definitions writes columns as CREATE TABLE lists them.
func Definitions(columns batch.Schema) string {
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = names.Quote(c.Name) + " " + c.Type.String()
	}
	return strings.Join(list, ", ")
}

// SliceColumns are Sluice's own columns in a table that is not a history.
const SliceColumns = DataDate + ` date not null, ` + Part + ` smallint not null default 0`

const historyColumns = EffDate + ` date not null, ` + ExpDate + ` date not null, ` +
	EffSeq + ` integer not null, ` + ExpSeq + ` integer not null`

// Create makes the table, its partitions and its views. A history still needs Index, once it is filled.
func (t *Table) Create(ctx context.Context, tx *warehouse.Tx) error {
	if err := t.ensureSchema(ctx, tx); err != nil {
		return err
	}
	t.prefix = fmt.Sprintf("t%d_%d", tx.Attempt.GetStepId(), tx.Attempt.GetNumber())
	t.Hashed, t.Stored = []string{}, append(t.Columns.Names(), DataDate, Part)
	ddl := t.sliceDDL()
	if t.IsHistory() {
		t.Hashed, t.Stored = t.Tracked(), append(t.Columns.Names(), EffDate, ExpDate, EffSeq, ExpSeq, Hash)
		ddl = t.historyDDL()
	}
	if err := tx.Run(ctx, "%s", ddl); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `insert into sluice.tables values ($1, $2, $3, $4, $5, $6, 0)`,
		t.Name, t.prefix, t.mode(), append([]string{}, t.Key...), t.Columns.Names(), t.Hashed); err != nil {
		return err
	}
	t.Exists = true
	return t.EnsureViews(ctx, tx)
}

// SetAside renames a table that Sluice did not make, to free its name. It gives the new one.
func (t *Table) SetAside(ctx context.Context, tx *warehouse.Tx) (string, error) {
	const suffix = "_old"
	_, name, _ := strings.Cut(t.Name, ".")
	err := tx.Insist(ctx, func() error { return tx.Run(ctx, `alter table %s rename to %s`, t.Quoted(), names.Quote(name+suffix)) })
	if err != nil {
		return "", err
	}
	t.Exists, t.Foreign = false, nil
	_, err = tx.Exec(ctx, `delete from sluice.tables where name = $1`, t.Name)
	return t.Name + suffix, err
}

func (t *Table) ensureSchema(ctx context.Context, tx *warehouse.Tx) error {
	schema, _, _ := strings.Cut(t.Name, ".")
	return tx.EnsureSchema(ctx, schema)
}

// sliceDDL partitions by date and part: a large input gets leaves with parts from 1, and small ones share part 0.
func (t *Table) sliceDDL() string {
	return fmt.Sprintf(`create table %[1]s (%[2]s, `+SliceColumns+`) partition by range (dat_data_date, _part);
		create table %[3]s partition of %[1]s default;
		alter table %[3]s add check (_part = 0), enable row level security;
		create index on %[3]s (dat_data_date)`, t.Quoted(), Definitions(t.Columns), t.Shared())
}

// OpenDefinitions lists the open partition's columns: the hash and key first, since each snapshot reads them from every row.
func (t *Table) OpenDefinitions() string {
	rest := slices.DeleteFunc(slices.Clone(t.Columns), func(f batch.Field) bool { return slices.Contains(t.Key, f.Name) })
	return Hash + ` uuid not null, ` + historyColumns + `, ` + Definitions(slices.Concat(t.KeySchema(), rest))
}

func (t *Table) historyDDL() string {
	return fmt.Sprintf(`create table %[1]s (%[2]s, `+historyColumns+`, _hash uuid not null) partition by range (dat_exp_date);
		create table %[3]s (%[4]s);
		alter table %[1]s attach partition %[3]s for values from ('%[6]s') to (maxvalue);
		create table %[5]s partition of %[1]s for values from (minvalue) to ('%[6]s');
		alter table %[3]s enable row level security;
		alter table %[5]s enable row level security`,
		t.Quoted(), Definitions(t.Columns), t.Open(), t.OpenDefinitions(), t.Closed(), date.OpenEnd)
}

// Index builds a new history's indexes. Only changes look closed versions up by key, and the index would slow snapshots.
// Without deduplication a full index page splits at once, instead of searching the table again and again for dead versions.
func (t *Table) Index(ctx context.Context, tx *warehouse.Tx) error {
	key := names.QuoteList(t.Key)
	ddl := fmt.Sprintf(`set local maintenance_work_mem = '256MB';
		create unique index on %s (%s) nulls not distinct with (deduplicate_items = off);
		create index on %s (dat_exp_date)`, t.Open(), key, t.Closed())
	if t.Load.GetChanges() {
		ddl += fmt.Sprintf(`; create index on %s (%s, dat_exp_date)`, t.Closed(), key)
	}
	return tx.Run(ctx, "%s", ddl)
}
