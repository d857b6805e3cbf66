package history

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/pgcopy"
	"github.com/sluice-etl/sluice/services/loader/internal/timeline"
	"github.com/sluice-etl/sluice/services/loader/internal/warehouse"
)

const (
	// A round that replaces so many versions is worth a scratch table.
	sharedRows = 40_000
	// sharedRounds bounds those tables, since each keeps a lock and its room on the server until the load ends.
	sharedRounds = 128
)

// round is some of the backlog, in the order to write it in.
type round struct {
	closing []timeline.Ref
	opening []rankedRow
	pieces  [][]byte
}

// rankedRow locates a row among a round's pieces.
type rankedRow struct {
	rank              uint64
	piece, start, end uint32
}

func (t *round) add(piece []byte) {
	for at := uint32(0); int(at) < len(piece); {
		word, size := le.Uint64(piece[at:]), le.Uint32(piece[at+8:])
		if at += recordHead + size; size == 0 {
			t.closing = append(t.closing, timeline.Ref(word))
		} else {
			t.opening = append(t.opening, rankedRow{word, uint32(len(t.pieces)), at - size, at})
		}
	}
	t.pieces = append(t.pieces, piece)
}

func (t *round) write(ctx context.Context, r *Revision) error {
	defer func() {
		for _, piece := range t.pieces {
			batch.Recycle(piece)
		}
	}()
	if min(len(t.closing), len(t.opening)) >= sharedRows && r.shared < sharedRounds {
		if side := r.Tx.Side(ctx); side != nil {
			r.shared++
			return t.share(ctx, r, side)
		}
		r.shared = sharedRounds // A full pooler would make each round wait for the same refusal.
	}
	if err := r.closeVersions(ctx, t.closing); err != nil || len(t.opening) == 0 {
		return err
	}
	return t.send(r.copyInto(ctx, r.Tx, r.Table.Open(), false))
}

// share has a second session take the new rows in while the load's own closes the old versions. That one is the
// bottleneck of a large change, and is spared their parsing.
func (t *round) share(ctx context.Context, r *Revision, side *warehouse.Side) error {
	scratch := r.Tx.Scratch()
	var both errgroup.Group
	both.Go(func() error {
		defer side.Close(ctx)
		// Autovacuum's lock would keep the table from being swept.
		err := side.Run(ctx, `create unlogged table %s (%s) with (autovacuum_enabled = off); alter table %[1]s enable row level security`,
			scratch, r.Table.OpenDefinitions())
		if err != nil {
			return err
		}
		if err := t.send(r.copyInto(ctx, side.Tx, scratch, true)); err != nil {
			return err
		}
		return side.Commit(ctx)
	})
	both.Go(func() error { return r.closeVersions(ctx, t.closing) })
	if err := both.Wait(); err != nil {
		return err
	}
	return r.Tx.Run(ctx, `insert into %s (%s) overriding system value select %[2]s from %s`, r.Table.Open(), r.written(), scratch)
}

// send writes the new versions, and ends the COPY.
func (t *round) send(w *pgcopy.Writer) error {
	for rest := t.opening; len(rest) > 0; {
		rows := batch.Buffer(2 * pieceBytes)[:0]
		for ; len(rest) > 0 && len(rows) < pieceBytes; rest = rest[1:] {
			rows = append(rows, t.pieces[rest[0].piece][rest[0].start:rest[0].end]...)
		}
		if w.Write(rows) != nil {
			break // Close gives the same error.
		}
	}
	return w.Close()
}
