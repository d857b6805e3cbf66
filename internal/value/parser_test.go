package value_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/date"
	"github.com/sluice-etl/sluice/internal/sqltype"
	"github.com/sluice-etl/sluice/internal/value"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func texts(values ...string) *batch.Column {
	c := batch.NewColumn("", sqltype.Type{})
	for _, v := range values {
		c.AppendString(v)
	}
	return c
}

// outcome spells a column's one value, or gives its misfit after an exclamation mark.
func outcome(c *batch.Column, misfits []value.Misfit) string {
	switch {
	case len(misfits) > 0:
		return "!" + misfits[0].Err.Error()
	case c.IsNull(0):
		return "NULL"
	}
	return *c.Text(0)
}

// expect takes pairs of a text and its outcome, in which the words after an exclamation mark are part of the error.
func expect(t *testing.T, typeName string, options value.Options, pairs ...string) {
	t.Helper()
	p := must(value.NewParser(must(sqltype.Parse(typeName)), options))
	for i := 0; i < len(pairs); i += 2 {
		got, want := outcome(p.Convert(texts(pairs[i]), nil)), pairs[i+1]
		if words, bad := strings.CutPrefix(want, "!"); got != want && (!bad || !strings.HasPrefix(got, "!") || !strings.Contains(got, words)) {
			t.Errorf("%s %q: got %s, want %s", typeName, pairs[i], got, want)
		}
	}
}

func TestNumbersAsPeopleSaveThem(t *testing.T) {
	expect(t, "numeric(10,2)", value.Options{Delimiter: ","},
		" 1234.5 ", "1234.50", "1,234.50", "1234.50", "1.234,50", "1234.50", "7,25", "7.25", "1 234,5", "1234.50",
		"1\u202f234,5", "1234.50", "1'234.5", "1234.50", "12,34,567.00", "1234567.00", "1,234,567", "1234567.00", "1.234.567", "1234567.00",
		"+5", "5.00", "5-", "-5.00", "(1,234.50)", "-1234.50", "−5", "-5.00", ".5", "0.50", "5.", "5.00", "1.5E2", "150.00", "1.500", "1.50",
		"0,120", "0.12", "-0.00", "0.00", "nan", "NaN", " ", "NULL",
		"1,234", "!decimal", "1.005", "!more decimals", "100000000", "!out of range", "inf", "!out of range", "1,23,4", "!not a number",
		"12,34.5", "!not a number", "$5", "!not a number", "5%", "!not a number", "-", "!not a number", ".", "!not a number",
		"1e", "!not a number", "--5", "!not a number", "()", "!not a number", "1 2", "!not a number", "0x10", "!not a number")
	expect(t, "numeric", value.Options{Delimiter: ";"}, "1.234", "!decimal", "1,234", "!decimal", "0.125", "0.125", "1234,567", "1234.567", "1e9999", "!exponent")
	expect(t, "numeric", value.Options{Decimal: ','}, "1.234", "1234", "1,234", "1.234", "1.5", "!decimal")
	expect(t, "numeric", value.Options{Decimal: '.'}, "1,234", "1234", "1,5", "!decimal", "007.10", "7.10")
	expect(t, "bigint", value.Options{Delimiter: ","}, "1,234", "1234", "1,000", "1000", "12.0", "12", "1e+05", "100000", "1.234", "!whole",
		"9223372036854775807", "9223372036854775807", "-9223372036854775808", "-9223372036854775808", "9223372036854775808", "!out of range",
		"1.23457E+11", "!spreadsheet", "NaN", "!not an integer")
	expect(t, "integer", value.Options{Delimiter: ";"}, "1.234", "1234", "1.000", "!decimal", "1,234", "!decimal")
	expect(t, "real", value.Options{}, "0.1", "0.1", "1e39", "!out of range", "1e-60", "!out of range", "-Infinity", "-Infinity")
}

func TestDatesAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{
		"2026-03-04", "2026/3/4", "2026.03.04", "20260304", "04.03.2026", "4.3.2026", "4. 3. 2026", "2026年3月4日", "2026. 3. 4.", "2026년 3월 4일",
		"4 March 2026", "04-MAR-2026", "04MAR2026", "4th Mar, 2026", "Mar 4, 2026", "March 4th 2026", "Mar. 4, 2026", "2026-Mar-04",
		"Wednesday, March 4, 2026", "2026-03-04 00:00:00", "2026-03-04T00:00:00.000Z", "2026/3/4 0:00", "2026-03-04 12:00:00 AM",
	} {
		expect(t, "date", value.Options{}, text, "2026-03-04")
	}
	expect(t, "date", value.Options{}, "25/01/2026", "2026-01-25", "1/25/2026", "2026-01-25", "3/3/2026", "2026-03-03", "0009-12-04", "0009-12-04",
		"0044-03-15 BC", "0044-03-15 BC", "infinity", "infinity", "Sept 4 2026", "2026-09-04",
		"03/04/2026", "!format", "03-04-2026", "!format", "25/01/26", "!format", "04-Mar-26", "!format", "01022026", "!format", "45000", "!format",
		"2026-07", "!format", "2026-02-29", "!calendar", "0000-00-00", "!calendar", "01.25.2026", "!calendar", "2026-03-04 10:00", "!time of day")
	for _, text := range []string{
		"2026-03-04 17:05:00", "2026-03-04T17:05", "2026/3/4 5:05 PM", "2026/3/4 下午5:05:00", "2026年3月4日 17时05分", "20260304170500",
		"20260304T170500Z", "Wed Mar  4 17:05:00 2026", "Wed, 04 Mar 2026 18:05:00 +0100", "Mar 4, 2026 at 5:05\u202fpm", "04.03.2026, 17:05",
		"2026-03-04 17:05:00.000000000 UTC", "2026-03-04 22:35:00+05:30",
	} {
		expect(t, "timestamp", value.Options{}, text, "2026-03-04 17:05:00")
	}
	expect(t, "timestamp", value.Options{}, "2026-03-04 24:00:00", "2026-03-05 00:00:00", "2026-03-04 10:00:00,5", "2026-03-04 10:00:00.5",
		"2026-03-04 10:00:00.1234567", "!microsecond", "2026-03-04 10:61:00", "!time of day", "2026-03-04 10:00 CST", "!format", "2026-03-04 13:00 AM", "!time of day")
	expect(t, "time", value.Options{}, "9:05", "09:05:00", "12:30 am", "00:30:00", "5 PM", "17:00:00", "090500", "09:05:00", "24:00", "24:00:00",
		"25:00", "!time of day", "10:00+02", "!zone", "9", "!not a time")
}

func TestFormats(t *testing.T) {
	expect(t, "timestamp", value.Options{Formats: []string{"%m/%d/%Y %H:%M", "%m/%d/%y %H:%M", "%d %b %Y %I.%M %p", "%Y%j"}},
		"1/2/2020 17:00", "2020-01-02 17:00:00", "1/2/20 7:00", "2020-01-02 07:00:00", "1/2/69 7:00", "1969-01-02 07:00:00",
		"2 jan 2020 12.30 AM", "2020-01-02 00:30:00", "2024366", "2024-12-31 00:00:00", "2020-01-02T03:04:05", "2020-01-02 03:04:05",
		"2023366", "!does not match", "13/2/2020 17:00", "!calendar", "02.01.2020", "!does not match")
	expect(t, "date", value.Options{Formats: []string{"%d/%m/%Y", "%m/%d/%Y", "%d%m%Y", "%Y年%-m月"}},
		"03/04/2026", "2026-04-03", "04/13/2026", "2026-04-13", "01112026", "2026-11-01", "2026年7月", "2026-07-01", "1112026", "!does not match")
	expect(t, "date", value.Options{Formats: []string{"%Y-%d-%m"}}, "2026-04-03", "2026-03-04", "2026-04-03 00:00", "!does not match")
	expect(t, "timestamptz", value.Options{Formats: []string{"%s"}}, "1782864000", "2026-07-01 00:00:00+00:00", "1782864000000", "!does not match")
	for _, format := range []string{"DD/MM/YYYY", "%Y-%M-%d", "%F %I:%M", "%Q", "%Y %", "%Y-%m-%d %H:%m"} {
		if _, err := value.NewParser(sqltype.Type{Kind: sqltype.Timestamp}, value.Options{Formats: []string{format}}); err == nil {
			t.Errorf("the format %q is taken", format)
		}
	}
}

func TestZones(t *testing.T) {
	options := value.Options{Zone: must(date.Zone("America/New_York"))}
	expect(t, "timestamptz", options, "2026-07-01 08:00:00", "2026-07-01 12:00:00+00:00", "2026-03-08 03:00:00", "2026-03-08 07:00:00+00:00",
		"2026-11-01 01:30:00-04", "2026-11-01 05:30:00+00:00", "2026-03-08 02:30:00", "!does not exist", "2026-11-01 01:30:00", "!twice")
	expect(t, "timestamp", options, "2026-03-08 02:30:00", "2026-03-08 02:30:00", "2026-07-01T12:00:00Z", "2026-07-01 08:00:00")
}

