package discover

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/spool"
	"github.com/sluice-etl/sluice/internal/sqltype"
	profilev1 "github.com/sluice-etl/sluice/proto/sluice/profile/v1"
	"github.com/sluice-etl/sluice/services/auditor/internal/describe"
	"github.com/sluice-etl/sluice/services/auditor/internal/tally"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// find profiles the rows that row makes, in which 0 is NULL.
func find(t *testing.T, names string, rows int, memory int64, depth *int32, row func(int) []int) (*profilev1.Table, *Relation) {
	t.Helper()
	room := spool.Config{Memory: memory}
	counts := tally.New(strings.Fields(names), room, true)
	t.Cleanup(counts.Close)
	var values []*batch.Column
	for range counts.Columns {
		values = append(values, batch.NewColumn("", sqltype.Type{Kind: sqltype.Bigint}))
	}
	for i := range rows {
		for j, v := range row(i) {
			if v == 0 {
				values[j].AppendNull()
			} else {
				values[j].AppendInt(int64(v))
			}
		}
	}
	must(t, counts.Add(t.Context(), &batch.Batch{Columns: values, Lines: make([]int64, rows)}))
	must(t, counts.Seal())
	var columns []*describe.Column
	for _, c := range counts.Columns {
		described, err := describe.Describe(t.Context(), c, describe.Source{}, room)
		must(t, err)
		columns = append(columns, described)
	}
	table, err := NewTable(t.Context(), columns, counts.CodedRows(), counts.Rows)
	must(t, err)
	findings, err := Find(t.Context(), table, depth)
	must(t, err)
	report := &profilev1.Table{}
	findings.Report(table, report)
	return report, &Relation{Columns: columns, Keys: findings.Keys}
}

// lines spells the findings whose percent passes a test.
func lines(report *profilev1.Table, wanted func(percent float64) bool) (found []string) {
	for _, k := range report.Keys {
		if wanted(k.Percent) {
			found = append(found, fmt.Sprint(k.Columns, " key ", k.Percent))
		}
	}
	for _, d := range report.Dependencies {
		if wanted(d.Percent) {
			found = append(found, fmt.Sprint(d.Determinant, " ", d.Dependent, " ", d.Percent))
		}
	}
	slices.Sort(found)
	return found
}

func exact(percent float64) bool { return percent == 100 }

func TestAgainstEverySubset(outer *testing.T) {
	const width = 5
	rapid.Check(outer, func(t *rapid.T) {
		rows := rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, 3), width, width), 2, 14).Draw(t, "rows")
		distinct := func(set int) int {
			seen := map[[width]int]bool{}
			for _, row := range rows {
				var key [width]int
				for c := range width {
					key[c] = row[c] * (set >> c & 1)
				}
				seen[key] = true
			}
			return len(seen)
		}
		var want []string
		for set := range 1 << width {
			names := []string{}
			for rest := uint(set); rest != 0; rest &= rest - 1 {
				names = append(names, strconv.Itoa(bits.TrailingZeros(rest)))
			}
			note := func(what string, holds func(set int) bool) {
				minimal := holds(set)
				for c := range width {
					minimal = minimal && (set>>c&1 == 0 || !holds(set&^(1<<c)))
				}
				if minimal {
					want = append(want, fmt.Sprint(names, " ", what, " 100"))
				}
			}
			note("key", func(set int) bool { return distinct(set) == len(rows) })
			for c := range width {
				if set>>c&1 == 0 {
					note(strconv.Itoa(c), func(set int) bool { return distinct(set) == distinct(set|1<<c) })
				}
			}
		}
		slices.Sort(want)
		report, _ := find(outer, "0 1 2 3 4", len(rows), 0, new(int32), func(i int) []int { return rows[i] })
		if got := lines(report, exact); !slices.Equal(got, want) {
			t.Fatalf("got  %q\nwant %q", got, want)
		}
	})
}

func TestNearFindings(t *testing.T) {
	report, _ := find(t, "order line city", 1000, 0, nil, func(i int) []int {
		switch i {
		case 7:
			return []int{1, 7, 1}
		case 15:
			return []int{2, 6, 99}
		}
		return []int{1 + i/10, 1 + i%10, 1 + i/10%7}
	})
	got := lines(report, func(p float64) bool { return p < 100 })
	if want := []string{"[order line] key 99.8", "[order] city 99.9"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestASampleNeverClaimsWhatItCannotKnow(t *testing.T) {
	report, _ := find(t, "id a b", 20_000, 200_000, nil, func(i int) []int {
		if i == 1 {
			return []int{2, 2, 77}
		}
		return []int{i + 1, 1 + i%50, 1 + i%50}
	})
	if got, want := lines(report, exact), []string{"[id] a 100", "[id] b 100", "[id] key 100"}; !slices.Equal(got, want) || report.SampledRows == nil {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAWideTableStopsEarly(t *testing.T) {
	var names []string
	for i := range 120 {
		names = append(names, fmt.Sprint("c", i))
	}
	random := rand.New(rand.NewPCG(1, 1))
	report, _ := find(t, strings.Join(names, " "), 200, 0, nil, func(int) []int { return random.Perm(1000)[:len(names)] })
	if report.MaxDeterminant != 1 {
		t.Errorf("went to depth %d, for %d dependencies", report.MaxDeterminant, len(report.Dependencies))
	}
}

func TestReferences(t *testing.T) {
	_, customers := find(t, "id", 20_000, 0, nil, func(i int) []int { return []int{i + 1} })
	_, orders := find(t, "id customer_id quantity", 30_000, 0, nil, func(i int) []int { return []int{i + 1, i % 20_004, 1 + i%9} })
	customers.Name, orders.Name = "dw.customers", "dw.orders"
	likely, _, err := References(t.Context(), []*Relation{customers, orders})
	must(t, err)
	var got []string
	for _, r := range likely {
		got = append(got, fmt.Sprintln(r.Column, r.ToTable, r.Percent, r.Orphans, len(r.OrphanValues), r.Cardinality, r.Coverage))
	}
	if want := []string{"customer_id dw.customers 99.99 3 3 N:1 100\n"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
