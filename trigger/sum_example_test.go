package trigger_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/trigger"
)

// One of two proxies stops answering. The sum holds, and then is unknown.
func ExampleSum() {
	start := time.Now()
	sum, err := trigger.NewSum(trigger.SumConfig{Parts: map[string]scaler.Scaler{
		"east": scaler.Gauge(func() int { return 12 }),
		"west": scaler.Func(func(_ context.Context, req scaler.Request) (scaler.Reading, error) {
			if req.Now.After(start) {
				return scaler.Reading{}, errors.New("connection refused")
			}
			return scaler.Reading{Value: 30}, nil
		}),
	}})
	if err != nil {
		log.Fatal(err)
	}
	for _, elapsed := range []time.Duration{0, 45 * time.Second, 90 * time.Second} {
		reading, err := sum.Measure(context.Background(), scaler.Request{Now: start.Add(elapsed)})
		if err != nil {
			fmt.Println("unknown:", err)
			continue
		}
		fmt.Printf("%v [%s]\n", reading.Value, reading.Note)
	}
	// Output:
	// 42 []
	// 42 [part "west": using its reading of 45s ago: connection refused]
	// unknown: part "west": last read 1m30s ago: connection refused
}
