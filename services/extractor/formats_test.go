package extractor_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/xuri/excelize/v2"

	"github.com/sluice-etl/sluice/internal/fault"
	datav1 "github.com/sluice-etl/sluice/proto/sluice/data/v1"
)

func TestJSONInEveryLayout(t *testing.T) {
	objects := []string{
		`{"ID": 9007199254740993, "Full Name": "Zo\u00eb \"Z\"", "tags": [1, {"a": "]"}]}`,
		`{"Full Name": null, "ID": -1.50e2}`,
		`{"id":3,"late":true,"Full Name":""}`,
	}
	r := newRig(t)
	for name, content := range map[string]string{
		"t.jsonl":      strings.Join(objects, "\n"),
		"crlf.ndjson":  "\uFEFF\r\n" + strings.Join(objects, "\r\n\r\n") + "\r\n",
		"lines.json":   strings.Join(objects, "\n"),
		"t.json":       " [" + strings.Join(objects, ",\n") + "]\n",
		"array.jsonl":  "[\n" + strings.Join(objects, ",") + "\n]",
		"pretty.jsonl": "{\n" + strings.Join(objects, "\n")[1:],
	} {
		r.write(name, content)
		got := r.want(file(name, ""), "id|full_name|tags|late", `9007199254740993|Zoë "Z"|[1, {"a": "]"}]|~`, "-1.50e2|~|~|~", "3|~|~|true")
		equal(t, got.headers[0].GetDecimal(), ".")
		r.want(file(name, "", "late", "absent"), "late", "~", "~", "true")
	}
	equal(t, fmt.Sprint(r.extract(file("t.json", "")).places), "[t.json:1 t.json:2 t.json:3]")
	r.write("comma.jsonl", `{"a": 1.234, "b": "1.234,5"}`)
	r.want(file("comma.jsonl", `decimal: ","`), "a|b", "1,234|1.234,5")
}

func TestBadJSON(t *testing.T) {
	r := newRig(t)
	r.write("t.jsonl", `{"id":1,"v":"ok"}
{"id":2,"v":oops}
7
{"id":4,"v":"a\u0000"}
{"id":5,"v":"\ud800"}
{"id":6,"v":1,"v":2}
{"id":7,"v":"`+"\xff"+`"}
{"id":8,"v":1} {"id":9}
{"id":10`)
	r.want(file("t.jsonl", ""), "id|v", "1|ok", "2|~ !: is not valid JSON", "~|~ !: is not a JSON object", "4|~ !v: has a NUL…",
		"5|~ !v: has an escape…", "6|1 !v: is a second value for its key", "7|~ !v: is not valid UTF-8…", "8|1 !…", "~|~ !…")
	for content, text := range map[string]string{
		`[{"a":1},` + "\n" + `{"a":2}`: "t.json:2: the file is cut off",
		`[{"a":1},{"a":"`:              "cut off",
		`[{"a":1} {"a":2}]`:            "must hold JSON objects",
		`[1,2]`:                        "must hold JSON objects",
		`[{"a":}]`:                     "not valid JSON",
		`{"a b":1,"a-b":2}`:            "a_b",
	} {
		r.write("t.json", content)
		_ = r.fails(file("t.json", ""), fault.Blocked, text)
	}
	r.write("t.json", "[]")
	r.want(file("t.json", "", "a"), "a")
}

func TestAJSONKeyMayAppearLate(t *testing.T) {
	r := newRig(t)
	const rows = 150_000
	r.write("a1.jsonl", strings.Repeat(`{"id":1,"padding":"........................"}`+"\n", rows)+"bad\n")
	r.write("a2.jsonl", `{"late":"x"}`)
	r.write("a.ctl", fmt.Sprintf("a1.jsonl %d\na2.jsonl 1", rows+1))
	got := r.extract(file("a?.jsonl", `control: "a.ctl"`, "id", "late"))
	if got.err != nil {
		t.Fatal(got.err)
	}
	equal(t, fmt.Sprint(len(got.headers), got.lines[:2], got.lines[rows+1:]), "1 [id|late 1|~] [~|~ !: is not a JSON object ~|x]")
	equal(t, fmt.Sprint(got.places[rows:]), "[a1.jsonl:150001 a2.jsonl:1]")
}

