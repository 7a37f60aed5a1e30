package history_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/scaler/backtest"
	"github.com/trimtab-go/trimtab/scaler/backtest/history"
	"github.com/trimtab-go/trimtab/trigger/prometheus"
)

func ExampleReadCSV() {
	config := scaler.Config{Min: 1, Max: 20, Triggers: []scaler.Trigger{
		{Name: "queue", Scaler: scaler.Gauge(func() int { return 0 }), Target: scaler.AverageValue(10)},
	}}
	file := strings.NewReader("Time;Queue\n2026-03-02 09:00;17,5\n2026-03-02 10:00;40\n")

	past, err := history.ReadCSV(file, history.CSVOptions{}, config)
	if err != nil {
		log.Fatal(err)
	}
	summary, err := backtest.Run(context.Background(), config, past, backtest.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(summary.ReplicaHours)
	// Output: 6
}

func ExampleQuery() {
	client, err := prometheus.New(prometheus.Config{Address: "http://localhost:9090"})
	if err != nil {
		log.Fatal(err)
	}
	jobs := client.Query("sum(jobs_waiting)")
	config := scaler.Config{Max: 20, Triggers: []scaler.Trigger{{Name: "jobs", Scaler: jobs, Target: scaler.AverageValue(10)}}}

	ctx, now := context.Background(), time.Now()
	week, _, err := history.Query(ctx, jobs, prometheus.Range{Start: now.AddDate(0, 0, -7), End: now, Step: 15 * time.Second})
	if err != nil {
		log.Fatal(err)
	}
	summary, err := backtest.Run(ctx, config, backtest.History{Triggers: map[string]backtest.Series{"jobs": week}}, backtest.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(summary.ReplicaHours)
}
