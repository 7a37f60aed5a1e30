package scaler_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/trimtab-go/trimtab/fallback"
	"github.com/trimtab-go/trimtab/scaler"
)

// Evaluate fits a loop that you already have, such as a reconciler.
func ExampleAutoscaler_Evaluate() {
	depth := func() int { return 950 }
	a, err := scaler.New(scaler.Config{
		Max:      50,
		Triggers: []scaler.Trigger{{Name: "queue", Scaler: scaler.Gauge(depth), Target: scaler.AverageValue(100)}},
	})
	if err != nil {
		log.Fatal(err)
	}

	d := a.Evaluate(context.Background(), time.Now(), scaler.Status{Replicas: 3, Ready: 3})
	fmt.Println(d)
	fmt.Println("again in", d.After)
	// Output:
	// 3 -> 7: queue proposes 10 (950 / 100 each); the scale-up policy of 4 per 15s allows 7
	// again in 15s
}

// workers is the least that a Workload can be.
type workers struct{ count int }

func (w *workers) Status(context.Context) (scaler.Status, error) {
	return scaler.Status{Replicas: w.count, Ready: w.count}, nil
}

func (w *workers) Scale(_ context.Context, _, to int) error {
	w.count = to
	return nil
}

func ExampleAutoscaler_Run() {
	a, err := scaler.New(scaler.Config{
		Max: 50,
		Triggers: []scaler.Trigger{
			{Name: "queue", Scaler: scaler.Gauge(func() int { return 250 }), Target: scaler.AverageValue(100)},
		},
	})
	if err != nil {
		log.Fatal(err)
	}

	ctx, stop := context.WithCancel(context.Background())
	err = a.Run(ctx, &workers{}, scaler.OnDecision(func(d scaler.Decision, _ error) {
		fmt.Println(d)
		stop()
	}))
	fmt.Println(err)
	// Output:
	// 0 -> 3: queue wakes the workload at 1; queue proposes 3 (250 / 100 each)
	// <nil>
}

// A source that fails returns an error, never 0. The workload holds its size,
// and then falls back.
func ExampleFunc() {
	broker := scaler.Func(func(context.Context, scaler.Request) (scaler.Reading, error) {
		return scaler.Reading{}, errors.New("connection refused")
	})
	a, err := scaler.New(scaler.Config{
		Max:      50,
		Triggers: []scaler.Trigger{{Name: "lag", Scaler: broker, Target: scaler.AverageValue(1000)}},
		Fallback: fallback.AtLeast(5).After(time.Minute),
	})
	if err != nil {
		log.Fatal(err)
	}

	now, status := time.Now(), scaler.Status{Replicas: 2}
	fmt.Println(a.Evaluate(context.Background(), now, status))
	fmt.Println(a.Evaluate(context.Background(), now.Add(time.Minute), status))
	// Output:
	// stays at 2: holding 2 while lag is blind (unknown: connection refused)
	// 2 -> 5: lag falls back to 5 (unknown for 2 polls: connection refused)
}

// A snapshot lets a new process carry on with the old one's windows.
func ExampleAutoscaler_Snapshot() {
	config := scaler.Config{
		Min: 1, Max: 50,
		Triggers: []scaler.Trigger{
			{Name: "queue", Scaler: scaler.Gauge(func() int { return 0 }), Target: scaler.AverageValue(100)},
		},
	}
	ctx, now, status := context.Background(), time.Now(), scaler.Status{Replicas: 8}
	old, _ := scaler.New(config)
	old.Evaluate(ctx, now, status)
	stored, err := json.Marshal(old.Snapshot())
	if err != nil {
		log.Fatal(err)
	}

	var snapshot scaler.Snapshot
	if err := json.Unmarshal(stored, &snapshot); err != nil {
		log.Fatal(err)
	}
	a, _ := scaler.New(config)
	if err := a.Restore(snapshot); err != nil {
		log.Fatal(err)
	}
	fmt.Println(a.Evaluate(ctx, now.Add(30*time.Second), status))
	// Output:
	// stays at 8: queue proposes 0 (0 / 100 each); the minimum is 1; the scale-down window holds 8 for 4m30s more
}
