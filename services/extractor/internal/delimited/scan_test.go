package delimited

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-etl/sluice/internal/batch"
	datav1 "github.com/sluice-etl/sluice/proto/sluice/data/v1"
	projectv1 "github.com/sluice-etl/sluice/proto/sluice/project/v1"
	runv1 "github.com/sluice-etl/sluice/proto/sluice/run/v1"
	"github.com/sluice-etl/sluice/services/extractor/internal/feed"
	"github.com/sluice-etl/sluice/services/extractor/internal/grid"
	"github.com/sluice-etl/sluice/services/extractor/internal/lines"
)

// transcript spells each row with its line and flaws.
type transcript struct {
	schema batch.Schema
	rows   []string
}

func (s *transcript) Header(h *datav1.Header) (err error) {
	s.schema, err = batch.SchemaOf(h)
	return err
}

func (s *transcript) Rows(rows *datav1.Rows) error {
	b, err := batch.Decode(rows.GetArrow(), s.schema)
	if err != nil {
		return err
	}
	first := len(s.rows)
	for row := range b.Len() {
		s.rows = append(s.rows, fmt.Sprintf("%d %s", b.Lines[row], b.AppendJSON(nil, row)))
	}
	for _, f := range rows.GetFlaws() {
		s.rows[first+int(f.GetRow())] += " " + f.GetReason()
	}
	return nil
}

func (*transcript) Progress(*runv1.Progress) {}

// sameInBlocks reads a text after enough plain rows to start the table, so that its blocks are split out of turn.
func sameInBlocks(t rapid.TB, text string, file *projectv1.FileSource, size int) {
	text = "a,b\n" + strings.Repeat("1,2\n", grid.SampleRows+1000) + text
	read := func(size int) []string {
		var s transcript
		reader := lines.NewReader(strings.NewReader(text))
		reader.Blocks = size
		err := Read(reader, file, &grid.Table{Feed: feed.New(&s, nil, false), Source: "in", Delimiter: ",", Footer: int(file.GetSkipFooter())})
		return append(s.rows[min(len(s.rows), grid.SampleRows+990):], fmt.Sprint(err))
	}
	if whole, parts := read(len(text)+1), read(size); len(whole) < 2 || !slices.Equal(whole, parts) {
		t.Fatalf("got %q whole, and %q in blocks", whole, parts)
	}
}

func TestBlocksDoNotMatter(t *testing.T) {
	part := rapid.SampledFrom([]string{"x,y\n", "x,y\r\n", "\"x\ny\",z\n", "\"\n\n,\n\"\"\n\",z\n", "\n", "x", ",", `"`, "\xff"})
	rapid.Check(t, func(t *rapid.T) {
		file := &projectv1.FileSource{SkipFooter: rapid.Int32Range(0, 3).Draw(t, "footer")}
		sameInBlocks(t, strings.Join(rapid.SliceOfN(part, 0, 200).Draw(t, "parts"), ""), file, rapid.IntRange(1, 80).Draw(t, "block"))
	})
}
