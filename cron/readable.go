package cron

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
)

// ParseWindow reads weekly hours as people write them, in the time zone loc:
//
//	Mon-Fri 09:00-17:00
//	weekdays 9am to 5:30pm
//	Fri,Sat 22:00-06:00             overnight: the days are those it starts on
//	Mon-Fri 8-12, 13-17; Sat 10-14  several spans, which may overlap
//	Fri 18:00 - Mon 06:00           one long span
//	weekends                        whole days
//	01:00-03:00                     every day
//
// Case, spacing and the kind of dash do not matter. What could be read in two
// ways, such as "9-5", is an error. A prefix "TZ=Zone " or "CRON_TZ=Zone ", or a
// zone's name at the end, overrides loc, which may be nil only then.
func ParseWindow(text string, loc *time.Location, opts ...Option) (*Window, error) {
	rest, h, err := parseWeekly(text, loc)
	if err != nil {
		return nil, fmt.Errorf("window %.80q: %w", text, err)
	}
	rest = strings.Join(strings.Fields(strings.ReplaceAll(rest, "\n", " ; ")), " ")
	return newWindow("TZ="+h.zone.String()+" "+rest, h.zone, h, opts)
}

// MustParseWindow is [ParseWindow] for constant text. It panics on an error.
func MustParseWindow(text string, loc *time.Location, opts ...Option) *Window {
	return must(ParseWindow(text, loc, opts...))
}

// parseWeekly returns text without its time zone, and the hours that it names.
func parseWeekly(text string, loc *time.Location) (string, weekly, error) {
	text, before, err := cutZone(text)
	if err != nil {
		return "", weekly{}, err
	}
	text, after, err := cutZoneSuffix(text)
	if err != nil {
		return "", weekly{}, err
	}
	if before != nil && after != nil && before.String() != after.String() {
		return "", weekly{}, fmt.Errorf("names two time zones, %v and %v", before, after)
	}
	loc = cmp.Or(before, after, loc)
	if strings.ContainsAny(text, "*?") {
		return "", weekly{}, errors.New(`looks like a cron schedule, which gives only one edge; write hours like "Mon-Fri 09:00-17:00", or give a start and an end`)
	}
	var p reader
	if p.tokens, err = scan(strings.ToLower(text)); err != nil {
		return "", weekly{}, err
	}
	for first := true; len(p.tokens) > 0; {
		if p.take(tokenBreak) != nil {
			first = true
			continue
		}
		if err := p.clause(first); err != nil {
			return "", weekly{}, err
		}
		first = false
	}
	if p.open == (timetable{}) {
		return "", weekly{}, errors.New(`is empty; write hours like "Mon-Fri 09:00-17:00"`)
	}
	if loc == nil {
		return "", weekly{}, errNoZone
	}
	return text, p.open.in(zone{loc}), nil
}

// cutZoneSuffix takes off a last word that names a time zone, if there is one.
func cutZoneSuffix(text string) (string, *time.Location, error) {
	rest := strings.TrimRightFunc(text, func(r rune) bool { return !unicode.IsSpace(r) })
	name := strings.Trim(text[len(rest):], "()")
	if strings.EqualFold(name, "UTC") {
		return strings.TrimSpace(rest), time.UTC, nil
	}
	// "Sat/Sun" has a slash too.
	if _, err := scan(strings.ToLower(name)); err == nil || !strings.Contains(name, "/") {
		return text, nil, nil
	}
	loc, err := loadZone(name)
	return strings.TrimSpace(rest), loc, err
}

// A reader marks in a timetable what its tokens describe.
type reader struct {
	tokens []token
	open   timetable
}

// take consumes the next tokens if they are of just these kinds.
func (p *reader) take(kinds ...tokenKind) []token {
	for i, kind := range kinds {
		if i == len(p.tokens) || p.tokens[i].kind != kind {
			return nil
		}
	}
	taken := p.tokens[:len(kinds)]
	p.tokens = p.tokens[len(kinds):]
	return taken
}

