package backtest_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/scaler/backtest"
)

func Example() {
	config := scaler.Config{Min: 1, Max: 20, Triggers: []scaler.Trigger{
		{Name: "queue", Scaler: scaler.Gauge(func() int { return 0 }), Target: scaler.AverageValue(10)},
	}}
	nine := time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	past := backtest.History{Triggers: map[string]backtest.Series{"queue": {Samples: []backtest.Sample{
		{Time: nine, Value: 10},
		{Time: nine.Add(time.Hour), Value: 80},
	}}}}

	summary, err := backtest.Run(context.Background(), config, past, backtest.Options{
		Startup: 45 * time.Second,
		OnSpan: func(s backtest.Span) {
			if s.Decided && s.Decision.Changed() {
				fmt.Println(s.Start.Format(time.TimeOnly), s.Decision)
			}
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f replica-hours, short for %v\n", summary.ReplicaHours, summary.UnderProvisioned)
	// Output:
	// 10:00:00 1 -> 5: queue proposes 8 (80 / 10 each); the scale-up policy of 4 per 15s allows 5
	// 10:00:15 5 -> 8: queue proposes 8 (80 / 10 each)
	// 9.0 replica-hours, short for 1m0s
}
