// Package pattern tests many texts against one regular expression, with one table look-up a character.
package pattern

import (
	"regexp"
	"regexp/syntax"
	"sort"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"
)

// warmUp is how many texts the regexp package tests before it pays to build a table.
const warmUp = 256

// Pattern is an RE2 expression. It is safe for concurrent use.
type Pattern struct {
	re    *regexp.Regexp
	uses  atomic.Int32
	once  sync.Once
	table atomic.Pointer[table]
	// whole is an expression that matches all of each text that the pattern accepts.
	whole string
}

// Whole compiles a pattern that must match all of a text.
func Whole(source string) (*Pattern, error) {
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, err
	}
	// A \Q that is never ended would quote the bracket below. To spell a tree takes milliseconds, so only these are.
	if strings.Contains(source, `\Q`) {
		source = tree.String()
	}
	re, err := regexp.Compile(`\A(?:` + source + `)\z`)
	return &Pattern{re: re, whole: source}, err
}

// Anywhere compiles a pattern that may match any part of a text.
func Anywhere(source string) (*Pattern, error) {
	p, err := Whole(source)
	if err != nil {
		return nil, err
	}
	p.whole = `(?s:.*)(?:` + p.whole + `)(?s:.*)`
	p.re, err = regexp.Compile(source)
	return p, err
}

// Match tests a text.
func (p *Pattern) Match(text string) bool {
	t := p.table.Load()
	if t == nil {
		if p.uses.Load() < warmUp {
			p.uses.Add(1)
		} else {
			p.once.Do(func() { p.table.Store(build(p.whole)) })
		}
		return p.re.MatchString(text)
	}
	state := uint32(0)
	for i := 0; i < len(text); i++ {
		if c := text[i]; c < utf8.RuneSelf {
			state = t.next[state+uint32(t.ascii[c])]
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		span := sort.Search(len(t.starts), func(j int) bool { return t.starts[j] > r }) - 1
		state, i = t.next[state+uint32(t.classes[span])], i+size-1
	}
	return t.next[state] != 0
}
