package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
)

func init() {
	workloads = append(workloads,
		workload{name: "rules", about: "eleven rules over a CSV file, alone and as part of a load", run: elevenRules},
		workload{name: "cores", about: "the eleven rules on one core, and on more", run: moreCores},
		workload{name: "profile", about: "a column profile with exact distinct counts", run: columnProfile},
	)
}

// rules has each of the eleven as the project and as SQL write it; the SQL counts the rows that fail.
var rules = []struct{ name, rule, sql string }{
	{"a_id", `column: user_id, not_null: true`, `count(*) - count(user_id)`},
	{"b_name", `column: name, not_null: true`, `count(*) - count(name)`},
	{"c_phone", `column: phone, not_null: true`, `count(*) - count(phone)`},
	{"d_email", `column: email, not_null: true`, `count(*) - count(email)`},
	{"e_unique", `column: user_id, unique: true`, `count(user_id) - count(distinct user_id)`},
	{"f_status", `column: status, in: [A, B]`, `count_if(status not in ('A', 'B'))`},
	{"g_plan", `column: plan, in: [basic, family, business, student, unlimited, prepaid]`,
		`count_if(plan not in ('basic', 'family', 'business', 'student', 'unlimited', 'prepaid'))`},
	{"h_city", `column: city_code, in: [451, 452, 453, 454, 455, 456, 457, 458, 459, 460, 461, 462]`,
		`count_if(city_code not in (451, 452, 453, 454, 455, 456, 457, 458, 459, 460, 461, 462))`},
	{"i_balance", `column: balance, between: [0, 1990]`, `count_if(balance not between 0 and 1990)`},
	{"j_email", `column: email, matches: '[^@ ]+@[^@ ]+\.[a-z]+'`, `count_if(not regexp_full_match(email, '[^@ ]+@[^@ ]+\.[a-z]+'))`},
	{"k_phone", `column: phone, matches: '1[3-7][0-9]{9}'`, `count_if(not regexp_full_match(phone, '1[3-7][0-9]{9}'))`},
}

// duckDB prepares a query over a snapshot, or gives nil if DuckDB is not on the PATH.
func (b *bench) duckDB(selectList []string, file string) func() *exec.Cmd {
	if _, err := exec.LookPath("duckdb"); err != nil {
		fmt.Fprintln(os.Stderr, "  duckdb is not on the PATH, so its side is left out; conda-forge has it as duckdb-cli")
		return nil
	}
	types := strings.NewReplacer(`"`, "", ": ", ": '", ", ", "', ").Replace(subscriberTypes) + "'"
	sql := fmt.Sprintf(`select %s from read_csv('%s', header = true, auto_detect = false, columns = {%s})`, strings.Join(selectList, ", "), file, types)
	return func() *exec.Cmd { return exec.CommandContext(b.ctx, "duckdb", "-list", "-noheader", "-c", sql) }
}

// judgedProject is a full load with the eleven rules.
func (b *bench) judgedProject() *project {
	var written []string
	for _, r := range rules {
		written = append(written, fmt.Sprintf("%s: {%s, on_fail: ignore}", r.name, r.rule))
	}
	return b.subscriberProject(b.subscribers(), `load: {mode: full}, rules: {`+strings.Join(written, ", ")+`}`)
}

func moreCores(b *bench) {
	p := b.judgedProject()
	db := p.empty()
	var sides []side
	for cores := 1; cores <= runtime.NumCPU(); cores *= 2 {
		sides = append(sides, side{fmt.Sprint("--dry-run, GOMAXPROCS=", cores), func() *exec.Cmd {
			p.env = []string{fmt.Sprint("GOMAXPROCS=", cores)}
			return p.sluice(db, "run", "--date", day(1), "--dry-run")
		}})
	}
	t := b.measure(sides...)
	b.expect("the different verdicts", b.sql(db.url, `select count(distinct (rule, rows_failed)) from sluice.rule_scores`), strconv.Itoa(len(rules)))
	fmt.Printf("  => %.2fx as fast on the most cores as on one\n", t[0].wall.Seconds()/t[len(t)-1].wall.Seconds())
}

func elevenRules(b *bench) {
	var counts []string
	for _, r := range rules {
		counts = append(counts, r.sql)
	}
	dir := b.subscribers()
	plain, judged := b.subscriberProject(dir, `load: {mode: full}`), b.judgedProject()
	db := plain.empty()
	run := func(p *project, args ...string) func() *exec.Cmd {
		return func() *exec.Cmd { return p.sluice(db, append([]string{"run", "--date", day(1)}, args...)...) }
	}
	if duck := b.duckDB(counts, snapshotFile(dir, 1)); duck != nil {
		t := b.measure(side{"sluice, --dry-run", run(judged, "--dry-run")}, side{"DuckDB", duck})
		b.expect("the failures of each rule", b.sql(db.url, `select string_agg(rows_failed::text, '|' order by rule) from sluice.rule_scores
			where step_id = (select max(step_id) from sluice.rule_scores)`), t[1].output)
		faster(t[0], t[1], 1)
	}
	output(run(plain)())
	t := b.measure(side{"a full load with the rules", run(judged)}, side{"a full load without them", run(plain)})
	costs("with the rules against without", t[0], t[1], 1.25)
}

func columnProfile(b *bench) {
	file := snapshotFile(b.subscribers(), 1)
	columns := strings.Split(subscriberColumns, ", ")
	var figures, more []string
	for _, c := range columns {
		figures = append(figures, fmt.Sprintf(`count(distinct %[1]s), count(*) - count(%[1]s)`, c))
		more = append(more, fmt.Sprintf(`min(%[1]s), max(%[1]s), min(length(%[1]s::text)), max(length(%[1]s::text))`, c))
	}
	for _, c := range []string{"user_id", "city_code", "balance"} {
		more = append(more, fmt.Sprintf(`avg(%[1]s), median(%[1]s), stddev(%[1]s)`, c))
	}
	duck := b.duckDB(append(figures, more...), file)
	if duck == nil {
		return
	}
	p := b.newProject("name: bench\n")
	must(os.Remove(filepath.Join(p.dir, "sluice.yaml")))
	db := b.newDatabase()
	profile := func(args ...string) func() *exec.Cmd {
		return func() *exec.Cmd {
			return p.sluice(db, append([]string{"profile", file, "--format", "json"}, args...)...)
		}
	}
	t := b.measure(side{"sluice, columns only", profile("--columns-only")}, side{"DuckDB", duck}, side{"sluice, with keys and dependencies", profile()})
	var result struct {
		Tables []struct {
			Columns []struct{ Distinct, Nulls json.Number }
		}
	}
	must(json.Unmarshal([]byte(t[0].output), &result))
	var ours []string
	for _, c := range result.Tables[0].Columns {
		ours = append(ours, c.Distinct.String(), c.Nulls.String())
	}
	b.expect("the distinct values and NULLs of each column", strings.Join(ours, "|"), strings.Join(strings.Split(t[1].output, "|")[:2*len(columns)], "|"))
	faster(t[0], t[1], 1.2)
}
