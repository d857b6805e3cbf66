package history

import "golang.org/x/sys/unix"

// preferLargePages spares random lookups most of their address translations.
func preferLargePages(mapping []byte) {
	_ = unix.Madvise(mapping, unix.MADV_HUGEPAGE) // A kernel without them works as well, if slower.
}
