// Package mapping makes a table's typed columns of a source's.
package mapping

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/expression"
	"github.com/sluice-etl/sluice/internal/fault"
	"github.com/sluice-etl/sluice/internal/pipeline"
	"github.com/sluice-etl/sluice/internal/rules"
	"github.com/sluice-etl/sluice/internal/spare"
	"github.com/sluice-etl/sluice/internal/sqltype"
	"github.com/sluice-etl/sluice/internal/stream"
	"github.com/sluice-etl/sluice/internal/value"
	datav1 "github.com/sluice-etl/sluice/proto/sluice/data/v1"
	projectv1 "github.com/sluice-etl/sluice/proto/sluice/project/v1"
	transformerv1 "github.com/sluice-etl/sluice/proto/sluice/transformer/v1"
)

// Table is the columns to make.
type Table struct {
	// Header and Schema describe them.
	Header *datav1.Header
	Schema batch.Schema

	env     rules.Env
	columns []*column
	// listed is false when the columns are those of the first header.
	listed bool
	// secret has the source columns that an expression masks.
	secret []string
	first  *binding
	// spares holds batches of Schema whose memory can be used again.
	spares spare.Stack[*batch.Batch]
}

// column is what is known of a column before its source is.
type column struct {
	*projectv1.Column
	t sqltype.Type
	// names has the names in its expression.
	names []string
	codes *codes
	// fallback has the default as its one row, if there is one.
	fallback *batch.Column
}

// New prepares the listed columns, or else those of a stream's first header, which may be nil.
func New(request *transformerv1.TransformRequest, first *datav1.Header, env rules.Env) (*Table, error) {
	listed := request.GetColumns()
	t := &Table{env: env, listed: len(listed) > 0}
	if !t.listed {
		for _, f := range first.GetFields() {
			listed = append(listed, &projectv1.Column{Name: f.GetName(), Type: ownType(f, request)})
		}
	}
	for _, spec := range listed {
		c, err := t.newColumn(spec)
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", spec.GetName(), err)
		}
		t.columns, t.Schema = append(t.columns, c), append(t.Schema, batch.Field{Name: spec.GetName(), Type: c.t})
	}
	t.Header = &datav1.Header{
		Fields: t.Schema.Fields(), Source: first.GetSource(), Snapshot: first.GetSnapshot(),
		Decimal: first.GetDecimal(), Delimiter: first.GetDelimiter(),
	}
	t.spares.New = func() *batch.Batch { return batch.New(t.Schema) }
	if len(first.GetFields()) == 0 && len(first.GetOtherColumns()) == 0 {
		return t, nil
	}
	var err error
	t.first, err = t.bind(first)
	return t, err
}

// ownType is the type of a column that is not listed: the source's own, or one that the table has and that takes its values.
func ownType(f *datav1.Field, request *transformerv1.TransformRequest) string {
	own := cmp.Or(f.GetDeclaredType(), f.GetType())
	i := slices.IndexFunc(request.GetKnown(), func(known *datav1.Field) bool { return known.GetName() == f.GetName() })
	if i < 0 {
		return own
	}
	// A type that does not parse reads as text here, and is reported with its column.
	has, _ := sqltype.Parse(own)
	known, _ := sqltype.Parse(request.GetKnown()[i].GetType())
	source := request.GetExtract().GetSource()
	untyped := has.IsText() && !known.IsText() && source.GetDatabase() == nil && source.GetWarehouse() == nil
	if untyped || known.Holds(has) || known.Kind == sqltype.Text {
		return known.String()
	}
	return own
}

func invalid(err error) error { return fault.New(fault.Invalid, "column", "%w", err) }

func (t *Table) newColumn(spec *projectv1.Column) (c *column, err error) {
	c = &column{Column: spec}
	if t.Schema.Index(spec.GetName()) >= 0 {
		return nil, fault.New(fault.Invalid, "column", "it is listed twice")
	}
	if c.t, err = sqltype.Parse(spec.GetType()); err != nil {
		return nil, invalid(err)
	}
	if text := spec.GetDefault(); text != nil && text.Value != nil {
		if c.fallback, err = value.Plain(c.t, t.env.Zone).Parse(text.GetValue()); err != nil {
			return nil, invalid(fmt.Errorf("default: %w", err))
		}
	}
	if spec.GetExpr() != "" {
		program := expression.Survey(spec.GetExpr())
		if c.names = program.Names; program.Masks {
			t.secret = slices.Concat(t.secret, c.names, pipeline.SourceNames(spec))
		}
	}
	if spec.GetCodes() != nil {
		c.codes, err = newCodes(spec.GetCodes(), t.env)
	}
	return c, err
}

// Refuse is the error for rows whose columns are not those of the first file.
func (t *Table) Refuse(chunk *stream.Chunk) error { return t.sameColumns(chunk.Header) }

func (t *Table) sameColumns(header *datav1.Header) error {
	has := fieldNames(header)
	var differences []string
	for _, name := range t.Schema.Names() {
		if !slices.Contains(has, name) {
			differences = append(differences, "lacks "+name)
		}
	}
	for _, name := range has {
		if t.Schema.Index(name) < 0 {
			differences = append(differences, "adds "+name)
		}
	}
	if len(differences) == 0 {
		return nil
	}
	return fault.New(fault.Blocked, "columns_differ", "%s has other columns than %s: it %s; to load both, list the table's columns, "+
		"with a default for each that may be absent", header.GetSource(), t.Header.GetSource(), strings.Join(differences, ", "))
}

func fieldNames(header *datav1.Header) []string {
	names := make([]string, len(header.GetFields()))
	for i, f := range header.GetFields() {
		names[i] = f.GetName()
	}
	return names
}
