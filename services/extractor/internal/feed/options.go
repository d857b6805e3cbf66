package feed

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/segmentio/asm/utf8"

	projectv1 "github.com/sluice-etl/sluice/proto/sluice/project/v1"
)

// Texts are a file's settings for the text of its fields.
type Texts struct {
	// Trim removes the white space around a field.
	Trim bool
	// EmptyIsNull and Nulls say which texts mean NULL.
	EmptyIsNull bool
	Nulls       []string
	// Encoding is what the text was decoded from; empty when it is taken to be UTF-8 as it stands.
	Encoding string
}

// TextsOf reads a file's settings.
func TextsOf(file *projectv1.FileSource) Texts {
	nulls := file.GetNulls().GetValues()
	return Texts{
		Trim:        file.GetTrim(),
		EmptyIsNull: file.GetNulls() == nil || slices.Contains(nulls, ""),
		Nulls:       slices.DeleteFunc(slices.Clone(nulls), func(text string) bool { return text == "" }),
	}
}

// Value trims a field if that is asked for, and reports whether it means NULL.
func (t *Texts) Value(field []byte) (value []byte, null bool) {
	if t.Trim {
		field = bytes.TrimSpace(field)
	}
	if len(field) == 0 {
		return field, t.EmptyIsNull
	}
	return field, slices.ContainsFunc(t.Nulls, func(text string) bool { return string(field) == text })
}

// Fault says why PostgreSQL could not hold a text, or gives "". A decoder marks what it cannot read with U+FFFD.
func (t *Texts) Fault(text []byte) string {
	switch {
	case t.Encoding != "" && bytes.Contains(text, []byte("\uFFFD")):
		return fmt.Sprintf("is not valid %s; check the file's encoding setting", strings.ToUpper(t.Encoding))
	case !utf8.Valid(text):
		return "is not valid UTF-8; set the file's encoding, such as gb18030 or windows-1252"
	case bytes.IndexByte(text, 0) >= 0:
		return NUL
	}
	return ""
}

// NUL is the flaw of a text with a zero byte.
const NUL = "has a NUL character, which PostgreSQL cannot store"
