package history

import (
	"context"
	"fmt"
	"strings"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/canon"
	"github.com/sluice-etl/sluice/internal/names"
	datav1 "github.com/sluice-etl/sluice/proto/sluice/data/v1"
	"github.com/sluice-etl/sluice/services/loader/internal/input"
	"github.com/sluice-etl/sluice/services/loader/internal/journal"
	"github.com/sluice-etl/sluice/services/loader/internal/timeline"
)

// Up to fewKeys keys, or one for each scanRatio versions up to manyKeys, are looked up by index. More are found by a scan.
const (
	fewKeys   = 10_000
	manyKeys  = 100_000
	scanRatio = 20
	// peekChunks is how much of an input is held to learn its keys.
	peekChunks = 24
)

// keySet has canonical keys.
type keySet map[string]struct{}

// scope lists the keys that the revision can touch, or gives nil if they are all or too many to look up.
func (r *Revision) scope(ctx context.Context, chunks *chunkQueue) (keySet, error) {
	if r.Snapshot {
		return nil, nil
	}
	keys, limit := keySet{}, int(min(max(fewKeys, r.Table.Versions/scanRatio), manyKeys))
	if !r.Alone {
		replaced, err := journal.Count(ctx, r.Tx, r.Table.Name, r.Span)
		if err != nil || replaced.Snapshots > 0 || replaced.Marks > int64(limit) {
			return nil, err
		}
		err = journal.EachMark(ctx, r.Tx, r.Table.Name, r.Span, func(key []byte, _ timeline.Position) error {
			keys[string(key)] = struct{}{}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	for len(keys) <= limit && len(chunks.peeked) < peekChunks {
		h, err := chunks.receive(ctx)
		if h == nil {
			return keys, err
		}
		chunks.peeked = append(chunks.peeked, h)
		for i := range h.Len() {
			if fate := h.Fate(i); fate == input.Load || fate == datav1.Fate_FATE_DELETE {
				keys[string(h.keys.Bytes(i))] = struct{}{}
			}
		}
	}
	return nil, nil
}

var arrayEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// conditions selects the keys, or every key if the set is nil, in ways that an index can serve:
// one condition for each pattern of NULL parts.
func (keys keySet) conditions(schema batch.Schema) []string {
	if keys == nil {
		return []string{"true"}
	}
	arrays := map[string][][]byte{}
	pattern := make([]byte, len(schema))
	for key := range keys {
		texts := canon.Texts([]byte(key), schema)
		for i, text := range texts {
			if pattern[i] = 'v'; text == nil {
				pattern[i] = 'n'
			}
		}
		group := arrays[string(pattern)]
		if group == nil {
			group = make([][]byte, len(schema))
			arrays[string(pattern)] = group
		}
		for i, text := range texts {
			if text != nil {
				group[i] = append(append(append(group[i], `,"`...), arrayEscaper.Replace(*text)...), '"')
			}
		}
	}
	var conditions []string
	for _, group := range arrays {
		var tests, columns, values []string
		for i, f := range schema {
			if group[i] == nil {
				tests = append(tests, names.Quote(f.Name)+` is null`)
				continue
			}
			columns = append(columns, f.Name)
			values = append(values, names.Literal("{"+string(group[i][1:])+"}")+"::"+f.Type.String()+"[]")
		}
		if len(columns) > 0 {
			tests = append(tests, fmt.Sprintf(`(%s) in (select * from unnest(%s))`, names.QuoteList(columns), strings.Join(values, ", ")))
		}
		conditions = append(conditions, strings.Join(tests, " and "))
	}
	return conditions
}
