package stream

import (
	"context"
	"errors"
	"io"

	"github.com/sluice-etl/sluice/internal/batch"
	datav1 "github.com/sluice-etl/sluice/proto/sluice/data/v1"
	runv1 "github.com/sluice-etl/sluice/proto/sluice/run/v1"
)

// Chunk is a batch as it arrived. Its holder either sends Rows on or calls Release, and then stops using it.
type Chunk struct {
	// Batch shares the memory of Rows.Arrow, and is only for reading.
	*batch.Batch
	// Rows has the source, flaws, corrections and fates.
	Rows *datav1.Rows
	// Header is the header that the batch came under.
	Header *datav1.Header
}

// Decode makes a chunk of encoded rows.
func Decode(rows *datav1.Rows, header *datav1.Header, schema batch.Schema) (*Chunk, error) {
	b, err := batch.Decode(rows.GetArrow(), schema)
	if err != nil {
		return nil, err
	}
	return &Chunk{Batch: b, Rows: rows, Header: header}, nil
}

// Fate is what the auditor decided for a row.
func (c *Chunk) Fate(row int) datav1.Fate {
	if fates := c.Rows.GetFates(); len(fates) > 0 {
		return datav1.Fate(fates[row])
	}
	return datav1.Fate_FATE_UNSPECIFIED
}

// Release gives the chunk's memory up for reuse.
func (c *Chunk) Release() {
	if c.Batch != nil {
		c.Free()
	}
	batch.Recycle(c.Rows.GetArrow())
	c.Rows.Arrow, c.Batch = nil, nil
}

// Reader receives a row stream.
type Reader struct {
	// Header and Schema are those of the latest header.
	Header *datav1.Header
	Schema batch.Schema
	// Summary is set once Next has returned io.EOF.
	Summary *datav1.Summary

	recv       func() (*datav1.Frame, error)
	close      func()
	onProgress func(*runv1.Progress)
}

// Open calls a method that streams rows, and waits for its header, or for the summary of a stream with no rows.
// onProgress may be nil. The caller must Close the reader.
func Open[Request, Message any, P interface {
	*Message
	Response
}](ctx context.Context, call Call[Request, Message], request *Request, onProgress func(*runv1.Progress)) (*Reader, error) {
	w, err := Watch(ctx, call, request)
	if err != nil {
		return nil, err
	}
	r := &Reader{close: w.Close, onProgress: onProgress, recv: func() (*datav1.Frame, error) {
		message, err := w.Recv()
		if P(message).GetFrame().GetSummary() != nil {
			w.Finish()
		}
		return P(message).GetFrame(), err
	}}
	for r.Header == nil && r.Summary == nil {
		rows, err := r.step()
		if rows != nil {
			err = errors.New("a stream sent rows before its header")
		}
		if err != nil {
			r.Close()
			return nil, err
		}
	}
	return r, nil
}

// Next gives the next batch, or io.EOF after the summary.
func (r *Reader) Next() (*Chunk, error) {
	for r.Summary == nil {
		rows, err := r.step()
		if err != nil {
			return nil, err
		}
		if rows != nil {
			return Decode(rows, r.Header, r.Schema)
		}
	}
	return nil, io.EOF
}

// Each calls do for every remaining batch, which do then owns.
func (r *Reader) Each(do func(*Chunk) error) error {
	for {
		chunk, err := r.Next()
		if err == io.EOF { //nolint:errorlint // Next gives it bare, and a wrapped one is a fault.
			return nil
		}
		if err != nil {
			return err
		}
		if err := do(chunk); err != nil {
			return err
		}
	}
}

// Close ends the call.
func (r *Reader) Close() { r.close() }

func (r *Reader) step() (*datav1.Rows, error) {
	frame, err := r.recv()
	if err != nil {
		return nil, err
	}
	switch content := frame.GetContent().(type) {
	case *datav1.Frame_Header:
		r.Header = content.Header
		r.Schema, err = batch.SchemaOf(r.Header)
	case *datav1.Frame_Progress:
		if r.onProgress != nil {
			r.onProgress(content.Progress)
		}
	case *datav1.Frame_Summary:
		r.Summary = content.Summary
	}
	return frame.GetRows(), err
}
