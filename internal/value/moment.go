package value

import (
	"errors"
	"strings"
	"time"

	"github.com/sluice-etl/sluice/internal/batch"
	"github.com/sluice-etl/sluice/internal/sqltype"
)

const (
	second = 1_000_000
	// The range of PostgreSQL's dates, and of its timestamps as far as a batch holds them, in days since 1970.
	firstDay, lastDay, lastTimestampDay = -2440588, 2145042905, 106751980
)

var (
	errNoSuchDay  = errors.New("is not a day of the calendar")
	errNoSuchTime = errors.New("is not a time of day")
	errTimeOfDay  = errors.New("has a time of day, which a date would lose; use the type timestamp, or to_date in expr")
	errTooFine    = errors.New("is finer than the microsecond that PostgreSQL keeps; cut it with expr")
)

// civil is a date and time as written.
type civil struct {
	year, month, day          int
	hour, minute, second, sub int
	// offset is in seconds east of UTC.
	offset int
	zoned  bool
}

var monthLengths = [...]int{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

// epochDay counts a date's days since 1970-01-01, and reports whether the calendar has it.
func epochDay(year, month, day int) (int64, bool) {
	if month < 1 || month > 12 || day < 1 ||
		day > monthLengths[month-1] && (month != 2 || day != 29 || year%4 != 0 || year%100 == 0 && year%400 != 0) {
		return 0, false
	}
	// Years are counted from March, so that a leap day is the last, and from far enough back to be positive.
	const cycles, daysPerCycle, epoch = 25, 146097, 719468
	early := uint64(month-3) >> 63 // A branch would be mispredicted for one date in six.
	y, m := uint64(year+400*cycles)-early, uint64(month-3)+12*early
	count := y*365 + y/4 - y/100 + y/400 + (153*m+2)/5 + uint64(day) - 1
	return int64(count) - cycles*daysPerCycle - epoch, true
}

func (c civil) days() (int64, bool) { return epochDay(c.year, c.month, c.day) }

func (c civil) clock() (int64, bool) {
	micros := int64(c.hour*3600+c.minute*60+c.second)*second + int64(c.sub)
	return micros, c.minute < 60 && c.second < 60 && micros <= batch.MicrosPerDay
}

// pair reads two digits, or gives a number too large for any part of a date.
func pair(text string, at int) int {
	tens, ones := text[at]-'0', text[at+1]-'0'
	if tens > 9 || ones > 9 {
		return 1 << 14
	}
	return int(tens)*10 + int(ones)
}

// quickDate reads 2026-07-01.
func quickDate(text string) (int64, bool) {
	if len(text) != len(time.DateOnly) || text[4] != '-' || text[7] != '-' {
		return 0, false
	}
	year := pair(text, 0)*100 + pair(text, 2)
	days, ok := epochDay(year, pair(text, 5), pair(text, 8))
	return days, ok && year > 0 && year < 10000
}

// quickTimestamp reads 2026-07-01 08:00:00.
func quickTimestamp(text string) (int64, bool) {
	if len(text) != len(time.DateTime) || text[10] != ' ' && text[10] != 'T' || text[13] != ':' || text[16] != ':' {
		return 0, false
	}
	days, dated := quickDate(text[:10])
	clock, timed := civil{hour: pair(text, 11), minute: pair(text, 14), second: pair(text, 17)}.clock()
	return days*batch.MicrosPerDay + clock, dated && timed
}

func (p *Parser) appendMoment(dst *batch.Column, text string) error {
	if text[len(text)-1]|' ' == 'y' && p.t.HasDate() {
		switch strings.ToLower(text) {
		case "infinity", "+infinity":
			dst.AppendInt(batch.Infinity)
			return nil
		case "-infinity":
			dst.AppendInt(batch.MinusInfinity)
			return nil
		}
	}
	c, err := p.readCivil(text)
	if err != nil {
		return err
	}
	v, err := p.resolve(c)
	if err == nil {
		dst.AppendInt(v)
	}
	return err
}

// readCivil tries the formats. Beside them only ISO's order is taken, which is how a workbook's date cells arrive.
func (p *Parser) readCivil(text string) (civil, error) {
	var closest error
	iso := len(text) >= len(time.DateOnly) && text[4] == '-' && text[7] == '-' || p.t.Kind == sqltype.Time
	for _, layout := range p.layouts {
		c, err := layout.read(text)
		if err == nil {
			return c, nil
		}
		if !errors.Is(err, errSpelling) {
			closest = err
		}
		iso = iso && !layout.yearDayMonth()
	}
	if closest != nil {
		return civil{}, closest
	}
	if len(p.layouts) == 0 || iso {
		if c, err := readUsual(text, p.t.HasDate()); !errors.Is(err, errSpelling) {
			return c, err
		}
	}
	return civil{}, p.misfit
}

// resolve gives a written moment its value in the parser's type.
func (p *Parser) resolve(c civil) (int64, error) {
	clock, ok := c.clock()
	switch {
	case !ok:
		return 0, errNoSuchTime
	case p.t.Kind == sqltype.Time && c.zoned:
		return 0, errors.New("has a zone, which the type time would lose")
	case p.t.Kind == sqltype.Time:
		return clock, nil
	}
	days, ok := c.days()
	switch {
	case !ok:
		return 0, errNoSuchDay
	case days < firstDay || days > lastDay:
		return 0, p.outOfRange()
	case p.t.Kind == sqltype.Date && clock == 0:
		return days, nil
	case days > lastTimestampDay:
		return 0, p.outOfRange()
	}
	return p.place(days*batch.MicrosPerDay+clock-int64(c.offset)*second, c.zoned)
}

// place gives an instant, or a time on the wall clock, its value in the parser's type.
func (p *Parser) place(micros int64, instant bool) (int64, error) {
	var err error
	switch zoned := p.t.Kind == sqltype.Timestamptz; {
	case zoned && !instant:
		micros, err = Instant(micros, p.options.Zone)
	case instant && !zoned:
		micros = Wall(micros, p.options.Zone)
	}
	switch {
	case err != nil:
		return 0, err
	case micros < firstDay*batch.MicrosPerDay:
		return 0, p.outOfRange()
	case p.t.Kind != sqltype.Date:
		return micros, nil
	case micros%batch.MicrosPerDay != 0:
		return 0, errTimeOfDay
	}
	return micros / batch.MicrosPerDay, nil
}
