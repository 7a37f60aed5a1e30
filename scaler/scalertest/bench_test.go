package scalertest_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/cron"
	"github.com/trimtab-go/trimtab/formula"
	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/scaler/scalertest"
)

const week = 7 * 24 * time.Hour

func weekConfig() scaler.Config {
	queue := new(scalertest.Scaler)
	queue.Follow(wave)
	return scaler.Config{
		Max: 50,
		Triggers: []scaler.Trigger{
			{Name: "queue", Scaler: queue},
			{Name: "rps", Scaler: scalertest.NewScaler(2)},
			{Name: "load", Formula: formula.MustCompile("queue + 30*rps"), Target: scaler.AverageValue(100)},
			{Name: "office", Scaler: cron.MustParseWindow("Mon-Fri 09:00-17:00", time.UTC), Target: scaler.WhileActive(3)},
		},
	}
}

// BenchmarkWeek makes the 40,321 decisions of a week, beside the other way to do
// that in virtual time: calling Evaluate, which polls on goroutines.
func BenchmarkWeek(b *testing.B) {
	b.Run("Sim", func(b *testing.B) {
		for b.Loop() {
			scalertest.New(b, weekConfig(), "2026-03-30").For(week)
		}
	})
	b.Run("Evaluate", func(b *testing.B) {
		start := time.Date(2026, 3, 30, 0, 0, 0, 0, time.UTC)
		for b.Loop() {
			a, err := scaler.New(weekConfig())
			require.NoError(b, err)
			var d scaler.Decision
			for now := start; now.Sub(start) <= week; now = now.Add(d.After) {
				d = a.Evaluate(context.Background(), now, scaler.Status{Replicas: d.Replicas, Ready: d.Replicas})
			}
		}
	})
}
