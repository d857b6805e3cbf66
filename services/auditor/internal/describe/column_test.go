package describe

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/spool"
	"github.com/sluice-etl/sluice/internal/sqltype"
	"github.com/sluice-etl/sluice/services/auditor/internal/tally"
)

// profileOf describes some texts, of which the empty one is NULL.
func profileOf(t *testing.T, source Source, memory int64, values []string) (*Column, *tally.Table) {
	t.Helper()
	room := spool.Config{Dir: t.TempDir(), Memory: memory}
	table := tally.New([]string{"v"}, room, true)
	t.Cleanup(table.Close)
	for some := range slices.Chunk(values, 777) {
		c := batch.NewColumn("v", sqltype.Type{})
		for _, v := range some {
			if v == "" {
				c.AppendNull()
			} else {
				c.AppendString(v)
			}
		}
		if err := table.Add(t.Context(), &batch.Batch{Columns: []*batch.Column{c}, Lines: make([]int64, len(some))}); err != nil {
			t.Fatal(err)
		}
	}
	if err := table.Seal(); err != nil {
		t.Fatal(err)
	}
	c, err := Describe(t.Context(), table.Columns[0], source, room)
	if err != nil {
		t.Fatal(err)
	}
	return c, table
}

func TestTypes(t *testing.T) {
	for values, want := range map[string]string{
		"1|-20||3":                            "integer 100 -20 1 3",
		"9007199254740993|9007199254740992|1": "bigint 100 1 9007199254740990 9007199254740993",
		"0451|0452|0453":                      "text 100 0451  0453",
		"451|452|0453":                        "integer 66.6667 451 451.5 452",
		"1.5|10.25| 3 ":                       "numeric(4,2) 100 1.5 3 10.25",
		"1,5|1.234,5":                         "numeric(5,1) 100 1.5 618 1234.5",
		"1,234|2,345":                         "text 100 1,234  2,345",
		"12E3|NaN|+8613|inf|7-":               "text 100 +8613  inf",
		"1e+308|-1e+308|0|-0":                 "numeric(309,0) 100",
		"d41d8cd98f00b204e9800998ecf8427e":    "text 100",
		"Y|n|Y":                               "boolean 100",
		"0|1|1":                               "integer 100 0 1 1",
		"2026-07-02|2026/7/1|3.7.2026":        "date 100 2026-07-01 2026-07-02 2026-07-03",
		"03/04/2026|05/06/2026":               "text 100",
		"03/04/2026|25/06/2026":               "date 100 2026-04-03 2026-04-03 2026-06-25 [%d/%m/%Y]",
		"2026-07-01|2026-07-01 08:00":         "timestamp 100 2026-07-01 00:00:00",
		"2026-07-01T08:00:00+08:00":           "timestamptz 100 2026-07-01 00:00:00+00:00",
		"08:00|09:30:15":                      "time 100 08:00:00",
		"| ":                                  "text 100",
		"|":                                   "text 100",
	} {
		c, _ := profileOf(t, Source{}, 0, strings.Split(values, "|"))
		if got := fmt.Sprint(c.DominantType, " ", c.TypePercent, " ", c.GetMin(), " ", c.GetMedian(), " ", c.GetMax(), " ", c.Layouts); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %.200s, want %s", values, got, want)
		}
	}
}

func TestShapes(t *testing.T) {
	c, _ := profileOf(t, Source{}, 0, append(slices.Repeat([]string{"li@example.com", "王伟@example.com", "li@example.com"}, 20), "Ab-12"))
	got := fmt.Sprintln(c.MinLength, c.DominantLength, c.MaxLength, c.Format.Name, c.Format.Percent, c.Domain.Values,
		c.Patterns[1].Pattern, c.Patterns[2].Regex, c.Frequencies[0].Count)
	if want := `5 14 14 email 98.3607 [li@example.com 王伟@example.com] L@a.a \p{Lu}+\p{Ll}+-\d{2} 40` + "\n"; got != want {
		t.Errorf("got %swant %s", got, want)
	}
}

// The figures and the codes are those of a plain count, whether or not the values spill and the rows are sampled.
func TestAgainstAPlainCount(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		rows, span := rapid.SampledFrom([]int{1, 2, 7, 100, 101, 3000, 20_000}).Draw(t, "rows"), rapid.SampledFrom([]int{2, 50, 30_000, 1 << 40}).Draw(t, "span")
		values, counts, numbers, sum := []string{""}, map[string]int64{}, []float64{}, 0.0
		for range rows {
			n := random.IntN(span) - span/3
			values, numbers, sum = append(values, strconv.Itoa(n)), append(numbers, float64(n)), sum+float64(n)
			counts[strconv.Itoa(n)]++
		}
		slices.Sort(numbers)
		c, table := profileOf(outer, Source{}, rapid.SampledFrom([]int64{0, 200_000}).Draw(t, "memory"), values)
		var inBuckets, most int64
		for _, b := range c.Histogram {
			inBuckets += b.Count
		}
		for _, count := range counts {
			most = max(most, count)
		}
		got := fmt.Sprintln(c.Distinct, c.Nulls, c.GetMin(), c.GetMax(), c.GetMedian(), inBuckets, c.Frequencies[0].Count)
		want := fmt.Sprintln(len(counts), 1, int(numbers[0]), int(numbers[rows-1]), spellNumber((numbers[(rows-1)/2]+numbers[rows/2])/2), rows, most)
		if got != want || math.Abs(c.GetMean()-sum/float64(rows)) > 1e-9*float64(span) {
			t.Fatalf("got %swant %s", got, want)
		}
		codeOf, valueOf := map[string]uint32{"": 0}, map[uint32]string{0: ""}
		for i, code := range c.Tally.Codes {
			v := values[i*int(table.Stride)]
			if _, seen := codeOf[v]; !seen && valueOf[code] == "" && code != 0 {
				codeOf[v], valueOf[code] = code, v
			}
			if codeOf[v] != code || valueOf[code] != v || code > c.Tally.MaxCode {
				t.Fatalf("row %d: %q has the code %d", i, v, code)
			}
		}
		if len(c.Tally.Codes) != table.CodedRows() {
			t.Fatal(len(c.Tally.Codes), "codes")
		}
	})
}