// clause reads one long span, or days and their hours in either order. Only the
// first since a break may leave one out, lest "Mon 9-17 daily" mean always.
func (p *reader) clause(first bool) error {
	lead := p.tokens[0].text
	if t := p.take(tokenDay, tokenClock, tokenTo, tokenDay, tokenClock); t != nil {
		return p.longSpan(t[0].days.lowest(), t[1].clock, t[3].days.lowest(), t[4].clock)
	}
	days := p.days()
	spans, err := p.spans()
	if err != nil {
		return err
	}
	if days == 0 {
		days = p.days()
	}
	switch {
	case days == 0 && spans == nil:
		return fmt.Errorf(`%q is not part of a range like "Mon-Fri" or "09:00-17:00"`, lead)
	case !first && (days == 0 || spans == nil):
		return fmt.Errorf(`the part from %q on needs both days and hours, or a ";" before it`, lead)
	case days == 0:
		days = everyDay
	case spans == nil:
		spans = []span{{0, minutesPerDay}}
	}
	for d := range 7 {
		for _, s := range spans {
			if days.has(d) {
				p.open.mark(d*minutesPerDay+s.from, s.length)
			}
		}
	}
	return nil
}

func (p *reader) longSpan(fromDay int, from clock, toDay int, to clock) error {
	if unclearEnd(from, to) {
		h, m := to.minutes/60, to.minutes%60
		return fmt.Errorf("the end is unclear; write %d:%02d or %d:%02dam", h+12, m, h, m)
	}
	start, end := fromDay*minutesPerDay+from.minutes, toDay*minutesPerDay+to.minutes
	length := (end - start + minutesPerWeek) % minutesPerWeek
	if length == 0 {
		if to.minutes-from.minutes != minutesPerDay {
			return ErrSameEdges
		}
		length = minutesPerWeek // "Mon 00:00 - Sun 24:00"
	}
	p.open.mark(start, length)
	return nil
}

func (p *reader) days() (days set) {
	for {
		if t := p.take(tokenDay, tokenTo, tokenDay); t != nil {
			from, to := t[0].days.lowest(), t[2].days.lowest()
			for i := range (to-from+7)%7 + 1 {
				days |= 1 << ((from + i) % 7)
			}
		} else if t := p.take(tokenDay); t != nil {
			days |= t[0].days
		} else if t := p.take(tokenDays); t == nil {
			return days
		} else if days == 0 || t[0].days != everyDay { // "Mon-Fri daily" adds no days
			days |= t[0].days
		}
	}
}

// A span is part of a day, and perhaps of the next, in minutes.
type span struct{ from, length int }

func (p *reader) spans() (spans []span, err error) {
	for {
		if p.take(tokenAllDay) != nil {
			spans = append(spans, span{0, minutesPerDay})
			continue
		}
		t := p.take(tokenClock, tokenTo, tokenClock)
		if t == nil {
			return spans, nil
		}
		s, err := between(t[0].clock, t[2].clock)
		if err != nil {
			return nil, fmt.Errorf("%s-%s: %w", t[0].text, t[2].text, err)
		}
		spans = append(spans, s)
	}
}

const halfDay = minutesPerDay / 2

// unclearEnd spots the like of "9-5", which would end before dawn if it were
// taken at its word.
func unclearEnd(from, to clock) bool {
	return to.loose && to.minutes < min(from.minutes, halfDay) && from.minutes < halfDay+60
}

func between(from, to clock) (span, error) {
	length := (to.minutes - from.minutes + minutesPerDay) % minutesPerDay
	switch {
	// With am or pm at one end only, the other is the nearer of its two
	// readings: "9-5pm" starts in the morning, "1-5pm" in the afternoon.
	case from.loose && to.twelveHour:
		length = (length+halfDay-1)%halfDay + 1
		return span{(to.minutes - length + minutesPerDay) % minutesPerDay, length}, nil
	case from.twelveHour && to.loose:
		return span{from.minutes, (length+halfDay-1)%halfDay + 1}, nil
	case from.minutes == 0 && to.minutes == minutesPerDay:
		return span{0, minutesPerDay}, nil
	case length == 0:
		return span{}, fmt.Errorf("%w; a whole day is 00:00-24:00", ErrSameEdges)
	case unclearEnd(from, to):
		h, m := to.minutes/60, to.minutes%60
		return span{}, fmt.Errorf("the end is unclear; write %d:%02d for the same day, or %d:%02dam for the next", h+12, m, h, m)
	}
	return span{from.minutes, length}, nil
}
