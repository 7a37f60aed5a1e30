package cron

import "slices"

const (
	minutesPerDay  = 24 * 60
	minutesPerWeek = 7 * minutesPerDay
)

// A timetable marks the open minutes of a week that begins on Sunday. Spans
// that touch or overlap merge by themselves.
type timetable [minutesPerWeek]bool

func (t *timetable) mark(from, length int) {
	for i := range length {
		t[(from+i)%minutesPerWeek] = true
	}
}

// weekly are hours that are the same every week.
type weekly struct {
	zone zone
	// flips are the minutes of the week at which the state changes, in order.
	flips []int
	// endsOpen is the state in the week's last minute, and so before any flip.
	endsOpen bool
}

func (t *timetable) in(z zone) weekly {
	w := weekly{zone: z, endsOpen: t[minutesPerWeek-1]}
	was := w.endsOpen
	for i, open := range t {
		if open != was {
			w.flips, was = append(w.flips, i), open
		}
	}
	return w
}

func (w weekly) at(t instant) state {
	if len(w.flips) == 0 {
		return state{w.endsOpen, never}
	}
	now := w.zone.reached(t)
	sunday := now.floor(day) - wall(now.calendar().Weekday())*day
	passed, _ := slices.BinarySearch(w.flips, int(now-sunday)/minute+1)
	next := w.flips[0] + minutesPerWeek
	if passed < len(w.flips) {
		next = w.flips[passed]
	}
	return state{w.endsOpen == (passed%2 == 0), w.zone.reaches(sunday + wall(next)*minute)}
}
