package cron_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	robfig "github.com/robfig/cron/v3"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/cron"
)

// A tick is one real minute, as someone who watches a clock would note it.
type tick struct {
	at    time.Time
	shown time.Time   // the clock's face, as a time in UTC
	fresh []time.Time // the faces reached for the first time: none in a repeat, many after a gap
}

func watchClock(loc *time.Location, around time.Time) (ticks []tick) {
	var latest time.Time
	for t := around.Add(-72 * time.Hour); t.Before(around.Add(72 * time.Hour)); t = t.Add(time.Minute) {
		_, offset := t.In(loc).Zone()
		k := tick{at: t, shown: t.Add(time.Duration(offset) * time.Second)}
		if latest.IsZero() {
			latest = k.shown
		}
		for latest.Before(k.shown) {
			latest = latest.Add(time.Minute)
			k.fresh = append(k.fresh, latest)
		}
		ticks = append(ticks, k)
	}
	return ticks
}

func eachClockChange(t *testing.T, check func(t *testing.T, loc *time.Location, ticks []tick)) {
	for _, c := range []struct{ zone, date, what string }{
		{"America/New_York", "2026-03-08", "gap"},
		{"America/New_York", "2026-11-01", "repeat"},
		{"Australia/Lord_Howe", "2026-10-04", "half-hour gap"},
		{"Australia/Lord_Howe", "2026-04-05", "half-hour repeat"},
		{"America/Sao_Paulo", "2017-10-15", "no midnight"},
		{"America/Sao_Paulo", "2018-02-18", "back over midnight"},
		{"America/Havana", "2026-11-01", "two midnights"},
		{"Antarctica/Troll", "2026-10-25", "two-hour repeat"},
		{"Pacific/Apia", "2011-12-30", "no such day"},
		{"Pacific/Kwajalein", "1969-09-30", "23-hour repeat"},
		{"Europe/Berlin", "2040-12-31", "end of a leap year"},
	} {
		t.Run(c.zone+" "+c.what, func(t *testing.T) {
			loc := location(t, c.zone)
			check(t, loc, watchClock(loc, at(c.date+" 00:00")))
		})
	}
}

func TestSchedulesAcrossClockChanges(t *testing.T) {
	eachClockChange(t, func(t *testing.T, loc *time.Location, ticks []tick) {
		// The changes are where a gap ends, and where a repeat begins or ends.
		var changes []time.Time
		for i := 2; i < len(ticks); i++ {
			if len(ticks[i].fresh) != len(ticks[i-1].fresh) {
				changes = append(changes, ticks[i].at)
			}
		}
		nearChange := func(from, to time.Time) bool {
			return slices.ContainsFunc(changes, func(c time.Time) bool { return from.Sub(c) < time.Hour && c.Sub(to) < time.Hour })
		}
		for expr, everyHour := range map[string]bool{
			"30 2 * * *": false, "0 0 * * *": false, "45 1,23 * * *": false, "*/20 0-23 * * *": false, "0 */2 * * *": false,
			"*/20 * * * *": true, "45 * * * *": true, "10 * * * 0,2,5": true, "* * * * *": true,
		} {
			parsed, err := robfig.ParseStandard(expr)
			require.NoError(t, err)
			spec := parsed.(*robfig.SpecSchedule)
			matches := func(face time.Time) bool {
				return spec.Minute>>face.Minute()&(spec.Hour>>face.Hour())&(spec.Dow>>face.Weekday())&1 == 1
			}
			var fires []time.Time
			for _, k := range ticks {
				if slices.ContainsFunc(k.fresh, matches) || everyHour && matches(k.shown) {
					fires = append(fires, k.at)
				}
			}
			require.Greater(t, len(fires), 3)
			s := cron.MustParse(expr, loc)
			for i, next := range fires[1:] {
				if i%(len(fires)/20+1) != 0 && !nearChange(fires[i], next) {
					continue
				}
				probes := []time.Time{next.Add(-1)}
				for now := fires[i]; now.Before(next); now = now.Add(13 * time.Minute) {
					if now.Equal(fires[i]) || now.Minute() == 0 || nearChange(now, now) {
						probes = append(probes, now)
					}
				}
				for _, now := range probes {
					if !s.Prev(now).Equal(fires[i]) || !s.Next(now).Equal(next) {
						t.Fatalf("%q at %v: got %v and %v, want %v and %v", expr, now, s.Prev(now).UTC(), s.Next(now).UTC(), fires[i], next)
					}
				}
			}
		}
	})
}

func TestWindowsAcrossClockChanges(t *testing.T) {
	eachClockChange(t, func(t *testing.T, loc *time.Location, ticks []tick) {
		holiday := ticks[len(ticks)/2].shown.Format(time.DateOnly)
		// The clock's face, which stands still while it repeats itself.
		dates, faces := make([]string, len(ticks)), make([]string, len(ticks))
		var face string
		for i, k := range ticks {
			if len(k.fresh) > 0 {
				face = k.shown.Format("2006-01-02 15:04")
			}
			dates[i], faces[i], _ = strings.Cut(face, " ")
		}
		for _, hours := range [][2]string{{"02:30", "06:00"}, {"22:00", "02:15"}, {"01:00", "01:45"}, {"00:00", "23:30"}, {"02:10", "02:20"}} {
			for _, c := range []struct {
				lead   int
				except []string
			}{{}, {lead: 45}, {lead: 10, except: []string{holiday}}} {
				due := make([]bool, len(ticks))
				for i, face := range faces {
					started, ended := face >= hours[0], face >= hours[1]
					due[i] = (started != ended) == (hours[0] < hours[1]) && !slices.Contains(c.except, dates[i])
				}
				want := make([]bool, len(ticks))
				for i, nextDue := len(ticks)-1, 2*len(ticks); i >= 0; i-- {
					if due[i] {
						nextDue = i
					}
					want[i] = nextDue-i <= c.lead
				}
				opts := []cron.Option{cron.WithLead(time.Duration(c.lead) * time.Minute), cron.Except(c.except...)}
				windows := []*cron.Window{cron.MustParseWindow(hours[0]+"-"+hours[1], loc, opts...)}
				if loc.String() != "Pacific/Apia" { // where both edges tie; see TestEndWinsATie
					edge := func(hhmm string) *cron.Schedule { return cron.MustParse(hhmm[3:]+" "+hhmm[:2]+" * * *", loc) }
					windows = append(windows, cron.MustNewWindow(edge(hours[0]), edge(hours[1]), opts...))
				}
				for _, w := range windows {
					checkBackwards(t, w, ticks, want)
				}
			}
		}
	})
}

// checkBackwards goes back in time, so no answer can come from the one before.
func checkBackwards(t *testing.T, w *cron.Window, ticks []tick, wantOpen []bool) {
	t.Helper()
	var change time.Time
	for i := len(ticks) - 100; i > 0; i-- {
		want := wantOpen[i]
		if want != wantOpen[i+1] {
			change = ticks[i+1].at
		} else if i%211 != 0 && want == wantOpen[i-1] {
			continue
		}
		if open, until := w.At(ticks[i].at); open != want || !change.IsZero() && !until.Equal(change) {
			t.Fatalf("%v at %v: got %v until %v, want %v until %v", w, ticks[i].at, open, until.UTC(), want, change)
		}
	}
}
