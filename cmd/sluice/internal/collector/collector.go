// Package collector tunes the garbage collector when it is imported, unless the operator has. Go initialises it before
// the large libraries, since it imports none of them, so their start is spared a collection too.
package collector

import (
	"os"
	"runtime/debug"
)

// ballast is never touched, so it takes no memory. It spares a short command any further collection.
var ballast []byte //nolint:unused // Only the collector looks at it.

// A large heap is mostly batches, which hold no pointers, so collecting early costs little.
func init() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, 48<<20)
		debug.SetGCPercent(50)
	}
}
