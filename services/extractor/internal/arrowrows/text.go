package arrowrows

import (
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/sluice-etl/sluice/internal/batch"
)

func (r *Rows) addText(to *batch.Column, text string) string {
	start := len(to.Data)
	all := append(to.Data, text...) //nolint:gocritic // The text is only tried here.
	if flaw := r.Texts.Fault(all[start:]); flaw != "" {
		return flaw
	}
	to.Data = all[:start]
	r.addSound(to, all[start:])
	return ""
}

// addSound adds a text that has no flaw.
func (r *Rows) addSound(to *batch.Column, text []byte) {
	if value, null := r.Texts.Value(text); null {
		to.AppendNull()
	} else {
		to.AppendBytes(value)
	}
}

// soundTexts checks all of an array's texts at once. It gives nil if they are not plain texts, or one may have a flaw.
func (r *Rows) soundTexts(a arrow.Array) copier {
	texts, ok := a.(*array.String)
	if !ok || texts.Len() == 0 {
		return nil
	}
	data, offsets := texts.ValueBytes(), texts.ValueOffsets()
	if r.Texts.Fault(data) != "" {
		return nil
	}
	for _, offset := range offsets {
		if at := int(offset - offsets[0]); at < len(data) && !utf8.RuneStart(data[at]) {
			return nil
		}
	}
	return func(to *batch.Column, row int) string {
		r.addSound(to, data[offsets[row]-offsets[0]:offsets[row+1]-offsets[0]])
		return ""
	}
}
