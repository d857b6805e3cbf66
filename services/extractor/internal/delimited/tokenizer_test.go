package delimited

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	projectv1 "github.com/sluice-etl/sluice/proto/sluice/project/v1"
	"github.com/sluice-etl/sluice/services/extractor/internal/grid"
)

// tokenize spells each row as its line and fields.
func tokenize(text, delimiter string) (rows []string, flawed bool) {
	d := dialect{delimiter: []byte(delimiter), quote: []byte(`"`), newline: '\n'}
	g := grid.Grid{Text: []byte(strings.TrimSuffix(text, "\n") + "\n")}
	rest, _ := d.split(&g, 1)
	for _, r := range g.Rows {
		var fields []string
		for _, c := range g.Of(r) {
			fields = append(fields, string(g.Bytes(c)))
		}
		rows, flawed = append(rows, spell(r.Line, fields)), flawed || r.Flaw != ""
	}
	return rows, flawed || len(rest) > 0
}

func spell(line int64, fields []string) string { return fmt.Sprintf("%d %q", line, fields) }

func blank(fields []string) bool {
	return strings.TrimFunc(strings.Join(fields, ""), func(r rune) bool { return unicode.IsSpace(r) || r == 0x1a }) == ""
}

func standard(text string, delimiter rune) (rows []string, err error) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord = delimiter, -1
	for {
		fields, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		if err != nil {
			return nil, err
		}
		if line, _ := reader.FieldPos(0); !blank(fields) {
			rows = append(rows, spell(int64(line), fields))
		}
	}
}

func TestTokenizerAgreesWithEncodingCSV(t *testing.T) {
	field := rapid.StringOfN(rapid.RuneFrom([]rune("ab, ;\t\"\n¦§陈")), 0, 40, -1)
	rapid.Check(t, func(t *rapid.T) {
		var text strings.Builder
		w := csv.NewWriter(&text)
		w.Comma = rapid.SampledFrom([]rune(",;\t¦")).Draw(t, "delimiter")
		if err := w.WriteAll(rapid.SliceOfN(rapid.SliceOfN(field, 1, 12), 0, 20).Draw(t, "records")); err != nil {
			t.Fatal(err)
		}
		want, err := standard(text.String(), w.Comma)
		got, flawed := tokenize(text.String(), string(w.Comma))
		if err != nil || flawed || !slices.Equal(got, want) {
			t.Fatalf("%q: got %v, want %v, %v", text.String(), got, want, err)
		}
	})
}

func TestLongDelimitersAgreeWithSplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		delimiter := rapid.SampledFrom([]string{"|+|", "||", "\x01"}).Draw(t, "delimiter")
		line := "a" + rapid.StringOfN(rapid.RuneFrom([]rune("|+a\x01")), 0, 200, -1).Draw(t, "line")
		for _, line := range []string{line, line + `a"`} {
			got, _ := tokenize(line+"\r\n", delimiter)
			if want := spell(1, strings.Split(line, delimiter)); !slices.Equal(got, []string{want}) {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
	})
}

// FuzzTokenizer checks that the size of the blocks never matters, and that whatever encoding/csv accepts reads the same.
func FuzzTokenizer(f *testing.F) {
	for _, seed := range []string{"a,b\n1,2", "\"a\"\"\",\"\n\"\r\n", "a,\"b\nc,\"d\"\n", ` "a" ,"b"c`, ",,\n\"", "\"\"\r\r\n"} {
		f.Add(seed, uint8(3))
	}
	f.Fuzz(func(t *testing.T, text string, block uint8) {
		sameInBlocks(t, text, &projectv1.FileSource{}, int(block))
		got, flawed := tokenize(text, ",")
		// encoding/csv drops a CR inside quotes, and only one at the end of a line.
		if want, err := standard(text, ','); err == nil && !strings.Contains(text, "\r") && (flawed || !slices.Equal(got, want)) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
