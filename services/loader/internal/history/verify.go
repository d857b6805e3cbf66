package history

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/fault"
	"github.com/sluice-etl/sluice/internal/names"
	"github.com/sluice-etl/sluice/internal/pgcopy"
	"github.com/sluice-etl/sluice/internal/spool"
	"github.com/sluice-etl/sluice/services/loader/internal/table"
	"github.com/sluice-etl/sluice/services/loader/internal/timeline"
	"github.com/sluice-etl/sluice/services/loader/internal/warehouse"
)

//go:embed verify.sql
var verifySQL string

// VerifyDates checks that each key's versions follow one another, and start and end at inputs of the journal.
func VerifyDates(ctx context.Context, tx *warehouse.Tx, t *table.Table) error {
	key := make([]string, len(t.Key))
	for i, column := range t.Key {
		key[i] = fmt.Sprintf(`%s || coalesce(left(%s::text, %d), 'NULL')`, names.Literal(column+"="), names.Quote(column), shownRunes)
	}
	sql := fmt.Sprintf(verifySQL, t.Quoted(), names.QuoteList(t.Key), strings.Join(key, ", "), names.Literal(t.Name))
	rows, _ := tx.Query(ctx, sql, pgx.QueryExecModeExec)
	faults, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil || len(faults) == 0 {
		return err
	}
	return fault.New(fault.Blocked, "broken_history", "the dates in %s are not a history's:\n%s", t.Name, strings.Join(faults, "\n"))
}

// Verify is VerifyDates, and also finds rows that were changed, added or deleted by hand.
func Verify(ctx context.Context, tx *warehouse.Tx, t *table.Table) error {
	if err := VerifyDates(ctx, tx, t); err != nil {
		return err
	}
	var (
		wrong  int64
		faults []string
	)
	versions, err := eachWrongHash(ctx, tx, t, t.Hashed, func(b *batch.Batch, row int, _ timeline.Version) error {
		if wrong++; wrong <= samplesEach {
			schema, key := b.Schema(), make([]*string, len(t.Key))
			for i, column := range t.Key {
				key[i] = b.Columns[schema.Index(column)].Text(row)
			}
			faults = append(faults, fmt.Sprintf("%s from %s: its hash does not match its row",
				describeKey(t.Key, key), *b.Columns[schema.Index(table.EffDate)].Text(row)))
		}
		return nil
	})
	if err != nil {
		return err
	}
	if wrong > samplesEach {
		faults = append(faults, fmt.Sprintf("and %d more", wrong-samplesEach))
	}
	if versions != t.Versions {
		faults = append(faults, fmt.Sprintf("it has %d versions, and its loads left %d", versions, t.Versions))
	}
	if len(faults) == 0 {
		return nil
	}
	return fault.New(fault.Blocked, "edited_history", "%s was edited by hand:\n%s\nto accept the rows as they stand, run: sluice audit %[1]s --rebuild-hashes",
		t.Name, strings.Join(faults, "\n"))
}

// eachWrongHash reads the whole table, and passes on each row whose stored hash is not that of some columns,
// with its Ref and right hash. It gives the number of rows.
func eachWrongHash(ctx context.Context, tx *warehouse.Tx, t *table.Table, hashed []string,
	do func(b *batch.Batch, row int, right timeline.Version) error,
) (versions int64, err error) {
	schema := slices.Concat(locators, bounds[:1], t.Columns)
	hasher := newHasher(schema, hashed)
	for _, partition := range []timeline.Ref{0, refClosed} {
		sql := `select ` + names.QuoteList(schema.Names()) + ` from ` + partitionOf(t, partition)
		err := pgcopy.Query(ctx, tx.Conn().PgConn(), sql, schema, func(b *batch.Batch) error {
			versions += int64(b.Len())
			for row := range b.Len() {
				if hash := hasher.hash(b, row); hash != timeline.Hash(b.Columns[1].Bytes(row)) {
					if err := do(b, row, timeline.Version{Ref: refOf(b.Columns[0].Bytes(row), partition), Hash: hash}); err != nil {
						return err
					}
				}
			}
			return nil
		})
		if err != nil {
			return 0, err
		}
	}
	return versions, nil
}

// Rehash stores the hashes of the rows as they stand, over the columns now tracked. It gives how many changed.
func Rehash(ctx context.Context, tx *warehouse.Tx, t *table.Table, room spool.Config) (changed int64, err error) {
	wrong := room.New(spoolMemory)
	defer wrong.Close()
	t.Hashed = t.Tracked()
	t.Versions, err = eachWrongHash(ctx, tx, t, t.Hashed, func(_ *batch.Batch, _ int, right timeline.Version) error {
		changed++
		return wrong.Append(le.AppendUint64(nil, uint64(right.Ref)), right.Hash[:])
	})
	if err != nil {
		return 0, err
	}
	var pending []timeline.Version
	flush := func() error {
		if len(pending) == 0 {
			return nil
		}
		rows, hashes := pgcopy.StartArray(pgtype.TIDOID, len(pending)), pgcopy.StartArray(pgtype.UUIDOID, len(pending))
		for _, v := range pending {
			rows, hashes = appendCtid(rows, v.Ref), pgcopy.AppendBytes(hashes, v.Hash[:])
		}
		_, err := tx.Conn().PgConn().ExecParams(ctx, `update `+partitionOf(t, pending[0].Ref)+` t set _hash = r._hash
			from unnest($1::tid[], $2::uuid[]) r (_row, _hash) where t.ctid = r._row and t.ctid = any ($1::tid[])`,
			[][]byte{rows, hashes}, nil, []int16{pgtype.BinaryFormatCode}, nil).Close()
		pending = pending[:0]
		return err
	}
	err = wrong.Each(func(record []byte) error {
		v := timeline.Version{Ref: timeline.Ref(le.Uint64(record)), Hash: timeline.Hash(record[8:])}
		if len(pending) == jobRows || len(pending) > 0 && (v.Ref^pending[0].Ref)&refClosed != 0 {
			if err := flush(); err != nil {
				return err
			}
		}
		pending = append(pending, v)
		return nil
	})
	if err != nil {
		return 0, err
	}
	return changed, flush()
}
