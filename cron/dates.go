package cron

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const maxDates = 1000

// Except keeps the window closed on the given dates, from midnight to midnight
// in its time zone. Each is one of
//
//	2026-04-03              that day
//	12-25                   that month and day, every year
//	2026-08-03..2026-08-14  both days and those between
//	12-24..01-01            the same, every year
//
// A window takes up to 1,000 of them. [WithLead] may reach back into an
// excluded date, to be ready for the day after.
func Except(dates ...string) Option {
	dates = slices.Clone(dates)
	return func(o *options) error {
		if n := len(o.excluded) + len(dates); n > maxDates {
			return fmt.Errorf("%d excluded dates are more than the limit of %d; use ranges", n, maxDates)
		}
		var errs []error
		for _, text := range dates {
			r, err := parseDateRange(text)
			if err != nil {
				errs = append(errs, fmt.Errorf("excluded date %.40q: %w", text, err))
			}
			o.excluded = append(o.excluded, r)
		}
		return errors.Join(errs...)
	}
}

// A date is the number yyyymmdd, or just mmdd if it comes every year.
type date int64

const oneYear date = 1_00_00

func dateOf(t time.Time) date {
	year, month, d := t.Date()
	return date(year)*oneYear + date(month)*100 + date(d)
}

func (d date) yearly() bool { return d < oneYear }

type dateRange struct {
	text     string
	from, to date
}

func parseDateRange(text string) (dateRange, error) {
	text = strings.TrimSpace(text)
	fromText, toText, ranged := strings.Cut(text, "..")
	if !ranged {
		toText = fromText
	}
	from, fromOK := parseDate(fromText)
	to, toOK := parseDate(toText)
	switch {
	case !fromOK || !toOK:
		return dateRange{}, errors.New("is not a real date like 2026-12-25, a month and day like 12-25, or a range like 12-24..12-26")
	case from.yearly() != to.yearly():
		return dateRange{}, errors.New("needs a year at both ends or at neither")
	case to < from && !from.yearly():
		return dateRange{}, errors.New("ends before it begins")
	}
	return dateRange{text, from, to}, nil
}

func parseDate(text string) (date, bool) {
	// Without a year, time.Parse takes year 0, which has a 29 February.
	for _, layout := range []string{"2006-1-2", "1-2"} {
		if t, err := time.Parse(layout, strings.TrimSpace(text)); err == nil {
			return dateOf(t), true
		}
	}
	return 0, false
}

func excludes(ranges []dateRange, today wall) bool {
	full := dateOf(today.calendar())
	return slices.ContainsFunc(ranges, func(r dateRange) bool {
		d := full
		if r.from.yearly() {
			d %= oneYear
		}
		if r.to < r.from { // over New Year
			return r.from <= d || d <= r.to
		}
		return r.from <= d && d <= r.to
	})
}
