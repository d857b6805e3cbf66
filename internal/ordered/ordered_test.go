package ordered_test

import (
	"errors"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/sluice-etl/sluice/internal/ordered"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestKeepsOrderUpToTheFirstError(t *testing.T) {
	next := 0
	err := ordered.Line[*int]{
		Produce: func(yield func(*int) error) error {
			for i := 0; ; i++ {
				if err := yield(new(i)); err != nil {
					return err
				}
			}
		},
		Size: func(i *int) int { return *i % 7 << 23 },
		Work: func(i *int) error {
			if *i *= 2; *i >= 1000 {
				panic(*i)
			}
			return nil
		},
		Consume: func(i *int) error {
			if *i != next {
				t.Errorf("got %d, want %d", *i, next)
			}
			next += 2
			return nil
		},
	}.Run()
	if next != 1000 || !strings.Contains(err.Error(), "internal error: 1000") {
		t.Errorf("stopped at %d with %v", next, err)
	}
}

func TestInterruptsAWaitingProducer(t *testing.T) {
	waiting, full := make(chan struct{}), errors.New("full")
	err := ordered.Line[int]{
		Produce: func(yield func(int) error) error {
			defer func() { <-waiting }()
			return yield(1)
		},
		Interrupt: func() { close(waiting) },
		Size:      func(int) int { return 1 },
		Work:      func(int) error { return nil },
		Consume:   func(int) error { return full },
	}.Run()
	if !errors.Is(err, full) {
		t.Error(err)
	}
}
