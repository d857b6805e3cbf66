// Package jsonrows reads JSON objects as rows. Every value becomes text, and a number keeps its digits.
package jsonrows

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/spool"
	"github.com/sluice-etl/sluice/internal/sqltype"
	datav1 "github.com/sluice-etl/sluice/proto/sluice/data/v1"
	"github.com/sluice-etl/sluice/services/extractor/internal/feed"
)

// Rows sends objects to a feed. An object may leave out any key, so the header is known only when every wanted
// column has been seen, or at the end; until then the batches wait in a spool.
type Rows struct {
	feed    *feed.Feed
	texts   feed.Texts
	decimal string
	source  string

	keys map[string]*key
	// start leads to the first key of the last object, as each key does to the one that followed it.
	start key
	// labels has the spelling of each column, and others that of some keys that are not wanted.
	labels, others []string
	batch          batch.Batch
	flaws          []*datav1.Flaw
	bytes          int

	// waiting is nil once the header has been sent.
	waiting *spool.Spool
	held    int64
	// settled is set once the header has been sent, after which no column is added.
	settled atomic.Bool
	// send takes the batches from then on.
	send func(b *batch.Batch, source string, flaws []*datav1.Flaw) error
}

// inMemory is how much of the waiting batches stays off the disk.
const inMemory = 8 << 20

// New starts reading. decimal is the mark that numbers in strings use, if set. The caller must Close the rows.
func New(to *feed.Feed, texts feed.Texts, decimal string, room spool.Config) *Rows {
	return &Rows{feed: to, texts: texts, decimal: cmp.Or(decimal, "."), keys: map[string]*key{}, waiting: room.New(inMemory), send: to.Batch}
}

// From names the source of the objects that follow, and the encoding that it was decoded from.
func (r *Rows) From(source, encoding string) error {
	err := r.Flush()
	r.source, r.texts.Encoding = source, encoding
	return err
}

// Held counts the rows that have been flushed but have not reached the feed.
func (r *Rows) Held() int64 { return r.held }

// Flush ends the current batch.
func (r *Rows) Flush() error {
	if r.batch.Len() == 0 {
		return nil
	}
	defer r.batch.Reset()
	flaws := r.flaws
	r.flaws, r.bytes = nil, 0
	if len(r.labels) > 0 && len(r.labels) == len(r.feed.Wanted) {
		if err := r.release(); err != nil {
			return err
		}
	}
	if r.waiting == nil {
		return r.send(&r.batch, r.source, flaws)
	}
	arrow, err := r.batch.Encode()
	if err != nil {
		return err
	}
	defer batch.Recycle(arrow)
	notes, err := proto.Marshal(&datav1.Rows{Source: r.source, Flaws: flaws})
	if err != nil {
		return err
	}
	r.held += int64(r.batch.Len())
	head := binary.LittleEndian.AppendUint32(nil, uint32(len(r.batch.Columns)))
	return r.waiting.Append(binary.LittleEndian.AppendUint32(head, uint32(len(arrow))), arrow, notes)
}

// Finish sends whatever is left.
func (r *Rows) Finish() error {
	if err := r.Flush(); err != nil || r.held == 0 {
		return err
	}
	return r.release()
}

// Close frees the spool.
func (r *Rows) Close() {
	if r.waiting != nil {
		r.waiting.Close()
		r.waiting = nil
	}
}

// release sends the header and the batches that waited for it.
func (r *Rows) release() error {
	if r.waiting == nil {
		return nil
	}
	defer r.Close()
	if len(r.labels)+len(r.others) == 0 { // No row could be read, and their flaws say why.
		for _, w := range r.feed.Wanted {
			r.addColumn(w.GetName(), w.GetName())
		}
	}
	header, _, err := r.feed.Choose(r.source, slices.Concat(r.labels, r.others))
	if err != nil {
		return err
	}
	for i, c := range r.batch.Columns {
		header.Fields[i].Name = c.Name
	}
	header.Decimal, r.held = r.decimal, 0
	if err := r.feed.Header(header); err != nil {
		return err
	}
	r.settled.Store(true)
	return r.waiting.Each(r.replay)
}

// replay sends a batch that waited, with NULL in the columns that appeared after it.
func (r *Rows) replay(record []byte) error {
	width, size := int(binary.LittleEndian.Uint32(record)), binary.LittleEndian.Uint32(record[4:])
	record = record[8:]
	rows := &datav1.Rows{}
	if err := proto.Unmarshal(record[size:], rows); err != nil {
		return err
	}
	rows.Arrow = batch.Buffer(int(size))
	copy(rows.GetArrow(), record)
	schema := r.batch.Schema()
	b, err := batch.Decode(rows.GetArrow(), schema[:width])
	if err != nil {
		return err
	}
	if width == len(schema) {
		return r.feed.Encoded(rows, b.Len())
	}
	defer batch.Recycle(rows.GetArrow())
	// The rows may have grown much wider, so they go in batches of the usual size.
	wide, flaws := batch.New(schema), rows.GetFlaws()
	var own []*datav1.Flaw
	for row := range b.Len() {
		for ; len(flaws) > 0 && int(flaws[0].GetRow()) == row; flaws = flaws[1:] {
			flaws[0].Row, own = int32(wide.Len()), append(own, flaws[0])
		}
		for i, c := range wide.Columns {
			if i < width {
				c.AppendFrom(b.Columns[i], row)
			} else {
				c.AppendNull()
			}
		}
		if wide.Lines = append(wide.Lines, b.Lines[row]); wide.Full() || row == b.Len()-1 {
			if err := r.feed.Batch(wide, rows.GetSource(), own); err != nil {
				return err
			}
			wide.Reset()
			own = nil
		}
	}
	return nil
}

func (r *Rows) addColumn(name, label string) *batch.Column {
	c := batch.NewColumn(name, sqltype.Type{})
	for range r.batch.Len() {
		c.AppendNull()
	}
	r.labels, r.batch.Columns = append(r.labels, label), append(r.batch.Columns, c)
	return c
}