func TestJSONLinesKeepTheirOrderAndPlacesAcrossBlocks(t *testing.T) {
	r := newRig(t)
	const rows = 60_000
	var content strings.Builder
	content.WriteString("a title\n")
	for i := range rows {
		if i%1000 == 999 {
			content.WriteString("bad\n\n")
		} else {
			fmt.Fprintf(&content, `{"%s":%d,"padding":"%200d","v":"x"}`+"\n\n", []string{"id", "ID"}[i/40_000], i, 0)
		}
	}
	r.write("t.jsonl", content.String())
	got := r.extract(file("t.jsonl", "skip: 1", "id", "v"))
	if got.err != nil || len(got.places) != rows {
		t.Fatalf("%d rows, %v", len(got.places), got.err)
	}
	for i := 0; i < rows && !t.Failed(); i++ {
		want := fmt.Sprint(i, "|x")
		if i%1000 == 999 {
			want = "~|~ !: is not a JSON object"
		}
		equal(t, got.lines[i+1]+" "+got.places[i], fmt.Sprintf("%s t.jsonl:%d", want, 2+2*i))
	}
}

func TestWorkbook(t *testing.T) {
	book := excelize.NewFile()
	const sheet = "Sheet1"
	put := func(cell string, value any, format string) {
		check(book.SetCellValue(sheet, cell, value))
		if format != "" {
			check(book.SetCellStyle(sheet, cell, cell, must(book.NewStyle(&excelize.Style{CustomNumFmt: &format}))))
		}
	}
	put("B1", "A title", "")
	check(book.SetSheetRow(sheet, "B3", &[]any{"Name", "Value"}))
	tenth := 0.1
	want := []string{"name|value"}
	for i, c := range []struct {
		value        any
		format, want string
	}{
		{tenth + 0.2, "0.0", "0.3"},
		{1234567.891, `#,##0 "days"`, "1234567.891"},
		{1.5e-7, "0.00E+00", "0.00000015"},
		{int64(9007199254740993), "", "9007199254740993"},
		{451, "0000", "0451"},
		{0.15, "0%", "0.15"},
		{time.Date(2026, 3, 4, 0, 0, 0, 0, time.UTC), `[$-804]yyyy"年"m"月"d"日"`, "2026-03-04"},
		{time.Date(2026, 3, 4, 23, 59, 59, 0, time.UTC), "", "2026-03-04 23:59:59"},
		{59, "d/m/yy", "1900-02-28"},
		{0.75, "h:mm AM/PM", "18:00:00"},
		{1.5, "[h]:mm", "36:00:00"},
		{true, "", "TRUE"},
		{" a <b> & _x0001__x005F_x0041_\n", "", " a <b> & \x01_x0041_\n"},
		{nil, "", "~"},
	} {
		put(fmt.Sprint("B", i+4), "r", "")
		put(fmt.Sprint("C", i+4), c.value, c.format)
		want = append(want, "r|"+c.want)
	}
	put("E5", "a note beside the table", "")
	check(book.SetCellRichText(sheet, "B20", []excelize.RichTextRun{{Text: "ri"}, {Text: "ch", Font: &excelize.Font{Bold: true}}}))
	check(book.SetCellFormula(sheet, "C20", "1+1"))
	must(book.NewSheet("Other"))
	check(book.SetSheetRow("Other", "A1", &[]any{1, "x"}))
	r := newRig(t)
	content := must(book.WriteToBuffer()).String()
	r.write("t.xlsx", content)
	got := r.want(file("t.xlsx", ""), append(want, "rich|~ !: has a formula with no saved result in column 3…")...)
	equal(t, got.places[0], "t.xlsx:4")
	r.want(file("t.xlsx", `sheet: "other" no_header: true`, "id", "name", "more"), "id|name|more", "1|x|~")
	_ = r.fails(file("t.xlsx", "", "id"), fault.Blocked, "none of the columns", "sheet can name another: Sheet1, Other")
	_ = r.fails(file("t.xlsx", `sheet: "Othr"`), fault.Blocked, "Sheet1, Other", `did you mean "Other"`)
	r.write("t.xlsx", content[:len(content)/2])
	_ = r.fails(file("t.xlsx", ""), fault.Blocked, "cut off or damaged")
}

