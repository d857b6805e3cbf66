package extractor_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice-etl/sluice/internal/fault"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "id,Full Name,amount\n1,Zoë,5\n2,\"Li, Wei\",\n3,Al,7\n"
	padded := strings.ReplaceAll(clean, "\n", ",,\n")
	r := newRig(t)
	for name, content := range map[string]string{
		"clean":                clean,
		"no last newline":      strings.TrimSpace(clean),
		"CRLF and a BOM":       "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                   strings.ReplaceAll(clean, "\n", "\r"),
		"CR CR LF":             strings.ReplaceAll(clean, "\n", "\r\r\n"),
		"UTF-16":               must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"semicolons":           "id;Full Name;amount\n1;Zoë;5\n2;Li, Wei;\n3;Al;7\n",
		"tabs":                 "id\tFull Name\tamount\n1\tZoë\t5\n2\tLi, Wei\t\n3\tAl\t7\n",
		"long delimiter":       "id|+|Full Name|+|amount\n1|+|Zoë|+|5\n2|+|Li, Wei|+|\n3|+|Al|+|7\n",
		"spaces":               "id, Full Name, amount\n1, Zoë, 5\n2, \"Li, Wei\", \n3, Al, 7\n",
		"spaces but at quotes": "id, Full Name, amount\n1, Zoë, 5\n2,\"Li, Wei\",\n3, Al, 7\n",
		"announced":            "sep=^\r\nid^Full Name^amount\n1^Zoë^5\n2^Li, Wei^\n3^Al^7\n",
		"all quoted":           "\"ID\",\" FULL_NAME \",\"Amount\"\n\"1\",\"Zoë\",\"5\"\n\"2\",\"Li, Wei\",\"\"\n\"3\",\"Al\",\"7\"\n\"\",\"\",\"\"\n",
		"blank rows":           "\n,,\n" + strings.ReplaceAll(clean, "\n", "\n \n,,\n") + "\x1a",
		"title":                "Members\n" + clean,
		"titles with commas":   "Members, by id\nPrinted,2026-07-01\n\n" + clean,
		"padded titles":        "Members,,\nPrinted,2026-07-01,\n" + clean,
		"empty columns":        padded,
		"empty first column":   "," + strings.ReplaceAll(clean, "\n", "\n,"),
		"rows end in one":      strings.Replace(padded, ",,\n", "\n", 1),
		"header ends in one":   strings.Replace(clean, "\n", ",\n", 1),
	} {
		t.Run(name, func(t *testing.T) {
			r.TB = t
			r.write("t.csv", content)
			r.want(file("t.csv", ""), "id|full_name|amount", "1|Zoë|5", "2|Li, Wei|~", "3|Al|7")
			r.want(file("t.csv", "", "amount", "id", "absent"), "id|amount", "1|5", "2|~", "3|7")
		})
	}
}

