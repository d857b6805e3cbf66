package slice

import (
	"context"
	_ "embed"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-etl/sluice/internal/names"
	"github.com/sluice-etl/sluice/internal/pgcopy"
	"github.com/sluice-etl/sluice/internal/stream"
	"github.com/sluice-etl/sluice/services/loader/internal/input"
	"github.com/sluice-etl/sluice/services/loader/internal/table"
	"github.com/sluice-etl/sluice/services/loader/internal/warehouse"
)

// Shape is what a transaction has done to its table, which other connections cannot see yet.
type Shape uint8

// The shapes.
const (
	Unchanged Shape = iota
	Created
	Altered
)

// maxLeaves bounds the connections that fill one input's partitions.
const maxLeaves = 4

// swap fills new partitions over several connections, and attaches them in place of the slice's.
//
// Their rows are frozen, so every snapshot sees them, however old. The old rows must therefore vanish for every
// snapshot too, which DROP and TRUNCATE do and DELETE does not.
type swap struct {
	*Slice
	in       *input.Input
	shape    Shape
	truncate bool
	indexes  []string
	fresh    []*leaf
}

type leaf struct {
	name string
	tx   *warehouse.Tx
	side *warehouse.Side
	rows *pgcopy.Writer
}

//go:embed swap.sql
var swapSQL string

// planSwap gives nil where a swap would be wrong: the shared partition holds the slice's rows among others,
// or the user's triggers or publications must see each row.
func (s *Slice) planSwap(ctx context.Context, in *input.Input, shape Shape) (*swap, error) {
	var (
		w              = &swap{Slice: s, in: in, shape: shape}
		alone, watched bool
	)
	err := s.Tx.QueryRow(ctx, swapSQL, s.Table.Name, s.Table.Quoted(), s.First.String(), s.Last.String()).Scan(&w.truncate, &alone, &watched, &w.indexes)
	if err != nil || watched || w.truncate && !alone {
		return nil, err
	}
	return w, nil
}

func (w *swap) start(ctx context.Context) error {
	columns := `like ` + w.Table.Quoted() + ` including all excluding indexes excluding statistics excluding identity`
	count := min(max(runtime.GOMAXPROCS(0)/2, 2), maxLeaves)
	switch w.shape {
	case Created:
		columns = table.Definitions(w.Table.Columns) + ", " + table.SliceColumns
	case Altered:
		count = 1
	case Unchanged:
	}
	for part := 1; part <= count; part++ {
		l := &leaf{name: w.Tx.Scratch(), tx: w.Tx}
		if part > 1 {
			if l.side = w.Tx.Side(ctx); l.side == nil {
				break
			}
			l.tx = l.side.Tx
		}
		w.fresh = append(w.fresh, l)
		err := l.tx.Run(ctx, `create table %[1]s (%[2]s); alter table %[1]s alter dat_data_date set default '%[4]s', alter _part set default %[3]d,
			add check (dat_data_date = '%[4]s' and _part = %[3]d), enable row level security`, l.name, columns, part, w.Date)
		if err != nil {
			return err
		}
		l.rows = pgcopy.Copy(ctx, l.tx.Conn().PgConn(), l.name+" ("+names.QuoteList(w.in.Schema.Names())+")", true)
	}
	return nil
}

func (w *swap) take(c *stream.Chunk) error {
	rows := w.encode(c, false)
	return slices.MinFunc(w.fresh, func(a, b *leaf) int { return a.rows.Waiting() - b.rows.Waiting() }).rows.Write(rows)
}

func (l *leaf) finish(ctx context.Context, indexes []string) error {
	if err := l.rows.Close(); err != nil {
		return err
	}
	for _, index := range indexes {
		if err := l.tx.Run(ctx, "%s", strings.Replace(index, "LEAF", l.name, 1)); err != nil {
			return err
		}
	}
	if l.side == nil {
		return nil
	}
	// The publishing commit comes later in the log, so it makes this one durable.
	if err := l.tx.Run(ctx, `set local synchronous_commit = off`); err != nil {
		return err
	}
	return l.tx.Commit(ctx)
}

func (w *swap) finish(ctx context.Context) error {
	var group errgroup.Group
	for _, l := range w.fresh {
		group.Go(func() error { return l.finish(ctx, w.indexes) })
	}
	return group.Wait()
}

func (w *swap) publish(ctx context.Context) error {
	old, err := w.leaves(ctx)
	if err != nil {
		return err
	}
	if swapped, err := w.Tx.Try(ctx, func() error { return w.Tx.Run(ctx, "%s", w.ddl(old)) }); swapped || err != nil {
		return err
	}
	if err := w.Delete(ctx); err != nil {
		return err
	}
	for _, l := range w.fresh {
		if err := w.Insert(ctx, l.name, w.in.Schema.Names()); err != nil {
			return err
		}
		if err := w.Tx.Run(ctx, `drop table %s`, l.name); err != nil {
			return err
		}
	}
	return nil
}

func (w *swap) ddl(old []string) string {
	statements := []string{`lock table only ` + w.Table.Quoted()}
	if len(old) > 0 {
		statements = append(statements, `drop table `+strings.Join(old, ", "))
	}
	if w.truncate {
		statements = append(statements, `truncate `+w.Table.Shared(),
			`update sluice.tables set shared_dates = '{}' where name = `+names.Literal(w.Table.Name))
	} else { // Only a row put there by hand can match.
		statements = append(statements, `delete from `+w.Table.Shared()+` where `+w.where())
	}
	for i, l := range w.fresh {
		statements = append(statements, fmt.Sprintf(`alter table %[1]s attach partition %[2]s for values from ('%[3]s', %[4]d) to ('%[3]s', %[5]d)`,
			w.Table.Quoted(), l.name, w.Date, i+1, i+2))
	}
	return strings.Join(statements, "; ")
}

func (w *swap) close(ctx context.Context) {
	for _, l := range w.fresh {
		if l.rows != nil {
			l.rows.Abort()
		}
		if l.side != nil {
			l.side.Close(ctx)
		}
	}
}
