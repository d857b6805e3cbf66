package pattern

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func expression(depth int) *rapid.Generator[string] {
	atom := rapid.SampledFrom([]string{"a", "b", "k", "陈", ".", `\d`, `[^a]`, `[a-c]`, `\pL`, `\p{Han}`, "(?i:k)", "(?i:é)", "(?s:.)", "^", "$", `\n`, `\b`, ""})
	if depth == 0 {
		return atom
	}
	return rapid.OneOf(atom, rapid.Custom(func(t *rapid.T) string {
		shape := rapid.SampledFrom([]string{"XY", "XY", "X|Y", "(X)*Y", "(X)+", "(X)?Y", "(X){2,3}", "(X)*?"}).Draw(t, "shape")
		return strings.NewReplacer("X", expression(depth-1).Draw(t, "x"), "Y", expression(depth-1).Draw(t, "y")).Replace(shape)
	}))
}

func TestTableAgreesWithRegexp(t *testing.T) {
	letters := rapid.SampledFrom([]string{"a", "b", "c", "K", "\u212a", "É", "陈", "1", "\n", " ", "\xff"})
	tables := 0
	rapid.Check(t, func(t *rapid.T) {
		source := expression(4).Draw(t, "source")
		for _, compile := range []func(string) (*Pattern, error){Whole, Anywhere} {
			p, err := compile(source)
			if err != nil {
				t.Fatal(err)
			}
			for range warmUp + 1 {
				p.Match("")
			}
			if p.table.Load() != nil {
				tables++
			}
			for _, parts := range rapid.SliceOfN(rapid.SliceOfN(letters, 0, 5), 100, 100).Draw(t, "texts") {
				if text := strings.Join(parts, ""); p.Match(text) != p.re.MatchString(text) {
					t.Fatalf("%s on %q: got %t", p.re, text, p.Match(text))
				}
			}
		}
	})
	if tables == 0 {
		t.Error("no table was built")
	}
}

func TestLargeAutomatonFallsBack(t *testing.T) {
	p, err := Whole(`[ab]*a[ab]{20}|x`)
	if err != nil {
		t.Fatal(err)
	}
	for range 2 * warmUp {
		if !p.Match(strings.Repeat("a", 21)) || p.Match("ax") {
			t.Fatal("wrong match")
		}
	}
	if p.table.Load() != nil {
		t.Error("a table of two million states was built")
	}
}

func TestWholeEnclosesAnySource(t *testing.T) {
	for source, text := range map[string]string{`a|b`: "b", `(?i)a`: "A", `\Qa)`: "a)", `\Qa\E|b`: "a", `a\\Q`: `a\Q`} {
		if p, err := Whole(source); err != nil || !p.Match(text) || p.Match(text+"b") || p.Match("a"+text) {
			t.Errorf("%s: %v", source, err)
		}
	}
}