func TestDelimitedOptionsAndBadLines(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		name, content, options string
		wanted, want           []string
	}{
		{"nulls and trim", "a,b,c\n NA ,\"\", x \n", `trim: true nulls {values: "NA"}`, nil, []string{"a|b|c", "~||x"}},
		{"no header", "1|x|\n2|y|\n", "no_header: true", []string{"id", "name"}, []string{"id|name", "1|x", "2|y"}},
		{"no header or names", "1;x\n2;y\n", "no_header: true", nil, []string{"column_1|column_2", "1|x", "2|y"}},
		{"no quoting", "a,b\n\"5 inch,x\n", `quote: ""`, nil, []string{"a|b", `"5 inch|x`}},
		{"other quote", "a,b\n'it''s, so',x\n", `quote: "'"`, nil, []string{"a|b", "it's, so|x"}},
		{"spaces in values", "a,b\n1, x\n2, y\n", "", nil, []string{"a|b", "1| x", "2| y"}},
		{"spaces in quotes", "a, b\n1, \" x\"\n2,  y\n", "", nil, []string{"a|b", "1| x", "2| y"}},
		{"quote inside", "a,b\n5\" nail,x\n", "", nil, []string{"a|b", `5" nail|x`}},
		{"skip and footer", "x,y\n\"\na,b\n1,2\ntotal\n\nend,1,2\n", "skip: 2 skip_footer: 2", nil, []string{"a|b", "1|2"}},
		{"unnamed column", ",a\n0,x\n", "", nil, []string{"column_1|a", "0|x"}},
		{"only a header", "a,b\n", "", nil, []string{"a|b"}},
		{"one column", "amount\n1,5\n2\n", "", nil, []string{"amount", "1,5", "2"}},
		{"one column, ragged", "name\nAl\nLi, Wei\nBo\n", "", nil, []string{"name", "Al", "Li !: has 2 fields…", "Bo"}},
		{"decimal commas", "a;b\n1,5;2,5\n3,5;4,5\n", "", nil, []string{"a|b", "1,5|2,5", "3,5|4,5"}},
		{"ragged", "a,b\n1\n2,x\n3,y,z\n", "", nil, []string{"a|b", "1|~ !: has 1 field, not the 2 of the header on line 1", "2|x", "3|y !: has 3…"}},
		{"all ragged", "a,b\nx,y,z\nu,v,w\n", "", nil, []string{"a|b", "x|y !…", "u|v !…"}},
		{"a comma in a value", "a,b,c\n1,Li, Wei,\n2,Al,\n", "", nil, []string{"a|b|c", "1|Li| Wei !…", "2|Al|~"}},
		{"stray quote", "a,b\n1,\"5 inch\n2,x\n3,\"y\"\n", "", nil, []string{"a|b", `1|"5 inch !: opens a quote…`, "2|x", "3|y"}},
		{"text after a quote", "a,b\n\"x\"y,1\n", "", nil, []string{"a|b", `"x"y|1 !: has text after…`}},
		{"NUL", "a,b\n1,x\x00\n2,y\n", "", nil, []string{"a|b", "1|~ !b: has a NUL…", "2|y"}},
		{"not UTF-8", "a,b\n1,\xe9\n2,é\n", "", []string{"a"}, []string{"a", "1 !: is not valid UTF-8; set the file's encoding…", "2"}},
		{"GBK", must(simplifiedchinese.GBK.NewEncoder().String("a|b\n東|1\n")) + "\x81 |2\n", `encoding: "gbk"`, nil, []string{"a|b", "東|1", "~|2 !a: is not valid GBK…"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			r.TB = t
			r.write("t.csv", c.content)
			r.want(file("t.csv", c.options, c.wanted...), c.want...)
		})
	}
}

func TestFilesThatAreRefused(t *testing.T) {
	r := newRig(t)
	for content, text := range map[string]string{
		"":                                      "no header",
		"a,b\n1,2\n3,\"cut\noff":                "t.csv:3: a quoted field is still open",
		strings.Repeat("a,", 200_000):           "the limit is 100000",
		"a!b,a%b\n":                             "a_b",
		"\xb5\xd8,b\n1,2\n":                     "encoding",
		"a\x00,\x00b\x00\n\x00":                 "UTF-16",
		strings.Repeat("长", 22) + ",b\n":        "63",
		"a\n1\n" + strings.Repeat("x", 34<<20):  "t.csv:3: a row is longer than the limit of 32 MiB",
		"a\n\"" + strings.Repeat("x\n", 17<<20): "t.csv:2: a row is longer",
	} {
		r.write("t.csv", content)
		_ = r.fails(file("t.csv", ""), fault.Blocked, text)
	}
	r.write("t.csv", "a!b,a%b,c\n1,2,3\n")
	equal(t, fmt.Sprint(r.want(file("t.csv", "", "c"), "c", "3").headers[0].GetOtherColumns()), "[a_b a_b]")
	_ = r.fails(file("t.csv", "", "d"), fault.Blocked, "none of the columns d; it has a_b, a_b, c")
}

