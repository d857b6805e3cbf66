package history

import (
	"golang.org/x/sys/unix"

	"github.com/sluice-etl/sluice/internal/fault"
)

// mappingBytes is how much an arena takes from the system at a time. What is never touched costs nothing.
const mappingBytes = 8 << 20

// arena is memory outside Go's heap, where the collector would let garbage grow in proportion to it.
type arena struct {
	mappings [][]byte
	rest     []byte
}

// take gives n zero bytes, aligned for any integer.
func (a *arena) take(n int) ([]byte, error) {
	size := (n + 7) &^ 7
	if size > len(a.rest) {
		mapping, err := unix.Mmap(-1, 0, max(size, mappingBytes), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
		if err != nil {
			return nil, fault.New(fault.Passing, "memory", "cannot get memory for a history's keys, so SLUICE_MEMORY may be too high: %w", err)
		}
		if len(a.mappings) > 0 { // A small table is spared the clearing of a large page.
			preferLargePages(mapping)
		}
		a.mappings, a.rest = append(a.mappings, mapping), mapping
	}
	taken := a.rest[:n:n]
	a.rest = a.rest[size:]
	return taken, nil
}

// release gives everything back. To touch any of it afterwards would end the process.
func (a *arena) release() {
	for _, mapping := range a.mappings {
		_ = unix.Munmap(mapping) // It fails only for memory that is not a mapping.
	}
	*a = arena{}
}