func TestWorkbookFromAnotherWriter(t *testing.T) {
	parts := []string{
		"_rels/.rels", `<Relationships><Relationship Type="x/officeDocument" Target="/b/book.xml"/></Relationships>`,
		"b/_rels/book.xml.rels", `<Relationships><Relationship Id="1" Type="x/worksheet" Target="no.xml"/><Relationship Id="2" Type="x/worksheet" Target="s.xml"/></Relationships>`,
		"b/book.xml", `<workbook><sheets><sheet name="h" state="hidden" r:id="1"/><sheet name="s" r:id="2"/></sheets></workbook>`,
		"b/s.xml", `<?xml version="1.0"?><x:worksheet><!-- <x:row> --><x:sheetData>
			<x:row><x:c t='inlineStr'><x:is><x:t>a</x:t><x:rPh><x:t>ei</x:t></x:rPh></x:is></x:c> <x:c t="str"><x:f a=">">"b"</x:f><x:v><![CDATA[b]]></x:v></x:c></x:row>
			<x:row/><x:row><x:c/><x:c t="e"><x:v>#N/A</x:v></x:c></x:row></x:sheetData></x:worksheet>`,
	}
	r := newRig(t)
	r.write("t.xlsx", zipped(parts...))
	equal(t, r.want(file("t.xlsx", ""), "a|b", "~|#N/A").places[0], "t.xlsx:3")
	parts[7] = strings.TrimSuffix(parts[7], "</x:sheetData></x:worksheet>")
	r.write("t.xlsx", zipped(parts...))
	_ = r.fails(file("t.xlsx", ""), fault.Blocked, "ends too soon")
}

// sample is a record batch with a column of each kind, and what it reads as.
func sample() (record arrow.RecordBatch, types string, lines []string) {
	var fields []arrow.Field
	for i, t := range []arrow.DataType{
		arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Uint64, arrow.PrimitiveTypes.Float32, arrow.FixedWidthTypes.Boolean,
		&arrow.Decimal128Type{Precision: 38, Scale: 2}, arrow.BinaryTypes.String, arrow.FixedWidthTypes.Date32,
		&arrow.TimestampType{Unit: arrow.Nanosecond}, arrow.FixedWidthTypes.Timestamp_ms, arrow.ListOf(arrow.PrimitiveTypes.Int64),
		&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String},
	} {
		fields = append(fields, arrow.Field{Name: string(rune('A' + i)), Type: t, Nullable: true})
	}
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, nil), strings.NewReader(`[
		{"A": -1, "B": "18446744073709551615", "C": 0.1, "D": true, "E": "-123456789012345678901234567890123456.78", "F": "",
		 "G": "0009-12-04", "H": "2026-07-01 10:00:00.123456789", "I": "2026-07-01 10:00:00.5Z", "J": [9007199254740993, null], "K": "x"},
		{"E": "0.05", "F": "a\u0000"}]`))
	check(err)
	return record, "smallint, text as numeric(20,0), real, boolean, text as numeric(38,2), text, date, text as timestamp, timestamptz, text as jsonb, text", []string{
		"a|b|c|d|e|f|g|h|i|j|k",
		"-1|18446744073709551615|0.1|true|-123456789012345678901234567890123456.78||0009-12-04|2026-07-01 10:00:00.123456789|2026-07-01 10:00:00.5+00:00|[9007199254740993,null]|x",
		"~|~|~|~|0.05|~|~|~|~|~|~ !f: has a NUL…",
	}
}

