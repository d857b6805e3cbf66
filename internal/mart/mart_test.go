package mart_test

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"pgregory.net/rapid"

	"github.com/sluice-etl/sluice/internal/fault"
	"github.com/sluice-etl/sluice/internal/mart"
	"github.com/sluice-etl/sluice/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

var values = []string{
	"sum(n)", "SUM (n) / count(*)", "sum(n)::numeric / nullif(count(d), 0)", "sum(n::bigint) / 7", "avg(n)", "avg(d) * 1e2",
	"count(distinct kind)", "count(distinct (kind, n)) + count(distinct 1)", "sum(distinct n) / 2", "avg(distinct d)",
	"max(d) - min(n)", "count(*) filter (where kind = 'a') /* sum( */", "count(distinct n) filter (where kind is null)",
	"coalesce(avg(d) filter (where n > 2), -1)", "case when count(*) > 2 then round(sum(d), 1) end", "sum(n::real)", "count(distinct org)",
	"percentile_disc(0.5) within group (order by d)", "stddev_pop(n)", "cardinality(array_agg(1)) + sum(n)", "sum(n) + (select count(*) from pg_am)",
}

func begin(t *testing.T) pgx.Tx {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), pgtest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close(context.Background()) })
	tx, err := conn.Begin(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return tx
}

// Whichever way a value is computed, it is what the aggregate gives over the subtree's rows alone.
func TestRollupEqualsEachSubtreeAlone(t *testing.T) {
	ctx, tx := t.Context(), begin(t)
	rapid.Check(t, func(t *rapid.T) {
		orgs, paths := []mart.Org{{ID: "0"}}, []string{"/0/"}
		for i := range rapid.IntRange(0, 6).Draw(t, "orgs") {
			org, path := mart.Org{ID: strconv.Itoa(i + 1)}, "/"
			if above := rapid.IntRange(-1, i).Draw(t, "parent"); above >= 0 {
				org.Parent, path = orgs[above].ID, paths[above]
			}
			orgs, paths = append(orgs, org), append(paths, path+org.ID+"/")
		}
		tree, err := mart.NewTree(orgs)
		if err != nil {
			t.Fatal(err)
		}
		var rows []string
		for range rapid.IntRange(1, 20).Draw(t, "rows") {
			at, pick := rapid.IntRange(0, len(orgs)-1).Draw(t, "org"), func(of string) string { return rapid.SampledFrom(strings.Fields(of)).Draw(t, "cell") }
			rows = append(rows, fmt.Sprintf("('%d', '%s', %s::int, %s::numeric, %s::text)", at, paths[at], pick("null 1 2 3 -8"), pick("null 0.10 7.25 1000000.01"), pick("null 'a' 'b'")))
		}
		rollup := mart.Rollup{
			Detail: "select * from (values " + strings.Join(rows, ", ") + ") v (org, path, n, d, kind)", Tree: tree,
			At:    rapid.SliceOfNDistinct(rapid.IntRange(0, len(orgs)-1), 1, 3, rapid.ID).Draw(t, "at"),
			Large: rapid.Bool().Draw(t, "large"),
		}
		group := "null::text"
		if rapid.Bool().Draw(t, "broken down") {
			rollup.By, group = []string{"kind"}, "kind"
		}
		for _, rollup.Value = range rapid.SliceOfN(rapid.SampledFrom(values), 4, 4).Draw(t, "values") {
			totals, err := rollup.Run(ctx, tx)
			if err != nil {
				t.Fatal(rollup.Value, err)
			}
			if !slices.IsSortedFunc(totals, func(a, b mart.Total) int { return a.At - b.At }) {
				t.Fatalf("%s: the totals are not in the tree's order: %v", rollup.Value, totals)
			}
			got := map[int]string{}
			for _, total := range totals {
				got[total.At] += fmt.Sprintf("%d:%s ", total.Rows, total.Value)
			}
			for _, at := range rollup.At {
				var want string
				err := tx.QueryRow(ctx, fmt.Sprintf(`select coalesce(string_agg(v, '' order by g), '') from (select %s as g, format('%%s:%%s ', count(*), %s) as v
					from (%s) d where path like '%%/%s/%%' group by 1) groups`, group, rollup.Value, rollup.Detail, tree.Nodes[at].ID), pgx.QueryExecModeExec).Scan(&want)
				if err != nil || got[at] != want {
					t.Fatalf("%s at %s: got %q, want %q, %v", rollup.Value, tree.Nodes[at].ID, got[at], want, err)
				}
			}
		}
	})
}

// Here n has few values for each organisation and d has many, so distinct counts of them take different ways.
func TestALargeRollupGivesTheSameTotals(t *testing.T) {
	ctx, tx := t.Context(), begin(t)
	_, err := tx.Exec(ctx, `set local parallel_setup_cost = 0; set local min_parallel_table_scan_size = 0;
		create table detail as select mod(i, 61)::text as org, nullif(mod(i, 5), 0) as n, mod(i, 997) / 4.0 as d, nullif(chr(97 + mod(i, 3)), 'c') as kind
		from generate_series(1, 6000) i;
		analyze detail`)
	if err != nil {
		t.Fatal(err)
	}
	orgs, all := []mart.Org{{ID: "0"}}, []int{0}
	for i := 1; i < 61; i++ {
		orgs, all = append(orgs, mart.Org{ID: strconv.Itoa(i), Parent: strconv.Itoa((i - 1) / 3)}), append(all, i)
	}
	tree, err := mart.NewTree(orgs)
	if err != nil {
		t.Fatal(err)
	}
	for _, value := range append([]string{"count(distinct d)", "sum(n) / nullif(count(distinct d) filter (where kind = 'a'), 0)"}, values...) {
		rollup := mart.Rollup{Detail: "table detail", Value: value, By: []string{"kind"}, Tree: tree, At: all}
		want, err := rollup.Run(ctx, tx)
		if err != nil || len(want) != 3*len(orgs) {
			t.Fatalf("%s: %d totals, %v", value, len(want), err)
		}
		rollup.Large = true
		if got, err := rollup.Run(ctx, tx); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, want %v, %v", value, got, want, err)
		}
	}
}

func TestABadTreeIsBlockedByName(t *testing.T) {
	deep := []mart.Org{{ID: "1"}}
	for i := 2; i <= mart.MaxLevels+1; i++ {
		deep = append(deep, mart.Org{ID: strconv.Itoa(i), Parent: strconv.Itoa(i - 1)})
	}
	for want, orgs := range map[string][]mart.Org{
		"cycle: b is under c is under b": {{ID: "top"}, {ID: "a", Parent: "b"}, {ID: "b", Parent: "c"}, {ID: "c", Parent: "b"}},
		"cycle: a is under a":            {{ID: "a", Parent: "a"}},
		`"b" is under "0"`:               {{ID: "a", Parent: "b"}, {ID: "b", Parent: "0"}},
		`"a" is listed twice`:            {{ID: "top"}, {ID: "a"}, {ID: "a", Parent: "top"}},
		`its name is "Nameless"`:         {{Name: "Nameless"}},
		`"65" is more than 64 levels`:    deep,
	} {
		if _, err := mart.NewTree(orgs); !fault.Is(err, fault.Blocked) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
