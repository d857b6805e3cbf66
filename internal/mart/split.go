package mart

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice-etl/sluice/internal/fault"
	"github.com/sluice-etl/sluice/internal/sqltext"
)

var (
	mergeable = []string{"sum", "count", "avg", "min", "max"}
	// plainWords are sure to mean the same between merged aggregates as between the original ones.
	plainWords = strings.Fields(`round trunc abs ceil floor sqrt nullif coalesce greatest least cast as case when then else end
		and or not is null numeric decimal bigint integer int real float float8 double precision`)
)

// stages is an aggregate computed in two steps: once for each organisation's own rows, and then up the tree over
// those results alone. That reads each row once, and not once at every level. It is nil where that might not give
// the very same value.
type stages struct {
	// between has the text before, between and after the calls.
	between []string
	calls   []call
}

type call struct {
	function, argument, filter string
	distinct                   bool
}

func split(value string) (*stages, error) {
	tokens, err := sqltext.Statement(value, sqltext.Postgres)
	if err != nil {
		return nil, fault.New(fault.Invalid, "indicator_value", "%w", err)
	}
	if hasWord(tokens, "select") {
		return nil, nil
	}
	if i := slices.IndexFunc(tokens, func(t sqltext.Token) bool { return isWord(t, "over") }); i > 0 && opens(tokens[i+1:]) {
		return nil, fault.New(fault.Invalid, "indicator_value", "a window function would mix organisations; put it in rows, and aggregate it here")
	}
	s := &stages{between: []string{""}}
	for len(tokens) > 0 {
		t, word := tokens[0], strings.ToLower(tokens[0].Text)
		tokens = tokens[1:]
		switch {
		case t.Kind == sqltext.Word && slices.Contains(mergeable, word) && opens(tokens):
			var argument, filter []sqltext.Token
			if argument, tokens = bracketed(tokens); len(argument) == 0 || hasWord(argument, "order") {
				return nil, nil
			}
			if rest := skipSpace(tokens); len(rest) > 0 && isWord(rest[0], "filter") && opens(rest[1:]) {
				filter, tokens = bracketed(rest[1:])
			}
			s.calls, s.between = append(s.calls, newCall(word, argument, filter)), append(s.between, "")
		case t.Kind == sqltext.QuotedName, t.Kind == sqltext.Word && !slices.Contains(plainWords, word) && (word[0] < '0' || word[0] > '9'):
			return nil, nil
		default:
			s.between[len(s.calls)] += t.Text
		}
	}
	return s, nil
}

func newCall(function string, argument, filter []sqltext.Token) call {
	c := call{function: function, distinct: isWord(argument[0], "distinct")}
	if c.distinct {
		argument = argument[1:]
	}
	if len(filter) > 0 {
		c.filter = join(filter[1:]) // It starts with WHERE.
	}
	c.argument = join(argument)
	return c
}

func (c call) as(function string) string {
	if c.filter == "" {
		return fmt.Sprintf("%s(%s)", function, c.argument)
	}
	return fmt.Sprintf("%s(%s) filter (where %s)", function, c.argument, c.filter)
}

func (c call) adds() bool { return !c.distinct && (c.function == "sum" || c.function == "avg") }

// distinct reports whether the partial results can be as many as the rows.
func (s *stages) distinct() bool {
	return slices.ContainsFunc(s.calls, func(c call) bool { return c.distinct })
}

// sums lists the sums whose types merge must know.
func (s *stages) sums() (list []string) {
	if s == nil {
		return nil
	}
	for _, c := range s.calls {
		if c.adds() {
			list = append(list, c.as("sum"))
		}
	}
	return list
}

// first selects the partial results. An argument under DISTINCT becomes one more column to group by.
func (s *stages) first(groups []string, from string) string {
	partials := []string{"count(*) as _rows"}
	for i, c := range s.calls {
		switch {
		case c.distinct && c.filter != "":
			groups = append(groups, fmt.Sprintf("case when %s then %s end as _p%d", c.filter, c.argument, i))
		case c.distinct:
			groups = append(groups, fmt.Sprintf("(%s) as _p%d", c.argument, i))
		case c.function == "avg":
			partials = append(partials, fmt.Sprintf("%s as _p%d, %s as _n%[2]d", c.as("sum"), i, c.as("count")))
		default:
			partials = append(partials, fmt.Sprintf("%s as _p%d", c.as(c.function), i))
		}
	}
	positions := make([]string, len(groups))
	for i := range groups {
		positions[i] = strconv.Itoa(i + 1)
	}
	return fmt.Sprintf("select %s from %s group by %s", strings.Join(slices.Concat(groups, partials), ", "), from, strings.Join(positions, ", "))
}

// merge writes the value over the partial results. Each call keeps its type, since that decides what / does.
// Sums of floats depend on their order, and are not merged.
func (s *stages) merge(sums []pgconn.FieldDescription) (string, bool) {
	if s == nil || len(s.calls) == 0 {
		return "", false
	}
	var value strings.Builder
	value.WriteString(s.between[0])
	for i, c := range s.calls {
		sumType := "bigint"
		if c.adds() {
			if sumType = map[uint32]string{pgtype.Int8OID: "bigint", pgtype.NumericOID: "numeric"}[sums[0].DataTypeOID]; sumType == "" {
				return "", false
			}
			sums = sums[1:]
		}
		switch {
		case c.distinct:
			fmt.Fprintf(&value, " %s(distinct _p%d) ", c.function, i)
		case c.function == "avg":
			fmt.Fprintf(&value, " (sum(_p%d) / nullif(sum(_n%[1]d), 0)) ", i)
		case c.function == "sum", c.function == "count":
			fmt.Fprintf(&value, " (sum(_p%d)::%s) ", i, sumType)
		default:
			fmt.Fprintf(&value, " %s(_p%d) ", c.function, i)
		}
		value.WriteString(s.between[i+1])
	}
	return value.String(), true
}

func isWord(t sqltext.Token, word string) bool {
	return t.Kind == sqltext.Word && strings.EqualFold(t.Text, word)
}

func hasWord(tokens []sqltext.Token, word string) bool {
	return slices.ContainsFunc(tokens, func(t sqltext.Token) bool { return isWord(t, word) })
}

func skipSpace(tokens []sqltext.Token) []sqltext.Token {
	for len(tokens) > 0 && tokens[0].Kind == sqltext.Space {
		tokens = tokens[1:]
	}
	return tokens
}

func opens(tokens []sqltext.Token) bool {
	tokens = skipSpace(tokens)
	return len(tokens) > 0 && tokens[0].Text == "("
}

// bracketed cuts tokens that open with a bracket into what it holds and what follows. The brackets are known to match.
func bracketed(tokens []sqltext.Token) (inside, rest []sqltext.Token) {
	tokens = skipSpace(tokens)
	end := 1
	for depth := 1; depth > 0; end++ {
		switch tokens[end].Text {
		case "(":
			depth++
		case ")":
			depth--
		}
	}
	return skipSpace(tokens[1 : end-1]), tokens[end:]
}

func join(tokens []sqltext.Token) string {
	var text strings.Builder
	for _, t := range tokens {
		text.WriteString(t.Text)
	}
	return text.String()
}
