// Package workbook reads a sheet of an xlsx file as a stream.
package workbook

import (
	"bufio"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/zip"

	"github.com/sluice-etl/sluice/internal/fault"
	"github.com/sluice-etl/sluice/internal/names"
	projectv1 "github.com/sluice-etl/sluice/proto/sluice/project/v1"
	"github.com/sluice-etl/sluice/services/extractor/internal/feed"
	"github.com/sluice-etl/sluice/services/extractor/internal/grid"
	"github.com/sluice-etl/sluice/services/extractor/internal/packed"
)

const (
	// maxStrings bounds the table of shared strings, which is held in memory.
	maxStrings = 1 << 30
	// maxPart bounds the other parts that are.
	maxPart = 64 << 20
	// compound starts an xls file, and an xlsx file that has a password.
	compound = "\xd0\xcf\x11\xe0"
)

type book struct {
	source  string
	archive *zip.Reader
	// sheets has the names of the worksheets.
	sheets []string
	// since1904 says that dates count from 1904, as old Macs' did, and not from 1900.
	since1904 bool
	// styles has the way that each style shows a number.
	styles []display
	// strings and ends hold the shared strings: the i-th ends at ends[i+1].
	strings []byte
	ends    []int32
}

type relationship struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

type sheetEntry struct {
	Name  string `xml:"name,attr"`
	State string `xml:"state,attr"`
	ID    string `xml:"id,attr"`
}

// Read sends a sheet to a table.
func Read(from *io.SectionReader, file *projectv1.FileSource, table *grid.Table) error {
	start := make([]byte, len(compound))
	if _, err := from.ReadAt(start, 0); err == nil && string(start) == compound {
		return fault.New(fault.Blocked, "old_workbook", "%s has a password or is in the old xls format; save it as xlsx, with no password", table.Source)
	}
	archive, err := packed.Zip(table.Source, from, from.Size())
	if err != nil {
		return err
	}
	b := &book{source: table.Source, archive: archive, ends: []int32{0}}
	sheet, err := b.load(file.GetSheet())
	if err != nil {
		return packed.Damaged(b.source, err)
	}
	part, err := b.open(sheet, -1)
	if err != nil {
		return packed.Damaged(b.source, err)
	}
	defer part.Close() //nolint:errcheck // Its errors come from reading it.
	if table.Sheet = true; table.Decimal == "" {
		table.Decimal = "."
	}
	ahead, stop := readAhead(part)
	defer stop()
	err = (&sheetReader{book: b, tags: tags{from: ahead}, table: table, skip: int64(file.GetSkip())}).read()
	if fault.Is(err, fault.Blocked) && table.Feed.Count() == 0 && file.GetSheet() == "" && len(b.sheets) > 1 {
		return fmt.Errorf("%w; that is its first sheet, and sheet can name another: %s", err, feed.List(b.sheets))
	}
	return err
}

// readAhead unpacks a part on another core than the one that parses it, until stop is called.
func readAhead(part io.Reader) (ahead io.Reader, stop func()) {
	const size = 256 << 10
	r, w := io.Pipe()
	var unpacking sync.WaitGroup
	unpacking.Go(func() {
		buffered := bufio.NewWriterSize(w, size)
		_, err := buffered.ReadFrom(part)
		w.CloseWithError(cmp.Or(err, buffered.Flush()))
	})
	return bufio.NewReaderSize(r, size), func() { r.CloseWithError(nil); unpacking.Wait() }
}

// load reads all but the sheets, and gives the path of the wanted one.
func (b *book) load(sheetName string) (sheet string, err error) {
	top, err := b.relationships("")
	if err != nil {
		return "", err
	}
	main := target(top, "/officeDocument")
	var contents struct {
		Properties struct {
			Date1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []sheetEntry `xml:"sheets>sheet"`
	}
	if err := b.unmarshal(main, &contents); err != nil {
		return "", err
	}
	b.since1904 = contents.Properties.Date1904
	parts, err := b.relationships(main)
	if err != nil {
		return "", err
	}
	if sheet, err = b.findSheet(contents.Sheets, parts, sheetName); err != nil {
		return "", err
	}
	if styles := target(parts, "/styles"); styles != "" {
		err = b.loadStyles(styles)
	}
	if shared := target(parts, "/sharedStrings"); shared != "" && err == nil {
		err = b.loadStrings(shared)
	}
	return sheet, err
}

func (b *book) findSheet(sheets []sheetEntry, parts []relationship, name string) (string, error) {
	found := ""
	for _, s := range sheets {
		i := slices.IndexFunc(parts, func(r relationship) bool { return r.ID == s.ID && strings.HasSuffix(r.Type, "/worksheet") })
		if i < 0 {
			continue
		}
		shown := s.State == "" || s.State == "visible"
		if b.sheets = append(b.sheets, s.Name); name == "" && shown || strings.EqualFold(strings.TrimSpace(s.Name), strings.TrimSpace(name)) {
			found = cmp.Or(found, parts[i].Target)
		}
	}
	if found == "" {
		return "", fault.New(fault.Blocked, "no_sheet", "%s has no sheet %q; it has %s%s", b.source, name, feed.List(b.sheets), names.Hint(name, b.sheets))
	}
	return found, nil
}

// relationships lists the parts that a part refers to, with their full paths.
func (b *book) relationships(part string) ([]relationship, error) {
	var list struct {
		Relationships []relationship `xml:"Relationship"`
	}
	folder, name := path.Split(part)
	err := b.unmarshal(folder+"_rels/"+name+".rels", &list)
	for i, r := range list.Relationships {
		if !path.IsAbs(r.Target) {
			r.Target = path.Join(folder, r.Target)
		}
		list.Relationships[i].Target = strings.TrimPrefix(r.Target, "/")
	}
	return list.Relationships, err
}

func target(parts []relationship, kind string) string {
	if i := slices.IndexFunc(parts, func(r relationship) bool { return strings.HasSuffix(r.Type, kind) }); i >= 0 {
		return parts[i].Target
	}
	return ""
}

// open opens a part no longer than a limit, unless that is negative.
func (b *book) open(part string, limit int64) (io.ReadCloser, error) {
	for _, f := range b.archive.File {
		if !strings.EqualFold(strings.ReplaceAll(f.Name, `\`, "/"), part) {
			continue
		}
		if limit >= 0 && f.UncompressedSize64 > uint64(limit) {
			return nil, fault.New(fault.Blocked, "unpack_limit", "%s: its part %s unpacks past the limit of %d MiB", b.source, part, limit>>20)
		}
		return packed.Member(b.source, f)
	}
	return nil, fmt.Errorf("it lacks the part %q of an xlsx workbook", part)
}

func (b *book) unmarshal(part string, into any) error {
	r, err := b.open(part, maxPart)
	if err != nil {
		return err
	}
	return errors.Join(xml.NewDecoder(r).Decode(into), r.Close())
}

func (b *book) loadStrings(part string) error {
	r, err := b.open(part, maxStrings)
	if err != nil {
		return err
	}
	t := tags{from: r}
	for t.next() {
		if t.opens && string(t.name) == "si" {
			b.strings = t.richText(b.strings)
			b.ends = append(b.ends, int32(len(b.strings)))
		}
	}
	return errors.Join(t.err, r.Close())
}
