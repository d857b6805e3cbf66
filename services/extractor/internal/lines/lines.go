// Package lines cuts a text into blocks of whole lines.
package lines

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/sluice-etl/sluice/services/extractor/internal/feed"
)

const (
	// blockBytes of text make a batch of about the size that streams are tuned for.
	blockBytes = 384 << 10
	// firstRead spares a small file a large buffer.
	firstRead = 16 << 10
)

// ErrTooLong is a row past feed.MaxRowBytes.
var ErrTooLong = errors.New("a row is too long")

// Reader gives blocks that end with a newline, adding one to the last line if it has none.
type Reader struct {
	// Newline is LF, or CR for a file whose first line ends with that alone. The first Next sets it.
	Newline byte
	// Blocks is the least size of a block but for the last; 0 picks one that suits batches.
	Blocks int

	// Skipped is how many lines at the start are left out.
	Skipped int64

	from io.Reader
	// read counts the lines so far.
	read int64
	// rest has been read and not used.
	rest  []byte
	ended bool
}

// NewReader starts reading a text.
func NewReader(from io.Reader) *Reader { return &Reader{from: from} }

// Block is some whole lines.
type Block struct {
	Text []byte
	// Line is the number of the first, from 1, and Count how many there are.
	Line, Count int64
	// Last says that the text is known to end with them.
	Last bool
}

// Next gives the next block in dst's memory, or io.EOF. With any error, the block has only its Line.
func (r *Reader) Next(dst []byte) (Block, error) {
	text, err := r.next(dst)
	if err != nil {
		return Block{Line: r.read + 1}, err
	}
	text, skipped := r.Skip(text, r.Skipped-r.read)
	b := Block{Text: text, Line: r.read + skipped + 1, Count: int64(bytes.Count(text, []byte{r.Newline})), Last: r.ended}
	r.read += skipped + b.Count
	return b, nil
}

func (r *Reader) next(dst []byte) ([]byte, error) {
	dst = append(dst[:0], r.rest...)
	size := r.Blocks
	if size == 0 {
		size = blockBytes
	}
	r.rest = r.rest[:0]
	for searched := 0; ; searched = len(dst) {
		if searched > feed.MaxRowBytes {
			return nil, ErrTooLong
		}
		var err error
		if dst, err = r.fill(dst, min(max(size, 2*len(dst), 2), max(feed.MaxRowBytes, len(dst))+size)); err != nil {
			return nil, err
		}
		if r.Newline == 0 {
			r.Newline = newline(dst, r.ended)
		}
		if r.ended {
			return r.last(dst)
		}
		if end := bytes.LastIndexByte(dst, r.Newline); r.Newline != 0 && end >= 0 {
			r.rest = append(r.rest, dst[end+1:]...)
			return dst[:end+1], nil
		}
	}
}

func (r *Reader) last(block []byte) ([]byte, error) {
	if len(block) == 0 {
		return nil, io.EOF
	}
	if block[len(block)-1] != r.Newline {
		block = append(block, r.Newline)
	}
	return block, nil
}

func (r *Reader) fill(dst []byte, size int) ([]byte, error) {
	for len(dst) < size && !r.ended {
		if len(dst) == cap(dst) {
			dst = slices.Grow(dst, min(max(7*len(dst), firstRead), size-len(dst)+firstRead))
		}
		n, err := r.from.Read(dst[len(dst):min(cap(dst), size)])
		dst = dst[:len(dst)+n]
		if r.ended = err == io.EOF; err != nil && !r.ended { //nolint:errorlint // A wrapped EOF is a fault.
			return nil, err
		}
	}
	return dst, nil
}

// newline finds how lines end, from the first line break outside quotes, or gives 0 if the text cannot yet tell.
func newline(text []byte, whole bool) byte {
	first, inside := byte(0), false
	for i, c := range text {
		if c == '\r' {
			if rest := bytes.TrimLeft(text[i:min(i+4, len(text))], "\r"); len(rest) > 0 && rest[0] == '\n' {
				c = '\n'
			} else if len(rest) == 0 && !whole && i+4 > len(text) {
				break
			}
		}
		switch {
		case c == '"':
			inside = !inside
		case c != '\n' && c != '\r':
		case !inside:
			return c
		case first == 0:
			first = c
		}
	}
	if first == 0 && whole {
		return '\n'
	}
	return first
}

// Skip drops up to n lines from the start of a block, and gives the rest and how many it dropped.
func (r *Reader) Skip(block []byte, n int64) (rest []byte, skipped int64) {
	start := 0
	for ; skipped < n && start < len(block); skipped++ {
		start += bytes.IndexByte(block[start:], r.Newline) + 1
	}
	if start == 0 {
		return block, 0
	}
	return block[:copy(block, block[start:])], skipped
}
