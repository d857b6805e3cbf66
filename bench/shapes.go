package main

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

func init() {
	workloads = append(workloads,
		workload{name: "shapes", about: "other shapes of data and of work", run: shapes},
		workload{name: "many", about: "many small steps, and the private warehouse's start", run: manySteps},
		workload{name: "scale", about: "ten times the rows, with a memory budget of 1 GB", slow: true, run: tenfold},
	)
}

func letters(r *rand.Rand, n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = 'a' + byte(r.IntN(26))
	}
	return string(text)
}

// generated gives a folder with one day's file, named as the subscribers' are.
func (b *bench) generated(name, header string, rows int, row func(r *rand.Rand, n int) string) string {
	return b.folder(name, func(dir string) {
		r := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // The data must repeat.
		create(snapshotFile(dir, 1), func(w *bufio.Writer) {
			get(w.WriteString(header + "\n"))
			for n := range rows {
				get(w.WriteString(row(r, n) + "\n"))
			}
		})
	})
}

// shape times day 1 of a table on top of an earlier load of the same file, and checks one count.
func (b *bench) shape(name, dir, types, settings, count string, want int) {
	p := b.newProject(fmt.Sprintf("name: bench\ntables:\n  dw.t: {from: {file: %q}, columns: {%s}, %s}\n", snapshotFile(dir, 1), types, settings))
	db, n := b.newDatabase(), 1
	output(p.sluice(db, "run", "--date", day(n)))
	b.settle(db)
	b.measure(side{name, func() *exec.Cmd { n++; return p.sluice(db, "run", "--date", day(n)) }})
	b.expect(name+": "+count, b.sql(db.url, `select `+count+` from sluice.step_log order by started_at desc limit 1`), strconv.Itoa(want))
	b.dropDatabases()
}

func shapes(b *bench) {
	const full = `load: {mode: full}`
	plain := b.subscribers()
	b.shape("a full load", plain, subscriberTypes, full, "rows_loaded", b.rows)
	b.shape("with two exprs and two checks", plain, subscriberTypes+`, taxed: {type: "numeric(12,2)", expr: "round(balance * 1.06, 2)"}, `+
		`label: {type: text, expr: "upper(plan) + '-' + left(phone, 3)"}`,
		full+`, rules: {dates: {check: "changed_at >= opened_on"}, rich: {check: "!vip || balance >= 0"}}`, "rows_loaded", b.rows)
	dirty := b.folder("dirty", func(dir string) {
		n := 0
		rewrite(snapshotFile(plain, 1), snapshotFile(dir, 1), func(line string) string {
			if n++; n%10 == 0 {
				return line + "x"
			}
			return line
		})
	})
	b.shape("with 10% bad rows", dirty, subscriberTypes, full+`, bad_rows: reject`, "rows_rejected", b.rows/10)
	for _, key := range []string{"user_id", "phone, name, user_id"} {
		b.shape("a history keyed by "+key, plain, subscriberTypes, `key: [`+key+`], load: {mode: history}`, "unchanged", b.rows)
	}
	b.shape("a history keyed by text", plain, strings.Replace(subscriberTypes, "bigint", "text", 1), historySettings, "unchanged", b.rows)
	wideShape(b)
	long := b.generated("long", "id,body", b.rows/80, func(r *rand.Rand, n int) string {
		return fmt.Sprintf(`%d,"%s"`, n, strings.Repeat(letters(r, 95)+`, ""`+"\n", 100))
	})
	b.shape(fmt.Sprint(b.rows/80, " rows of 10 kB of text"), long, "id: integer, body: text", full, "rows_loaded", b.rows/80)
	similarShape(b)
}

func wideShape(b *bench) {
	var header, types []string
	for i := range 300 {
		header = append(header, fmt.Sprint("c", i))
		types = append(types, fmt.Sprintf("c%d: %s", i, []string{"integer", "text", `"numeric(8,2)"`}[i%3]))
	}
	dir := b.generated("wide", strings.Join(header, ","), b.rows/20, func(r *rand.Rand, n int) string {
		cells := make([]string, 100)
		for i := range cells {
			cells[i] = fmt.Sprintf("%d,%s,%d.%02d", n+i, letters(r, 8), r.IntN(100000), r.IntN(100))
		}
		return strings.Join(cells, ",")
	})
	b.shape(fmt.Sprint(b.rows/20, " rows of 300 columns"), dir, strings.Join(types, ", "), `load: {mode: full}`, "rows_loaded", b.rows/20)
	b.shape("the same as a history", dir, strings.Join(types, ", "), `key: [c0], load: {mode: history}`, "unchanged", b.rows/20)
}

