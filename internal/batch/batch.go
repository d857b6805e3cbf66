package batch

import (
	"fmt"
	"slices"

	"github.com/sluice-etl/sluice/internal/sqltype"
	datav1 "github.com/sluice-etl/sluice/proto/sluice/data/v1"
)

// TargetBytes is the size at which a batch is sent: small enough for the processor's cache.
const TargetBytes = 512 << 10

// Field is a column's name and type.
type Field struct {
	Name string
	Type sqltype.Type
}

// Schema is a batch's columns, in order.
type Schema []Field

// SchemaOf reads a stream's header.
func SchemaOf(h *datav1.Header) (Schema, error) {
	schema := make(Schema, len(h.GetFields()))
	for i, f := range h.GetFields() {
		t, err := sqltype.Parse(f.GetType())
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", f.GetName(), err)
		}
		schema[i] = Field{Name: f.GetName(), Type: t}
	}
	return schema, nil
}

// Fields describes the schema for a stream's header.
func (s Schema) Fields() []*datav1.Field {
	fields := make([]*datav1.Field, len(s))
	for i, f := range s {
		fields[i] = &datav1.Field{Name: f.Name, Type: f.Type.String()}
	}
	return fields
}

// Index finds a column by name, or gives -1.
func (s Schema) Index(name string) int {
	return slices.IndexFunc(s, func(f Field) bool { return f.Name == name })
}

// Names lists the columns' names.
func (s Schema) Names() []string {
	names := make([]string, len(s))
	for i, f := range s {
		names[i] = f.Name
	}
	return names
}

// Batch is some rows. To add one, append to every column and to Lines.
type Batch struct {
	Columns []*Column
	// Lines has each row's place in its source: the line that it starts on, or its ordinal from 1.
	Lines []int64

	widened [][]byte
}

// New makes an empty batch to append to.
func New(schema Schema) *Batch {
	b := &Batch{Columns: make([]*Column, len(schema))}
	for i, f := range schema {
		b.Columns[i] = NewColumn(f.Name, f.Type)
	}
	return b
}

// Len is the number of rows.
func (b *Batch) Len() int { return len(b.Lines) }

// Size is about how many bytes the rows take.
func (b *Batch) Size() int {
	size := 8 * len(b.Lines)
	for _, c := range b.Columns {
		size += c.size()
	}
	return size
}

// Full reports whether the batch has reached TargetBytes.
func (b *Batch) Full() bool { return b.Size() >= TargetBytes }

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	for _, c := range b.Columns {
		c.Reset()
	}
	b.Lines = b.Lines[:0]
}

// AppendFrom adds a row of another batch with the same schema.
func (b *Batch) AppendFrom(from *Batch, row int) {
	for i, c := range b.Columns {
		c.AppendFrom(from.Columns[i], row)
	}
	b.Lines = append(b.Lines, from.Lines[row])
}

// Schema lists the batch's columns.
func (b *Batch) Schema() Schema {
	schema := make(Schema, len(b.Columns))
	for i, c := range b.Columns {
		schema[i] = Field{Name: c.Name, Type: c.Type}
	}
	return schema
}
