package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sluice-etl/sluice/internal/date"
	loaderv1 "github.com/sluice-etl/sluice/proto/sluice/loader/v1"
	runv1 "github.com/sluice-etl/sluice/proto/sluice/run/v1"
)

// So many changes are written from the backlog in many rounds, and the small budget holds a part of the keys.
func TestHistoryWithNearlyEveryRowChanged(t *testing.T) {
	t.Parallel()
	const (
		rows  = 150_000
		table = `dw.t: {from: {file: in.csv}, columns: {id: integer, v: integer}, key: [id], load: {mode: history}}`
	)
	r := startLoader(t, 2<<20)
	for day := range 2 {
		var text strings.Builder
		text.WriteString("id,v\n")
		for n := range rows {
			id := n*7919%rows + 100*day
			fmt.Fprintf(&text, "%d,%d\n", id, id+day*min(id%100, 1))
		}
		r.write("in.csv", text.String())
		r.load(table, july1+date.Date(day))
	}
	r.expect(`select dat_eff_date, dat_exp_date, count(*), sum(v - id) from dw.t group by 1, 2 order by 1, 2`,
		"2026-07-01,2026-07-02,148501,0\n2026-07-01,2999-12-31,1499,0\n2026-07-02,2999-12-31,148501,148500")
	outcome, err := outcomeOf(t.Context(), r.client.Inspect, &loaderv1.InspectRequest{Target: r.target(table, july1)})
	if outcome.GetState() != runv1.State_STATE_SUCCEEDED {
		t.Errorf("the audit gave %v, %v", outcome, err)
	}
}

// A trigger holds the writer up, so that most changes are written in one round, with a second session's help.
// The table has a column that the load adds, one that it widens, and one that is the user's.
func TestAHistoryTakesALargeChangeThroughAScratchTable(t *testing.T) {
	t.Parallel()
	const (
		rows   = 120_000
		first  = `dw.t: {from: {file: in.csv}, columns: {old: text, v: integer, id: integer}, key: [id], load: {mode: history}}`
		second = `dw.t: {from: {file: in.csv}, columns: {new: text, id: integer, old: text, v: bigint}, key: [id], load: {mode: history}}`
	)
	r := startLoader(t, 0)
	write := func(day int, more string) {
		text := []byte("id,v,old,new\n")
		for n := range rows {
			id := n * 7919 % rows
			text = fmt.Appendf(text, "%d,%d,a,b\n", id, id+day)
		}
		r.write("in.csv", string(text)+more)
	}
	write(0, "")
	r.load(first, july1)
	_, err := r.pool.Exec(t.Context(), `alter table dw.t add mine integer default 7;
		create sequence calls; create sequence inserted;
		create function watch() returns trigger language plpgsql as $$ begin
			if nextval('calls') = 1 then perform pg_sleep(1); end if;
			if starts_with(current_query(), 'insert') then perform nextval('inserted'); end if;
			return new;
		end $$;
		create trigger watch before insert on dw.t for each row when (new.dat_eff_date > '2026-07-01') execute function watch()`)
	must(t, err)
	const (
		versions = `select dat_exp_date, old, to_jsonb(t) ->> 'new', mine, count(*), sum(v - id) from dw.t group by 1, 2, 3, 4 order by 1`
		scratch  = `select (select last_value > 1 from inserted), count(*) from pg_class where relname ~ '^s\d+_\d+_\d+$'`
	)
	write(1, "")
	r.load(second, july1+1)
	r.expect(scratch, "t,0")
	const want = "2026-07-02,a,~,7,120000,0\n2999-12-31,a,b,7,120000,120000"
	r.expect(versions, want)

	_, err = r.pool.Exec(t.Context(), `alter sequence calls restart; alter sequence inserted restart`)
	must(t, err)
	write(2, "-1,0,a,b\n-1,1,a,b\n")
	outcome, err := outcomeOf(t.Context(), r.client.Load, &loaderv1.LoadRequest{Target: r.target(second, july1+2)})
	if outcome.GetState() != runv1.State_STATE_BLOCKED {
		t.Errorf("a repeated key gave %v, %v", outcome, err)
	}
	r.expect(`select count(*) from pg_class where relname ~ '^s\d+_\d+_\d+$'`, "0")
	r.expect(versions, want)
}

// Whether all, some or none of the keys fit in memory, dates loaded out of order and with rejected rows give what the
// files say. A user's trigger that mirrors the table needs each version deleted before it is put back.
func TestLargeHistoryUnderAnyBudget(t *testing.T) {
	t.Parallel()
	const (
		keys, days = 12_000, 4
		table      = `dw.t: {from: {file: "in_{date}.csv"}, columns: {id: bigint, v: integer}, key: [id], load: {mode: history}, bad_rows: reject}`
	)
	for _, memory := range []int64{0, 300 << 10, 1} {
		t.Run(fmt.Sprint(memory), func(t *testing.T) {
			t.Parallel()
			r, random := startLoader(t, memory), rand.New(rand.NewPCG(1, 2)) //nolint:gosec // The data must repeat.
			state, want := map[int]int{}, make([]string, days)
			for day := range days {
				text, sum := []byte("id,v\n"), 0
				for _, id := range random.Perm(keys) {
					switch n := random.IntN(100); {
					case n < 5:
						delete(state, id)
					case n < 6:
						text = fmt.Appendf(text, "%d,bad\n", id<<8)
					default:
						state[id] = max(n-90, 0)
						text = fmt.Appendf(text, "%d,%d\n", id<<8, state[id])
					}
				}
				for id, v := range state {
					sum += id << 8 * (v + 1)
				}
				want[day] = fmt.Sprintf("%d,%d", len(state), sum)
				r.write(fmt.Sprintf("in_2026070%d.csv", day+1), string(text))
			}
			r.load(table, july1+1)
			_, err := r.pool.Exec(t.Context(), `create table mirror as select id, dat_eff_date, dat_exp_date from dw.t;
				alter table mirror add primary key (id, dat_eff_date) deferrable initially deferred;
				create function mirror() returns trigger language plpgsql as $$ begin
					delete from mirror where (id, dat_eff_date) = (old.id, old.dat_eff_date);
					insert into mirror select new.id, new.dat_eff_date, new.dat_exp_date where tg_op = 'INSERT';
					return null;
				end $$;
				create trigger mirror after insert or delete on dw.t for each row execute function mirror()`)
			must(t, err)
			for _, day := range []date.Date{3, 0, 2, 1} {
				r.load(table, july1+day)
			}
			for day := range days {
				r.expect(fmt.Sprintf(`select count(*), sum(id * (v + 1)) from dw.t_as_of('%s')`, july1+date.Date(day)), want[day])
			}
			r.expect(`select count(*) from dw.t full join mirror m using (id, dat_eff_date, dat_exp_date) where t.id is null or m.id is null`, "0")
		})
	}
}