func TestOtherTypes(t *testing.T) {
	expect(t, "boolean", value.Options{}, "Y", "true", " n ", "false", "TRUE", "true", "0", "false", "是", "true", "2", "!not a boolean")
	expect(t, "varchar(3)", value.Options{}, "黑龙江", "黑龙江", "ab    ", "ab ", "abcd", "!4 characters", "a\x00", "!NUL", "\xff", "!UTF-8")
	expect(t, "bytea", value.Options{}, `\x0aFF`, `\x0aff`, `a\\\001`, `\x615c01`, `\x0`, "!hex", `a\9`, "!backslash", `a\01`, "!backslash")
	const id = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
	expect(t, "uuid", value.Options{}, "{"+strings.ToUpper(id)+"}", id, strings.ReplaceAll(id, "-", ""), id, "x"+id+"y", "!not a uuid")
	expect(t, "jsonb", value.Options{}, strings.Repeat("[", 1001)+strings.Repeat("]", 1001), "!nested", `{"a":}`, "!not JSON")
}

func TestTypedToTyped(t *testing.T) {
	zone := time.FixedZone("", 8*3600)
	for _, c := range [][4]string{
		{"bigint", "70000", "smallint", "!is out of range for smallint"}, {"bigint", "20260701", "date", "2026-07-01"},
		{"numeric(8,3)", "1.230", "numeric(5,2)", "1.23"}, {"numeric", "1.234", "numeric(30,4)", "1.2340"},
		{"numeric(8,3)", "1.5", "integer", "!is not a whole number"}, {"double", "0.1", "numeric", "0.1"}, {"real", "0.1", "double", "0.1"},
		{"boolean", "t", "smallint", "1"}, {"smallint", "1", "boolean", "true"}, {"date", "2026-07-01", "timestamptz", "2026-06-30 16:00:00+00:00"},
		{"timestamptz", "2026-06-30 16:00Z", "date", "2026-07-01"}, {"timestamptz", "infinity", "timestamp", "infinity"},
		{"timestamp", "2026-07-01 08:00", "timestamptz", "2026-07-01 00:00:00+00:00"}, {"bytea", "abc", "text", "abc"},
	} {
		from := must(value.Plain(must(sqltype.Parse(c[0])), zone).Parse(c[1]))
		to := must(value.NewParser(must(sqltype.Parse(c[2])), value.Options{Zone: zone, Decimal: ','}))
		if got := outcome(to.Convert(from, nil)); got != c[3] {
			t.Errorf("%v: got %s", c, got)
		}
	}
}

func TestWeigh(t *testing.T) {
	p := must(value.NewParser(sqltype.Type{Kind: sqltype.Numeric}, value.Options{Delimiter: ","}))
	got := p.Weigh(texts("1,234", "1.234", "7,25", "1.234.567", "0.125", "a.b", "12", ""))
	if want := (value.Evidence{Points: 1, Commas: 2, Assumed: 1, Doubts: 1}); got != want || got.Mark() != ',' {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestSoundex(t *testing.T) {
	for name, want := range map[string]string{
		"Ashcraft": "A261", "Tymczak": "T522", "Pfister": "P236", "Honeyman": "H555", "Lee": "L000", "o'Müller": "O546", "陈": "", "Li 陈": "", "42": "",
	} {
		if got := value.Soundex(name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

// A column's numbers are read a word at a time, and must come out as they do one by one.
func TestColumnsAgreeWithSingleValues(t *testing.T) {
	types := []string{"smallint", "bigint", "numeric(4,0)", "numeric(4,2)", "numeric(12,1)", "numeric(9,3)", "numeric(7,7)", "numeric(18,8)"}
	text := rapid.OneOf(rapid.StringMatching(`[0-9]{0,9}([.,][0-9]{0,8})?`), rapid.StringMatching(`[-0-9.,/: \x00é]{1,8}`))
	rapid.Check(t, func(t *rapid.T) {
		typ, err := sqltype.Parse(rapid.SampledFrom(types).Draw(t, "type"))
		if err != nil {
			t.Fatal(err)
		}
		parser := value.Plain(typ, nil).WithDecimal(rapid.SampledFrom([]byte(".,")).Draw(t, "mark"))
		from, want := batch.NewColumn("", sqltype.Type{}), batch.NewColumn("", typ)
		for _, text := range rapid.SliceOfN(text, 20, 60).Draw(t, "texts") {
			if from.AppendString(text); parser.Append(want, text) != nil {
				want.AppendNull()
			}
		}
		if got, _ := parser.Convert(from, nil); !slices.Equal(got.Ints, want.Ints) || !slices.Equal(got.Nulls, want.Nulls) {
			t.Fatalf("got %v, want %v", got.Ints, want.Ints)
		}
	})
}
