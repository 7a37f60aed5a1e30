package scalertest

import (
	"fmt"
	"strings"
	"time"
)

// parseStart reads a date and time, which the name of a zone may follow.
func parseStart(text string) (time.Time, error) {
	text = strings.TrimSpace(text)
	if t, ok := parseDate(text, time.UTC); ok {
		return t, nil
	}
	if i := strings.LastIndexByte(text, ' '); i >= 0 {
		if _, ok := parseDate(text[:i], time.UTC); ok {
			zone, err := time.LoadLocation(text[i+1:])
			if err != nil {
				return time.Time{}, fmt.Errorf("the start %q: %w", text, err)
			}
			t, _ := parseDate(text[:i], zone)
			return t.In(zone), nil
		}
	}
	return time.Time{}, fmt.Errorf(`the start %q is not like "2026-03-30T00:00:00+02:00" or "2026-03-30 00:00 Europe/Berlin"`, text)
}

func parseDate(text string, zone *time.Location) (time.Time, bool) {
	return parseAny(text, zone, time.RFC3339, time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly)
}

func parseAny(text string, zone *time.Location, layouts ...string) (time.Time, bool) {
	for _, layout := range layouts {
		// Not time.Parse, which would adopt the machine's zone if its offset matched.
		if t, err := time.ParseInLocation(layout, text, zone); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// parseUntil reads a date and time, or finds when the clock next shows a time of
// day, with or without a weekday.
func parseUntil(text string, now time.Time) (time.Time, error) {
	text = strings.Join(strings.Fields(text), " ")
	if t, ok := parseDate(text, now.Location()); ok {
		return t, nil
	}
	// "24:00" is the midnight that ends a day, as in a cron window.
	written, dayOf := text, time.Duration(0)
	if day, ok := strings.CutSuffix(text, "24:00"); ok && (day == "" || strings.HasSuffix(day, " ")) {
		written, dayOf = day+"00:00", -time.Second
	}
	clock, ok := parseAny(written, time.UTC, "15:04", time.TimeOnly, "Mon 15:04", "Mon 15:04:05", "Monday 15:04", "Monday 15:04:05")
	if !ok {
		return time.Time{}, fmt.Errorf(`%q is not like "09:00", "09:00:30", "Mon 09:00" or "2026-03-30 09:00"`, text)
	}
	weekday, _, hasWeekday := strings.Cut(text, " ")

	// Step through the clock's own readings, since time.Date does not say which
	// instant it picks for one that daylight saving repeats or skips.
	const step = 15 * time.Minute // every offset in use is a multiple of it
	want := sinceMidnight(clock)
	for t := now.Add((want-sinceMidnight(now))%step - step); t.Sub(now) < 15*24*time.Hour; t = t.Add(step) {
		if t.After(now) && sinceMidnight(t) == want && (!hasWeekday || strings.EqualFold(weekday[:3], t.Add(dayOf).Format("Mon"))) {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("the clock in %v does not show %q in the next two weeks", now.Location(), text)
}

func sinceMidnight(t time.Time) time.Duration {
	h, m, s := t.Clock()
	return time.Duration(h)*time.Hour + time.Duration(m)*time.Minute + time.Duration(s)*time.Second + time.Duration(t.Nanosecond())
}
