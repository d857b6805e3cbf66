package batch

import (
	"math/bits"

	"github.com/sluice-etl/sluice/internal/spare"
)

const (
	minPooledBits = 12
	maxPooledBits = 22
	// So many buffers of each size are kept, or fewer if they would take more bytes than this.
	pooledBuffers, pooledBytes = 256, 16 << 20
)

// pools holds buffers by the power of two of their capacity.
var pools = func() (pools [maxPooledBits + 1]*spare.Stack[[]byte]) {
	for class := range pools {
		pools[class] = &spare.Stack[[]byte]{New: func() []byte { return make([]byte, 1<<class) }, Most: min(pooledBuffers, pooledBytes>>class)}
	}
	return pools
}()

// Buffer gives n bytes of any content, reused where possible and aligned for int64s.
func Buffer(n int) []byte {
	class := max(bits.Len(uint(max(n, 1)-1)), minPooledBits)
	if class > maxPooledBits {
		return make([]byte, n)
	}
	return pools[class].Get()[:n]
}

// Recycle gives a buffer up for reuse. Nothing may use it, or a batch decoded from it, afterwards.
func Recycle(b []byte) {
	if class := bits.Len(uint(cap(b))) - 1; class >= minPooledBits && class <= maxPooledBits && cap(b) == 1<<class {
		pools[class].Put(b)
	}
}
