//go:build !linux

package history

func preferLargePages([]byte) {}
