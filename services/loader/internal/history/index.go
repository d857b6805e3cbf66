package history

import (
	"runtime"
	"unsafe"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-etl/sluice/internal/fault"
	"github.com/sluice-etl/sluice/internal/spool"
	"github.com/sluice-etl/sluice/services/loader/internal/timeline"
)

const (
	shardBits = 7
	// shardMemory is how much of each of an evicted shard's spools stays in memory.
	shardMemory = 64 << 10
	// stride is how many lookups are started together, so that their cache misses overlap.
	stride = 64
)

// index finds a key's entries. It keeps as many shards in memory as fit, and evicts the others to disk.
// The caller must close it.
type index struct {
	room   spool.Config
	shards [1 << shardBits]shard
	// evicted counts the first shards, which are on disk.
	evicted int
	size    int64
	memory  arena
	// free has the blocks of evicted shards.
	free    [][]byte
	scratch entry
	// warmed keeps the compiler from dropping warm's reads.
	warmed uint32
}

func (x *index) shardOf(hash uint64) *shard { return &x.shards[hash>>(64-shardBits)] }

func (x *index) add(key []byte, v timeline.Version) error {
	short := shorten(key)
	x.scratch = appendEntry(x.scratch[:0], short, v)
	s := x.shardOf(short.hash())
	if s.stored != nil {
		return s.stored.Append(x.scratch)
	}
	err := x.keep(s, x.scratch)
	// A third of the budget is left to the backlog and the batches in flight.
	for err == nil && x.size > x.room.Budget()/3*2 {
		err = x.evict(&x.shards[x.evicted])
		x.evicted++
	}
	return err
}

func (x *index) keep(s *shard, e entry) error {
	if n := len(s.blocks); n == 0 || len(s.blocks[n-1])+len(e) > cap(s.blocks[n-1]) {
		if n == maxBlocks {
			return fault.New(fault.Refused, "too_many_keys", "a history's keys and hashes may take %d GiB", len(x.shards)*4)
		}
		block, err := x.block(len(e))
		if err != nil {
			return err
		}
		s.blocks = append(s.blocks, block[:0])
	}
	last := &s.blocks[len(s.blocks)-1]
	*last = append(*last, e...)
	size := int64(len(e) + slotBytes)
	s.count, s.size, x.size = s.count+1, s.size+size, x.size+size
	return nil
}

func (x *index) block(least int) ([]byte, error) {
	last := len(x.free) - 1
	if last < 0 || least > blockBytes {
		return x.memory.take(max(least, blockBytes))
	}
	block := x.free[last][:0:blockBytes]
	x.free = x.free[:last]
	return block, nil
}

func (x *index) evict(s *shard) error {
	kept := *s
	*s = shard{stored: x.room.New(shardMemory), incoming: x.room.New(shardMemory)}
	x.free, x.size = append(x.free, kept.blocks...), x.size-kept.size
	return kept.each(func(_ address, e entry) error { return s.stored.Append(e) })
}

// recall empties the memory, and brings an evicted shard's entries back into it.
func (x *index) recall(s *shard) error {
	for i := range x.shards {
		other := &x.shards[i]
		*other = shard{stored: other.stored, incoming: other.incoming}
	}
	x.memory.release()
	x.free, x.size = nil, 0
	defer s.stored.Close()
	return s.stored.Each(func(e []byte) error { return x.keep(s, e) })
}

// build makes the entries in memory findable.
func (x *index) build() error {
	var linking errgroup.Group
	linking.SetLimit(runtime.GOMAXPROCS(0))
	defer linking.Wait() //nolint:errcheck // Linking never fails.
	for i := range x.shards {
		s := &x.shards[i]
		if s.count == 0 {
			continue
		}
		room, err := x.memory.take((s.count + 1) * slotBytes)
		if err != nil {
			return err
		}
		s.slots = unsafe.Slice((*uint32)(unsafe.Pointer(&room[0])), len(room)/4)
		linking.Go(func() error { s.link(); return nil })
	}
	return nil
}

// warm reads the slots and first entries of up to stride keys into the processor's cache.
func (x *index) warm(hashes []uint64) {
	var (
		likely [stride]entry
		n      int
		sum    uint32
	)
	for _, hash := range hashes {
		if s := x.shardOf(hash); len(s.slots) > 0 {
			sum += s.slots[s.home(hash)]
		}
	}
	for _, hash := range hashes {
		if s := x.shardOf(hash); len(s.slots) > 0 {
			if slot := s.slots[s.probe(s.home(hash), hash)]; slot != 0 {
				likely[n], n = s.at(address(slot&s.mask)), n+1
			}
		}
	}
	for _, e := range likely[:n] {
		sum += uint32(e[0] + e[min(keyAt+8, len(e)-1)])
	}
	x.warmed = sum
}

func (x *index) close() {
	for i := range x.evicted {
		x.shards[i].stored.Close()
		x.shards[i].incoming.Close()
	}
	x.memory.release()
}
