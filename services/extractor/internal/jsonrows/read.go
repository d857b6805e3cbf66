package jsonrows

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/sluice-etl/sluice/internal/fault"
	"github.com/sluice-etl/sluice/services/extractor/internal/feed"
)

// Read makes rows of a file: an object a line, an array of objects, or objects that each take several lines.
func (r *Rows) Read(from io.Reader, skip int64) error {
	text := bufio.NewReader(from)
	start, err := text.Peek(text.Size())
	if err != nil && err != io.EOF { //nolint:errorlint // Readers give it bare.
		return err
	}
	start = start[space(start, 0):]
	first, _, _ := bytes.Cut(start, []byte("\n"))
	if at(start, 0) == '[' && skip == 0 || string(bytes.TrimSpace(first)) == "{" {
		err = r.readDocument(text)
	} else {
		err = r.readLines(text, skip)
	}
	if err != nil {
		return err
	}
	return r.Flush()
}

// document finds the objects in an array, or in a sequence. With no line to a row, wrong syntax spoils all that follows.
type document struct {
	source string
	line   int64
	// last is the latest bracket or comma between the objects, or } after an object.
	last    byte
	inArray bool
	object  nesting
}

func (r *Rows) readDocument(text io.Reader) error {
	d := &document{source: r.source, line: 1}
	scanner := bufio.NewScanner(text)
	scanner.Buffer(make([]byte, 64<<10), feed.MaxRowBytes)
	scanner.Split(d.split)
	for scanner.Scan() {
		object := scanner.Bytes()
		malformed, err := r.add(object, d.line, true)
		if err != nil {
			return err
		}
		if malformed {
			return d.wrong("the object that starts here is not valid JSON in the file's encoding")
		}
		d.line += int64(bytes.Count(object, []byte("\n")))
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return feed.TooLong(r.source, d.line, "")
	}
	return scanner.Err()
}

func (d *document) wrong(cause string) error {
	return fault.New(fault.Blocked, "bad_json", "%s:%d: %s", d.source, d.line, cause)
}

func (d *document) split(text []byte, ended bool) (advance int, object []byte, err error) {
	for ; advance < len(text); advance++ {
		switch c := text[advance]; {
		case c == '\n':
			d.line++
		case isSpace(c):
		case c == '{' && (!d.inArray || d.last != '}'):
			if size := d.object.end(text[advance:]); size > 0 {
				d.last = '}'
				return advance + size, text[advance : advance+size], nil
			}
			if ended {
				return 0, nil, d.wrong("the file is cut off inside an object")
			}
			return advance, nil, nil
		case c == '[' && !d.inArray, c == ']' && d.inArray, c == ',' && d.last == '}':
			d.last, d.inArray = c, c == '[' || c == ',' && d.inArray
		default:
			return 0, nil, d.wrong("the file must hold JSON objects, in an array or one after another")
		}
	}
	if ended && d.inArray {
		return 0, nil, d.wrong("the file is cut off: its array is never closed")
	}
	return advance, nil, nil
}