func similarShape(b *bench) {
	allowed, r := make([]string, 10_000), rand.New(rand.NewPCG(3, 4)) //nolint:gosec // The data must repeat.
	for i := range allowed {
		allowed[i] = "x" + letters(r, 11)
	}
	dir := b.generated("similar", "id,place", b.rows, func(r *rand.Rand, n int) string {
		place := []byte(allowed[r.IntN(len(allowed))])
		if n%50 == 0 {
			place[r.IntN(len(place))] = '0' + byte(r.IntN(10))
		}
		return fmt.Sprintf("%d,%s", n, place)
	})
	b.shape("2% repaired from 10,000 values", dir, "id: integer, place: text",
		`load: {mode: full}, rules: {known: {column: place, cleanse: similarity, in: [`+strings.Join(allowed, ", ")+`]}}`, "rows_corrected", b.rows/50)
}

func manySteps(b *bench) {
	const tables, days = 200, 365
	text := "name: bench\ntables:\n"
	for i := range tables {
		text += fmt.Sprintf("  dw.t%d: {from: {file: t.csv}, columns: {id: integer, v: text}, key: [id], load: {mode: %s}}\n", i, []string{"history", "full", "events"}[i%3])
	}
	wide := b.newProject(text)
	wide.write("t.csv", "id,v\n1,a\n2,b\n")
	long := b.newProject("name: bench\ntables:\n  dw.t: {from: {file: \"t_{date}.csv\"}, key: [id], load: {mode: history}}\n")
	for n := range days {
		long.write(time.Date(2025, 1, 1+n, 0, 0, 0, 0, time.UTC).Format("t_20060102.csv"), fmt.Sprintf("id,v\n1,a\n2,%d\n", n))
	}
	var (
		start     = wide.empty()
		db, dates database
	)
	b.measure(
		side{"200 small tables, made", func() *exec.Cmd { b.renew(&db, start); return wide.sluice(db, "run", "--date", day(1)) }},
		side{"200 small tables, the next day", func() *exec.Cmd { return wide.sluice(db, "run", "--date", day(2)) }},
		side{"a backfill of 365 dates", func() *exec.Cmd {
			b.renew(&dates, start)
			return long.sluice(dates, "run", "--from", "20250101", "--to", "20251231")
		}})
	b.expect("the steps", b.sql(db.url, `select count(*) from sluice.step_log where state = 'succeeded'`), strconv.Itoa(2*tables))
	b.expect("the versions", b.sql(dates.url, `select count(*) from dw.t`), strconv.Itoa(days+1))
	private := func() *exec.Cmd { return long.sluice(database{}, "run", "--date", "20250101") }
	b.measure(
		side{"a run that makes the private warehouse", func() *exec.Cmd { must(os.RemoveAll(filepath.Join(long.dir, ".sluice"))); return private() }},
		side{"a run that starts and stops it", private})
}

func tenfold(b *bench) {
	var times [2][]timing
	for i, dir := range []string{b.subscribers(), b.subscribers("-rows", strconv.Itoa(10*b.rows))} {
		history, full := b.subscriberProject(dir, historySettings), b.subscriberProject(dir, `key: [user_id], load: {mode: full}`)
		history.env = []string{"SLUICE_MEMORY=1GB"}
		size, empty := []string{"1x", "10x"}[i], history.empty()
		var db, other database
		times[i] = b.measure(
			side{size + ", a keyed full load", func() *exec.Cmd { b.renew(&other, empty); return full.sluice(other, "run", "--date", day(1)) }},
			side{size + ", a history's first day", func() *exec.Cmd { b.renew(&db, empty); return history.sluice(db, "run", "--date", day(1)) }},
			side{size + ", its second", func() *exec.Cmd { b.settle(db); return history.sluice(db, "run", "--date", day(2)) }})
		b.agree(db, `select `+subscriberColumns+` from dw.t_as_of('2026-07-01')`, other, `select `+subscriberColumns+` from dw.t`)
		b.dropDatabases()
	}
	for i, name := range []string{"the full load", "the first day", "the second day"} {
		costs(name, times[1][i], times[0][i], 12)
	}
}
