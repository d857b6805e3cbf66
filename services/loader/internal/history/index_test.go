package history

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-etl/sluice/internal/spool"
	"github.com/sluice-etl/sluice/services/loader/internal/timeline"
)

func keyHash(key string) uint64 { return shorten([]byte(key)).hash() }

// Whatever share of the index is evicted, each key's versions are found once, and no other key finds any.
func TestIndexFindsWhatWasAdded(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(rt, "seed"), 0)) //nolint:gosec // The data must repeat.
		x := &index{room: spool.Config{Dir: t.TempDir(), Memory: rapid.Int64Range(1, 4<<20).Draw(rt, "memory")}}
		defer x.close()
		keys, want := rapid.IntRange(1, 2000).Draw(rt, "keys"), map[string][]timeline.Ref{}
		keyOf := func(n int) string {
			// Some keys are larger than a block, and many fill one quickly.
			return fmt.Sprint(n, ";", strings.Repeat("\x00", []int{0, 3, 200, 2400}[n%4]+blockBytes*max(1-n%500, 0)))
		}
		for n := range 2 * keys {
			key := keyOf(random.IntN(keys))
			v := timeline.Version{Opened: timeline.Past, Ref: timeline.Ref(n + 2)}
			if want[key] != nil || random.IntN(4) == 0 {
				v.Opened = timeline.At(1, int32(n+1))
			}
			if want[key] = append(want[key], v.Ref); x.add([]byte(key), v) != nil {
				rt.Fatal("an entry was refused")
			}
			if x.size > x.room.Budget() {
				rt.Fatalf("%d bytes are in memory", x.size)
			}
		}
		byShard := map[*shard][]string{}
		for n := range keys + 50 {
			s := x.shardOf(keyHash(keyOf(n)))
			byShard[s] = append(byShard[s], keyOf(n))
		}
		check := func(shards []shard) {
			if err := x.build(); err != nil {
				rt.Fatal(err)
			}
			for i := range shards {
				s := &shards[i]
				for _, key := range byShard[s] {
					x.warm([]uint64{keyHash(key)})
					versions, _ := s.gather(s.find([]byte(key), keyHash(key)), nil, nil)
					var got []timeline.Ref
					for _, v := range versions {
						got = append(got, v.Ref)
					}
					if slices.Sort(got); !slices.Equal(got, want[key]) {
						rt.Fatalf("key %.8s has %v, not %v", key, got, want[key])
					}
				}
			}
		}
		check(x.shards[x.evicted:])
		for i := range x.evicted {
			if err := x.recall(&x.shards[i]); err != nil {
				rt.Fatal(err)
			}
			check(x.shards[i : i+1])
		}
	})
}
