// Package ordered works on a sequence of items in parallel, and keeps their order.
package ordered

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"

	"golang.org/x/sync/semaphore"
)

// These bound the items in flight on a machine with many cores, and their memory when rows are huge.
const (
	maxWorkers = 8
	maxBytes   = 32 << 20
)

// Line is three stages that run at the same time.
type Line[T any] struct {
	// Produce yields the items, and returns any error that yield gives it.
	Produce func(yield func(T) error) error
	// Interrupt makes a Produce that is waiting return. It may be nil.
	Interrupt func()
	// Size gives an item's bytes.
	Size func(T) int
	// Work is called for several items at once.
	Work func(T) error
	// Consume takes the items in order, in the goroutine that called Run.
	Consume func(T) error
}

var errStopped = errors.New("the line has stopped")

// Run returns the first error in the items' order, once no stage is running.
func (l Line[T]) Run() error {
	type job struct {
		item T
		size int64
		done chan error
	}
	workers := min(runtime.GOMAXPROCS(0), maxWorkers)
	todo, queue, room := make(chan job, workers), make(chan job, workers), semaphore.NewWeighted(maxBytes)
	going, stop := context.WithCancel(context.Background())
	defer stop()
	var running sync.WaitGroup
	defer running.Wait()
	for range workers {
		running.Go(func() {
			for j := range todo {
				j.done <- guard(func() error { return l.Work(j.item) })
			}
		})
	}
	var produced error
	running.Go(func() {
		defer close(queue)
		defer close(todo)
		produced = guard(func() error {
			return l.Produce(func(item T) error {
				j := job{item, int64(min(l.Size(item), maxBytes)), make(chan error, 1)}
				if room.Acquire(going, j.size) != nil {
					return errStopped
				}
				select {
				case queue <- j:
					todo <- j
					return nil
				case <-going.Done():
					return errStopped
				}
			})
		})
	})
	for j := range queue {
		err := <-j.done
		if err == nil {
			err = guard(func() error { return l.Consume(j.item) })
		}
		if err != nil {
			if stop(); l.Interrupt != nil {
				l.Interrupt()
			}
			return err
		}
		room.Release(j.size)
	}
	return produced
}

// guard makes a panic fail the call that it happened in, and not the whole service.
func guard(do func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("internal error: %v\n%s", r, debug.Stack())
		}
	}()
	return do()
}