func typesOf(h *datav1.Header) string {
	var types []string
	for _, f := range h.GetFields() {
		types = append(types, strings.TrimSuffix(f.GetType()+" as "+f.GetDeclaredType(), " as "))
	}
	return strings.Join(types, ", ")
}

func TestParquet(t *testing.T) {
	record, types, lines := sample()
	var content bytes.Buffer
	w := must(pqarrow.NewFileWriter(record.Schema(), &content, nil, pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema())))
	check(w.Write(record))
	check(w.Close())
	r := newRig(t)
	r.write("t.parquet", content.String())
	equal(t, typesOf(r.want(file("t.parquet", ""), lines...).headers[0]), types)
	r.write("t.parquet.gz", gzipped(content.String()))
	r.want(file("t.parquet.gz", "", "k", "j"), "j|k", "[9007199254740993,null]|x", "~|~")
	r.write("t.parquet", content.String()[:content.Len()-1])
	_ = r.fails(file("t.parquet", ""), fault.Blocked, "cut off or damaged")
}

// The bad texts are far enough apart to be in batches of their own. Two are the halves of one character.
func TestParquetKeepsItsOrderAndFindsEachBadText(t *testing.T) {
	const (
		rows    = 40_000
		notUTF8 = "~ !v: is not valid UTF-8; set the file's encoding, such as gb18030 or windows-1252"
	)
	odd := map[int][2]string{
		10: {"", ""}, 11: {" é ", "é"}, 9_000: {"a\xc3", notUTF8}, 9_001: {"", ""}, 9_002: {"\xa9b", notUTF8},
		20_000: {"a\x00", "~ !v: has a NUL character, which PostgreSQL cannot store"}, rows - 1: {"\xff", notUTF8},
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{{Name: "v", Type: arrow.BinaryTypes.String}}, nil))
	want := []string{"v"}
	for i := range rows {
		cell, ok := odd[i]
		if !ok {
			cell = [2]string{fmt.Sprint("字", i), fmt.Sprint("字", i)}
		}
		check(builder.Field(0).AppendValueFromString(cell[0]))
		want = append(want, cell[1])
	}
	var content bytes.Buffer
	w := must(pqarrow.NewFileWriter(builder.Schema(), &content, nil, pqarrow.DefaultWriterProps()))
	check(w.Write(builder.NewRecordBatch()))
	check(w.Close())
	r := newRig(t)
	r.write("t.parquet", content.String())
	equal(t, r.want(file("t.parquet", "trim: true"), want...).places[9_002], "t.parquet:9003")
}

func TestRealWorkbooksAndParquet(t *testing.T) {
	r, dir := newRig(t), shared(t, "files")
	for _, name := range []string{"/test.xlsx", "/test_skip_lines.xlsx"} {
		r.want(file(dir+name, ""), "text|date|integer|boolean|float|datetime|empty_column",
			"Chicago Reader|1971-01-01|40|TRUE|1|1971-01-01 04:14:00|~",
			"Chicago Sun-Times|1948-01-01|63|TRUE|1.27|1948-01-01 14:57:13|~",
			"Chicago Tribune|1920-01-01|164|FALSE|41800000.01|1920-01-01 00:00:00|~",
			"This row has blanks|~|~|~|~|~|~", "Unicode! Σ|~|~|~|~|~|~")
	}
	equal(t, r.extract(file(dir+"/byte_array_decimal.parquet", "")).lines[24], "24.00")
	equal(t, r.extract(file(dir+"/alltypes_plain.parquet", "", "id", "timestamp_col")).lines[2], "5|2009-03-01 00:01:00Z")
	whole := must(os.ReadFile(dir + "/alltypes_plain.parquet"))
	for i := 4; i < len(whole); i += 37 { // No damage may do worse than block the load.
		damaged := bytes.Clone(whole)
		damaged[i] ^= 0x55
		r.write("t.parquet", string(damaged))
		if err := r.extract(file("t.parquet", "")).err; err != nil && !fault.Is(err, fault.Blocked) {
			t.Errorf("byte %d: %v", i, err)
		}
	}
}
