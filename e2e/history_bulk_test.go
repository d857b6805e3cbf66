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
