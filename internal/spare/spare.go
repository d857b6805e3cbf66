// Package spare keeps large things for reuse. A sync.Pool keeps some for each core, so its memory grows with the machine.
package spare

import "sync"

// Stack gives the latest thing that it was given first, which is the likeliest to be in the processor's cache.
// It is safe for concurrent use.
type Stack[T any] struct {
	// New makes a thing when none is kept.
	New func() T
	// Most bounds how many are kept; 0 does not.
	Most int

	lock sync.Mutex
	kept []T
}

// Get takes a thing.
func (s *Stack[T]) Get() T {
	s.lock.Lock()
	last := len(s.kept) - 1
	if last < 0 {
		s.lock.Unlock()
		return s.New()
	}
	defer s.lock.Unlock()
	thing := s.kept[last]
	clear(s.kept[last:])
	s.kept = s.kept[:last]
	return thing
}

// Put gives a thing up.
func (s *Stack[T]) Put(thing T) {
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.Most == 0 || len(s.kept) < s.Most {
		s.kept = append(s.kept, thing)
	}
}
