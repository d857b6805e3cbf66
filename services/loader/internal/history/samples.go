package history

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/canon"
	"github.com/sluice-etl/sluice/internal/names"
	"github.com/sluice-etl/sluice/internal/pgcopy"
	runv1 "github.com/sluice-etl/sluice/proto/sluice/run/v1"
	"github.com/sluice-etl/sluice/services/loader/internal/timeline"
)

const (
	// samplesEach is how many keys are shown as opened, as changed and as closed.
	samplesEach = 5
	// shownRunes is the most of a value that is shown.
	shownRunes = 200
)

// sample is a key to show. Its versions are nil where it has none.
type sample struct {
	effect   string
	key      []byte
	from, to *timeline.Version
	incoming []byte
}

func newSample(effect string, r *row, from, to *timeline.Version) sample {
	s := sample{effect: effect, key: slices.Clone(r.key)}
	if from != nil {
		s.from = new(*from)
	}
	if to != nil {
		s.to, s.incoming = new(*to), r.appendFields(nil)
	}
	return s
}

// describe must run before the samples' own job is written, while their rows are where they were.
func (r *Revision) describe(ctx context.Context, samples []sample) error {
	for _, s := range samples {
		from, err := r.values(ctx, s.from, nil)
		if err != nil {
			return err
		}
		to, err := r.values(ctx, s.to, s.incoming)
		if err != nil {
			return err
		}
		described := &runv1.Sample{Effect: s.effect, Key: describeKey(r.Table.Key, canon.Texts(s.key, r.Table.KeySchema()))}
		for _, f := range r.Table.Columns {
			before, after := columnOf(from, f), columnOf(to, f)
			if !slices.Contains(r.Table.Key, f.Name) && !slices.Equal(canon.Append(nil, before, 0), canon.Append(nil, after, 0)) {
				described.Differences = append(described.Differences,
					&runv1.Difference{Column: f.Name, Before: shown(before.Text(0)), After: shown(after.Text(0))})
			}
		}
		r.Changes.Samples = append(r.Changes.Samples, described)
	}
	return nil
}

// columnOf gives one NULL if there is no such column or no row.
func columnOf(columns []*batch.Column, f batch.Field) *batch.Column {
	for _, c := range columns {
		if c.Name == f.Name && c.Len() > 0 {
			return c
		}
	}
	null := batch.NewColumn(f.Name, f.Type)
	null.AppendNull()
	return null
}

// values gives a version's row.
func (r *Revision) values(ctx context.Context, v *timeline.Version, incoming []byte) ([]*batch.Column, error) {
	switch {
	case v == nil:
		return nil, nil
	case v.Ref == timeline.Incoming:
		b := batch.New(r.Input.Schema)
		_, err := pgcopy.ReadFields(incoming, b.Columns)
		return b.Columns, err
	}
	b := batch.New(r.Stored)
	sql := fmt.Sprintf(`select %s from %s where ctid = '(%d,%d)'`,
		names.QuoteList(r.Stored.Names()), partitionOf(r.Table, v.Ref), pageOf(v.Ref), uint16(v.Ref))
	return b.Columns, pgcopy.Query(ctx, r.Tx.Conn().PgConn(), sql, r.Stored, func(found *batch.Batch) error {
		b.AppendFrom(found, 0)
		return nil
	})
}

func describeKey(columns []string, values []*string) string {
	parts := make([]string, len(columns))
	for i, column := range columns {
		if parts[i] = column + "=NULL"; values[i] != nil {
			parts[i] = column + "=" + *shown(values[i])
		}
	}
	return strings.Join(parts, ", ")
}

func shown(text *string) *string {
	if text == nil || utf8.RuneCountInString(*text) <= shownRunes {
		return text
	}
	return new(fmt.Sprintf("%.*s…", shownRunes, *text))
}
