package cron_test

import (
	"testing"
	"time"

	robfig "github.com/robfig/cron/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/cron"
	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/scaler/scalertest"
)

func TestReadings(t *testing.T) {
	w := cron.MustParseWindow("09:00-17:00", time.UTC)
	for s, whileOpen := range map[scaler.Scaler]float64{w: 1, w.Replicas(5): 5, w.Replicas(0): 0} {
		assert.Equal(t, scaler.KindSchedule, scaler.KindOf(s))
		for now, want := range map[string]scaler.Reading{
			"2026-01-14 09:00": {Value: whileOpen, Activity: scaler.Active, NextChange: at("2026-01-14 17:00")},
			"2026-01-14 17:00": {Activity: scaler.Inactive, NextChange: at("2026-01-15 09:00")},
		} {
			got, err := s.Measure(t.Context(), scaler.Request{Now: at(now)})
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
	}
	for _, unmade := range []*cron.Window{nil, {}} {
		_, err := unmade.Measure(t.Context(), scaler.Request{})
		assert.ErrorContains(t, err, "NewWindow")
	}
}

func TestConformance(t *testing.T) {
	w := between("0 9 * * *", "0 17 * * *", time.UTC)
	for s, want := range map[scaler.Scaler]float64{w: 1, w.Replicas(5): 5} {
		scalertest.Conform(t, func(*testing.T) scalertest.Subject {
			return scalertest.Subject{Scaler: s, Want: want, Now: func() time.Time { return at("2026-01-14 12:00") }}
		})
	}
}

func TestScalesOnTheEdge(t *testing.T) {
	office := cron.MustParseWindow("Mon-Fri 09:00-17:00 Europe/Berlin", nil, cron.WithLead(7*time.Second))
	lunch := cron.MustParseWindow("12:00-13:00 Europe/Berlin", nil)
	sim := scalertest.New(t, scaler.Config{Max: 10, Triggers: []scaler.Trigger{
		{Name: "office", Scaler: office, Target: scaler.WhileActive(3)},
		{Name: "lunch", Scaler: lunch.Replicas(0), Target: scaler.Replicas(), Ceiling: true},
	}}, "2026-03-30T00:00:00+02:00")
	sim.Until("08:59:52").Want(0)
	sim.Until("08:59:53").Want(3)
	sim.Until("12:00").Want(0)
	sim.Until("13:00").Want(3)
	sim.Until("17:10").Want(0)
}

func TestReadingDoesNotAllocate(t *testing.T) {
	berlin := location(t, "Europe/Berlin")
	opts := []cron.Option{cron.WithLead(time.Minute), cron.Except("12-25")}
	for _, s := range []scaler.Scaler{between("0 9 * * 1-5", "0 17 * * 1-5", berlin, opts...), cron.MustParseWindow("9-17", berlin, opts...).Replicas(3)} {
		req := scaler.Request{Now: at("2026-01-01 00:00")}
		assert.Zero(t, testing.AllocsPerRun(500, func() {
			req.Now = req.Now.Add(25 * time.Hour)
			_, _ = s.Measure(t.Context(), req)
		}))
	}
}

// Each poll comes 30 s after the last, through a year, so edges are paid for as
// often as in use. "backwards" asks in the order that is worst for a window.
func BenchmarkReading(b *testing.B) {
	const start, end = "0 9 * * 1-5", "0 17 * * 1-5"
	berlin := location(b, "Europe/Berlin")
	first := at("2026-01-01 00:00").Unix()
	pollTime := func(i int64) time.Time { return time.Unix(first+i*30%(365*86400), 0).In(berlin) }

	for _, c := range []struct {
		name string
		step int64
	}{{"window", 1}, {"backwards", -1}} {
		b.Run(c.name, func(b *testing.B) {
			var s scaler.Scaler = between(start, end, berlin)
			var err error
			ctx := b.Context()
			b.ReportAllocs()
			for i := int64(0); b.Loop(); i += c.step {
				_, err = s.Measure(ctx, scaler.Request{Now: pollTime(i)})
			}
			require.NoError(b, err)
		})
	}
	b.Run("robfig", func(b *testing.B) {
		starts, err := robfig.ParseStandard(start)
		require.NoError(b, err)
		ends, err := robfig.ParseStandard(end)
		require.NoError(b, err)
		b.ReportAllocs()
		for i := int64(0); b.Loop(); i++ {
			now := pollTime(i)
			starts.Next(now)
			ends.Next(now)
		}
	})
}