func TestLinesAreCountedAcrossBlocks(t *testing.T) {
	r := newRig(t)
	const rows = 60_000
	long := strings.Repeat("long\n", 4<<20)
	var content strings.Builder
	content.WriteString("Title\n\nid,note\n0,\"" + long + "\"\n")
	for i := 1; i < rows; i++ {
		fmt.Fprintf(&content, "%d,\"two \"\"\r\nlines\"\r\n", i)
	}
	r.write("t.csv", content.String()+"total\nend\n")
	got := r.extract(file("t.csv", "skip_footer: 2"))
	if got.err != nil || len(got.places) != rows || got.lines[1] != "0|"+long {
		t.Fatalf("%d rows, %v", len(got.places), got.err)
	}
	for i := 1; i < rows && !t.Failed(); i++ {
		equal(t, got.lines[i+1], fmt.Sprintf("%d|two \"\r\nlines", i))
		equal(t, got.places[i], fmt.Sprintf("t.csv:%d", 3+4<<20+2*i))
	}
}

// Lines this short make more batches, and more flaws, than are prepared of one block ahead of its turn.
func TestShortLinesAcrossBlocks(t *testing.T) {
	r := newRig(t)
	const rows = 1_200_000
	ragged := func(i int) bool { return i > 1_000_000 && i%20 == 0 }
	var content strings.Builder
	content.WriteString("n\n")
	for i := range rows {
		if content.WriteByte('0' + byte(i%10)); ragged(i) {
			content.WriteString(",x")
		}
		content.WriteByte('\n')
	}
	r.write("t.csv", content.String()+"end\n")
	got := r.extract(file("t.csv", `delimiter: "," skip_footer: 1`))
	if got.err != nil || len(got.places) != rows {
		t.Fatalf("%d rows, %v", len(got.places), got.err)
	}
	for i, line := range got.lines[1:] {
		if line[0] != '0'+byte(i%10) || ragged(i) != strings.Contains(line, "has 2 fields") || got.places[i] != fmt.Sprint("t.csv:", i+2) {
			t.Fatalf("row %d is %q at %s", i, line, got.places[i])
		}
	}
}

func TestFixedWidth(t *testing.T) {
	r := newRig(t)
	request := file("t.txt", "format: FILE_FORMAT_FIXED") + `columns {name: "id" width: 3} columns {name: "unused"}
		columns {name: "name" width: 4} columns {name: "amount" width: 5}`
	const rows = "001黑龙江  1.50\r\n\r\n002Al       \r\n003Bo  \r\n004C\r\n005Di    1\r\n006Ed   1.00x\r\n"
	for _, header := range []string{"", "Report\r\nID NameAmoun\r\n"} {
		r.write("t.txt", header+rows)
		r.want(request, "id|name|amount", "001|黑龙江|1.50", "002|Al|~", "003|Bo|~", "004|C|~ !: has 4 characters…", "005|Di|1 !…", "006|Ed|1.00 !…")
	}
	_ = r.fails(file("t.txt", "format: FILE_FORMAT_FIXED"), fault.Invalid, "width")
}

func TestRealDelimitedFiles(t *testing.T) {
	r, dir := newRig(t), shared(t, "files")
	for _, path := range must(filepath.Glob(dir + "/csvs/*.csv")) {
		var objects []map[string]string
		check(json.Unmarshal(must(os.ReadFile(dir+"/json/"+strings.TrimSuffix(filepath.Base(path), ".csv")+".json")), &objects))
		header := r.extract(file(path, "")).lines[0]
		want := []string{header}
		for _, object := range objects {
			var values []string
			for name := range strings.SplitSeq(header, "|") {
				values = append(values, object[name])
			}
			equal(t, len(values), len(object))
			want = append(want, strings.Join(values, "|"))
		}
		r.want(file(path, "nulls {}"), want...)
	}
	r.want(file(dir+"/mac_newlines.csv", ""), "a|b|c", "1|2|3", "Once upon\ra time|5|6")
	r.want(file(dir+"/test_utf16_little.csv", ""), "a|b|c", "1|2|3", "4|5|ʤ")
	gdp := r.extract(file(dir+"/gbk_nbs_gdp.csv", `encoding: "gbk" skip_footer: 2`))
	equal(t, len(gdp.places), 31)
	equal(t, strings.HasPrefix(gdp.lines[1], "北京市|49670.2|"), true)
}
