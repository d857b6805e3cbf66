package spare_test

import (
	"slices"
	"testing"

	"github.com/sluice-etl/sluice/internal/spare"
)

func TestGivesTheLatestOfThoseItKept(t *testing.T) {
	s := spare.Stack[int]{New: func() int { return -1 }, Most: 2}
	for n := range 3 {
		s.Put(n)
	}
	if got := []int{s.Get(), s.Get(), s.Get()}; !slices.Equal(got, []int{1, 0, -1}) {
		t.Errorf("got %v", got)
	}
}
