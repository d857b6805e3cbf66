package tally

import (
	"context"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/sluice-etl/sluice/internal/batch"
)

const (
	partitionBits = 8
	// Partitions is how many parts the values are split into. Equal values fall in the same one in every column.
	Partitions = 1 << partitionBits
	// The head is small enough for the processor's cache, and its codes for 16 bits.
	headValues, headBytes = 8192, 512 << 10
)

// Column is one column's values.
type Column struct {
	Name  string
	Nulls int64
	// Head has the first distinct values, with their full counts. A value's code is its index plus one.
	Head *Dictionary
	// Codes has a code for each coded row, 0 for NULL. The first Each fills it.
	Codes []uint32
	// MaxCode is the highest of them.
	MaxCode uint32

	table *Table
	// spilled is nil until the head is full.
	spilled *overflow
	// headCodes has 16 bits for each row: its value's code, or 0 if that is not in the head.
	headCodes run
	// headParts lists the head's indexes by partition.
	headParts [Partitions][]uint16
	text      []byte
}

// overflow has the rows whose value is not in the head.
type overflow struct {
	// runs hold each row as a length, the value's bytes and the row's number.
	runs   [Partitions]run
	inHead filter
	bytes  int64
}

// filter rules most hashes out of the head, from far less memory than its table takes.
type filter [headValues / 4]uint64

func (f *filter) place(hash uint64) (word *uint64, bits uint64) {
	return &f[hash>>32%uint64(len(f))], 1<<(hash>>44%64) | 1<<(hash>>50%64)
}

func (f *filter) add(hash uint64) {
	word, bits := f.place(hash)
	*word |= bits
}

func (f *filter) has(hash uint64) bool {
	word, bits := f.place(hash)
	return *word&bits == bits
}

func partitionOf(hash uint64) uint64 { return hash >> (64 - partitionBits) }

// add counts some values, the first of which is in the table's row of that number.
func (c *Column) add(from *batch.Column, first int64) error {
	t, head, isText := c.table, c.Head, from.Type.IsText()
	for row := range from.Len() {
		index := -1
		if from.IsNull(row) {
			c.Nulls++
		} else {
			var value []byte
			if isText {
				value = from.Bytes(row)
			} else {
				c.text = from.AppendText(c.text[:0], row)
				value = c.text
			}
			hash := xxh3.Hash(value)
			if c.spilled == nil || c.spilled.inHead.has(hash) {
				index = c.headIndex(value, hash)
			}
			if index >= 0 {
				head.Counts[index]++
			} else if err := c.spill(value, hash, first+int64(row)); err != nil {
				return err
			}
		}
		if t.coded {
			c.headCodes.pending = binary.LittleEndian.AppendUint16(c.headCodes.pending, uint16(index+1))
		}
	}
	if len(c.headCodes.pending) < t.blockBytes/2 {
		return nil
	}
	return t.flush(&c.headCodes)
}

// headIndex finds a value in the head, or adds it if there is room, or gives -1.
func (c *Column) headIndex(value []byte, hash uint64) int {
	head := c.Head
	index, slot := head.find(value, hash)
	if index < 0 && head.Len() < headValues && len(head.Values.Data) < headBytes {
		index = head.insert(value, hash, slot)
		head.Codes[index] = uint32(index + 1)
		c.headParts[partitionOf(hash)] = append(c.headParts[partitionOf(hash)], uint16(index))
	}
	return index
}

func (c *Column) spill(value []byte, hash uint64, row int64) error {
	if c.spilled == nil {
		c.spilled = &overflow{}
		for i := range c.Head.Len() {
			c.spilled.inHead.add(xxh3.Hash(c.Head.Values.Bytes(i)))
		}
	}
	r := &c.spilled.runs[partitionOf(hash)]
	c.spilled.bytes += int64(len(value))
	r.pending = binary.AppendUvarint(append(binary.AppendUvarint(r.pending, uint64(len(value))), value...), uint64(row))
	if len(r.pending) < c.table.blockBytes {
		return nil
	}
	return c.table.flush(r)
}

func (c *Column) seal() error {
	runs := []*run{&c.headCodes}
	for p := 0; c.spilled != nil && p < Partitions; p++ {
		runs = append(runs, &c.spilled.runs[p])
	}
	for _, r := range runs {
		if err := c.table.flush(r); err != nil {
			return err
		}
		r.pending = nil
	}
	return nil
}

// Weight is about how much work the column's values are, to let the heaviest start first.
func (c *Column) Weight() int64 {
	if c.Whole() {
		return 0
	}
	return c.spilled.bytes
}

// Whole reports whether the head has every value.
func (c *Column) Whole() bool { return c.spilled == nil }

// Each gives every distinct value once, a dictionary at a time. One is valid only until do returns.
func (c *Column) Each(ctx context.Context, do func(*Dictionary) error) error {
	var codes []uint32
	if c.table.coded && c.Codes == nil {
		if err := c.readHeadCodes(); err != nil {
			return err
		}
		codes = c.Codes
	}
	if err := do(c.Head); err != nil {
		return err
	}
	d, last, stride := NewDictionary(), uint32(c.Head.Len()), uint64(c.table.Stride)
	for p := 0; !c.Whole() && p < Partitions && ctx.Err() == nil; p++ {
		d.Reset()
		err := c.count(p, d, func(index int, row uint64) {
			if stride > 1 {
				if row%stride != 0 {
					return
				}
				row /= stride
			}
			if d.Codes[index] == 0 {
				last++
				d.Codes[index] = last
			}
			if codes != nil {
				codes[row] = d.Codes[index]
			}
		})
		if err == nil {
			err = do(d)
		}
		if err != nil {
			return err
		}
	}
	c.MaxCode = last
	return ctx.Err()
}

func (c *Column) readHeadCodes() error {
	c.Codes = make([]uint32, 0, c.table.CodedRows())
	at, step := 0, 2*int(c.table.Stride)
	return c.table.replay(&c.headCodes, new([]byte), func(data []byte) {
		for ; at < len(data); at += step {
			c.Codes = append(c.Codes, uint32(binary.LittleEndian.Uint16(data[at:])))
		}
		at -= len(data)
	})
}

// count adds a partition's spilled rows to a dictionary, and tells of each.
func (c *Column) count(p int, d *Dictionary, each func(index int, row uint64)) error {
	return c.table.replay(&c.spilled.runs[p], &d.scratch, func(data []byte) {
		for len(data) > 0 {
			size, n := binary.Uvarint(data)
			end := n + int(size)
			row, m := binary.Uvarint(data[end:])
			index := d.Add(data[n:end])
			d.Counts[index]++
			each(index, row)
			data = data[end+m:]
		}
	})
}

// Partition fills a dictionary with all the values of one partition, those of the head included, without codes.
func (c *Column) Partition(p int, d *Dictionary) error {
	d.Reset()
	for _, i := range c.headParts[p] {
		index := d.Add(c.Head.Values.Bytes(int(i)))
		d.Counts[index] = c.Head.Counts[i]
	}
	if c.Whole() {
		return nil
	}
	return c.count(p, d, func(int, uint64) {})
}
