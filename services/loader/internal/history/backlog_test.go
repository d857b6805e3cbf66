package history

import (
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-etl/sluice/internal/spool"
	"github.com/sluice-etl/sluice/services/loader/internal/timeline"
)

// However adding and taking interleave, each edit comes out once, and no row before the version that it displaces.
func TestBacklogClosesBeforeItOpens(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(rt, "seed"), 0)) //nolint:gosec // The data must repeat.
		b := newBacklog(spool.Config{Dir: t.TempDir(), Memory: rapid.Int64Range(1, 16<<20).Draw(rt, "memory")})
		defer b.close()
		pages := rapid.SampledFrom([]int{1, 3 * regionPages, 1 << 30}).Draw(rt, "pages")
		// A row starts with its number and the Ref that it displaces.
		toClose, toOpen, made := map[timeline.Ref]bool{}, map[uint64]int{}, uint64(0)
		take := func() {
			round, err := b.take()
			if err != nil {
				rt.Fatal(err)
			}
			for i, ref := range round.closing {
				if !toClose[ref] || i > 0 && ref < round.closing[i-1] {
					rt.Fatalf("%x is closed twice or out of order", ref)
				}
				delete(toClose, ref)
			}
			for i, at := range round.opening {
				row := round.pieces[at.piece][at.start:at.end]
				if toOpen[le.Uint64(row)] != len(row) || toClose[timeline.Ref(le.Uint64(row[8:]))] || i > 0 && at.rank < round.opening[i-1].rank {
					rt.Fatalf("row %d is cut, repeated, early or out of order", le.Uint64(row))
				}
				delete(toOpen, le.Uint64(row))
			}
		}
		for range rapid.IntRange(1, 12).Draw(rt, "jobs") {
			var job partitionEdits
			for range random.IntN(400) {
				made++
				kind, old := random.IntN(4), timeline.Ref(0)
				if kind > 0 {
					old = timeline.Ref(random.IntN(pages))<<16 | timeline.Ref(made)
					job.removed, toClose[old] = append(job.removed, old), true
				}
				if kind < 3 {
					toOpen[made] = 16 + random.IntN(2000) + pieceBytes*max(1-random.IntN(500), 0)
					job.rows = append(le.AppendUint64(le.AppendUint64(job.rows, made), uint64(old)), make([]byte, toOpen[made]-16)...)
					job.added = append(job.added, addedRow{len(job.rows), random.Uint64(), old})
				}
			}
			if err := b.add(&job); err != nil {
				rt.Fatal(err)
			}
			if random.IntN(4) == 0 {
				take()
			}
		}
		for !b.empty() {
			take()
		}
		if len(toClose)+len(toOpen) > 0 {
			rt.Fatalf("%d closings and %d rows were lost", len(toClose), len(toOpen))
		}
	})
}
