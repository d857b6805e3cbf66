package pgcopy

import (
	"context"
	"errors"
	"io"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice-etl/sluice/internal/batch"
)

// queued is how many pieces may wait for the server, so that making rows and storing them overlap.
const queued = 4

// Writer is a COPY FROM in progress. Its connection is busy until Close or Abort returns.
type Writer struct {
	pieces  chan []byte
	done    chan struct{}
	closed  bool
	aborted bool
	err     error
	// current and offset belong to the goroutine that feeds the server.
	current []byte
	offset  int
}

// Copy starts a COPY into a target such as `t (a, b)`. With freeze, the table must be new in this transaction.
func Copy(ctx context.Context, conn *pgconn.PgConn, target string, freeze bool) *Writer {
	w := &Writer{pieces: make(chan []byte, queued), done: make(chan struct{}), current: []byte(header)}
	sql := "copy " + target + " from stdin (format binary)"
	if freeze {
		sql = "copy " + target + " from stdin (format binary, freeze)"
	}
	go func() {
		defer close(w.done)
		_, w.err = conn.CopyFrom(ctx, (*feed)(w), sql)
	}()
	return w
}

// Write sends whole rows, and takes their buffer for batch.Recycle.
func (w *Writer) Write(rows []byte) error {
	select {
	case w.pieces <- rows:
		return nil
	case <-w.done:
		return w.err
	}
}

// Waiting is how many pieces the server has yet to take.
func (w *Writer) Waiting() int { return len(w.pieces) }

// Close ends the COPY and waits for the server to take it.
func (w *Writer) Close() error {
	if !w.closed {
		w.closed = true
		close(w.pieces)
	}
	<-w.done
	return w.err
}

// Abort fails the COPY, and with it the transaction. After Close it does nothing.
func (w *Writer) Abort() {
	if !w.closed {
		w.aborted = true
		_ = w.Close() // The error is the one asked for.
	}
}

type feed Writer

// Read needs no trailer: the end of the data ends a COPY.
func (f *feed) Read(p []byte) (int, error) {
	for f.offset == len(f.current) {
		batch.Recycle(f.current)
		var more bool
		f.offset = 0
		if f.current, more = <-f.pieces; !more {
			if f.aborted {
				return 0, errors.New("the load was abandoned")
			}
			return 0, io.EOF
		}
	}
	n := copy(p, f.current[f.offset:])
	f.offset += n
	return n, nil
}
