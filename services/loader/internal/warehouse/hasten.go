package warehouse

import (
	"context"
	"time"
)

// The server is asked this often while its log is growing fast, and this seldom otherwise.
const (
	busyPause = 10 * time.Millisecond
	idlePause = 80 * time.Millisecond
)

// wakeSQL takes a transaction id if much of the log is not yet on disk. Its commit has nothing to make durable,
// so it does not wait, and wakes the WAL writer.
const wakeSQL = `select pg_current_xact_id() where pg_current_wal_insert_lsn() - pg_current_wal_flush_lsn() > 1048576`

// hasten keeps the server's WAL writer at work until stop is called. Left alone it wakes five times a second, and a
// large load fills the log's buffers in between, and then stands still while it writes and syncs them itself.
func (p *Pool) hasten(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for pause := idlePause; sleep(ctx, pause) == nil; {
			// To cancel a query would cost its connection.
			asking, answered := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
			tag, err := p.Exec(asking, wakeSQL)
			if answered(); err != nil {
				return // The load goes on as well without it.
			}
			if pause = min(2*pause, idlePause); tag.RowsAffected() > 0 {
				pause = busyPause
			}
		}
	}()
	return func() { cancel(); <-done }
}
