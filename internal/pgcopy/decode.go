package pgcopy

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/ordered"
	"github.com/sluice-etl/sluice/internal/spare"
	"github.com/sluice-etl/sluice/internal/sqltype"
)

// Query runs a query whose columns have exactly the schema's types, and passes on its rows a batch at a time.
// Lines counts rows from 1. The batch is reused once emit returns. The server can go on sending meanwhile.
func Query(ctx context.Context, conn *pgconn.PgConn, sql string, schema batch.Schema, emit func(*batch.Batch) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	spares := spare.Stack[*batch.Batch]{New: func() *batch.Batch { return batch.New(schema) }}
	return ordered.Line[*batch.Batch]{
		Produce: func(yield func(*batch.Batch) error) error {
			d := &decoder{spares: &spares, yield: yield}
			if _, err := conn.CopyTo(ctx, d, "copy ("+sql+"\n) to stdout (format binary)"); err != nil {
				return err
			}
			return d.flush()
		},
		Interrupt: cancel,
		Size:      (*batch.Batch).Size,
		Work:      func(*batch.Batch) error { return nil },
		Consume: func(b *batch.Batch) error {
			defer spares.Put(b)
			return emit(b)
		},
	}.Run()
}

// decoder relies on the protocol's promise of one message a row, and on pgconn writing one message at a time.
type decoder struct {
	spares  *spare.Stack[*batch.Batch]
	yield   func(*batch.Batch) error
	batch   *batch.Batch
	started bool
	rows    int64
	bytes   int
}

func (d *decoder) Write(message []byte) (int, error) {
	row := message
	if !d.started {
		row, d.started = row[len(header):], true
	}
	if string(row) == trailer || len(row) == 0 {
		return len(message), nil
	}
	if d.batch == nil {
		d.batch = d.spares.Get()
		d.batch.Reset()
	}
	if int(be.Uint16(row)) != len(d.batch.Columns) {
		return 0, fmt.Errorf("a row has %d fields, not %d", be.Uint16(row), len(d.batch.Columns))
	}
	if _, err := ReadFields(row[2:], d.batch.Columns); err != nil {
		return 0, err
	}
	d.rows++
	d.batch.Lines = append(d.batch.Lines, d.rows)
	if d.bytes += len(row) + 8; d.bytes >= batch.TargetBytes {
		return len(message), d.flush()
	}
	return len(message), nil
}

func (d *decoder) flush() error {
	full := d.batch
	if d.batch, d.bytes = nil, 0; full == nil {
		return nil
	}
	return d.yield(full)
}

// ReadFields appends one field to each column, and gives what follows them.
func ReadFields(row []byte, columns []*batch.Column) ([]byte, error) {
	for _, c := range columns {
		size := int32(be.Uint32(row))
		if row = row[4:]; size < 0 {
			c.AppendNull()
			continue
		}
		field := row[:size]
		row = row[size:]
		switch c.Type.Kind {
		case sqltype.Text, sqltype.Varchar, sqltype.UUID, sqltype.Bytea:
			c.AppendBytes(field)
		case sqltype.JSONB:
			c.AppendBytes(field[1:])
		case sqltype.Smallint:
			c.AppendInt(int64(int16(be.Uint16(field))))
		case sqltype.Integer:
			c.AppendInt(int64(int32(be.Uint32(field))))
		case sqltype.Bigint, sqltype.Double, sqltype.Time:
			c.AppendInt(int64(be.Uint64(field)))
		case sqltype.Real:
			c.AppendFloat(float64(math.Float32frombits(be.Uint32(field))))
		case sqltype.Boolean:
			c.AppendInt(int64(field[0]))
		case sqltype.Date:
			c.AppendInt(shift(batch.Days(int32(be.Uint32(field))), epochDays))
		case sqltype.Timestamp, sqltype.Timestamptz:
			v := int64(be.Uint64(field))
			if v != batch.Infinity && v >= batch.Infinity-epochMicros {
				return nil, errors.New("column " + c.Name + " has a time after the year 294246")
			}
			c.AppendInt(shift(v, epochMicros))
		case sqltype.Numeric:
			if len(c.Offsets) > 0 {
				c.Data = readDecimal(c.Data, field)
				c.EndValue()
			} else {
				c.AppendInt(readScaled(field, c.Type.Scale))
			}
		}
	}
	return row, nil
}

func shift(v, by int64) int64 {
	if v == batch.Infinity || v == batch.MinusInfinity {
		return v
	}
	return v + by
}
