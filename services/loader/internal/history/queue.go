package history

import (
	"context"

	"golang.org/x/sync/semaphore"

	"github.com/sluice-etl/sluice/internal/spare"
)

// So much of an input may be read while the stored hashes are.
const (
	queuedChunks = 256
	queuedBytes  = 28 << 20
)

// chunkQueue gives an input's chunks, and can look ahead.
type chunkQueue struct {
	from   chan *hashed
	room   *semaphore.Weighted
	peeked []*hashed
	spares spare.Stack[*hashed]
}

func newChunkQueue() *chunkQueue {
	q := &chunkQueue{from: make(chan *hashed, queuedChunks), room: semaphore.NewWeighted(queuedBytes)}
	q.spares.New = func() *hashed { return &hashed{} }
	return q
}

func weight(h *hashed) int64 { return int64(min(max(h.Size(), queuedBytes/queuedChunks), queuedBytes)) }

// send waits only for room, since the least weight keeps the channel from filling.
func (q *chunkQueue) send(ctx context.Context, h *hashed) error {
	if q.room.Acquire(ctx, weight(h)) != nil {
		return context.Cause(ctx)
	}
	q.from <- h
	return nil
}

// end says that the input has passed.
func (q *chunkQueue) end() { close(q.from) }

// receive gives nil at the end of an input that passed.
func (q *chunkQueue) receive(ctx context.Context) (*hashed, error) {
	select {
	case h := <-q.from:
		if h != nil {
			q.room.Release(weight(h))
		}
		return h, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (q *chunkQueue) each(ctx context.Context, do func(*hashed) error) error {
	for {
		var (
			h   *hashed
			err error
		)
		if len(q.peeked) > 0 {
			h, q.peeked = q.peeked[0], q.peeked[1:]
		} else if h, err = q.receive(ctx); h == nil {
			return err
		}
		if err := do(h); err != nil {
			return err
		}
		h.Release()
		h.Chunk = nil
		q.spares.Put(h)
	}
}
