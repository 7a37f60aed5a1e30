package formula_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"time"

	"github.com/trimtab-go/trimtab/formula"
	"github.com/trimtab-go/trimtab/scaler"
)

func Example() {
	f := formula.MustCompile("queue + 30*rps")
	fmt.Println(f.Variables())
	fmt.Println(f.EvalMap(map[string]float64{"queue": 120, "rps": 4}))
	// Output:
	// [queue rps]
	// 240 <nil>
}

func Example_trigger() {
	queue, rps := scaler.Gauge(func() int { return 120 }), scaler.Gauge(func() int { return 4 })
	config := scaler.Config{
		Max: 50,
		Triggers: []scaler.Trigger{
			{Name: "queue", Scaler: queue}, // no target: only an input
			{Name: "rps", Scaler: rps},
			{Name: "load", Formula: formula.MustCompile("queue + 30*rps"), Target: scaler.AverageValue(100)},
		},
	}
	autoscaler, err := scaler.New(config)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(autoscaler.Evaluate(context.Background(), time.Now(), scaler.Status{Replicas: 1}).Replicas)
	// Output: 3
}

func ExampleCompile() {
	f, err := formula.Compile("queue + 30*rps", "queue", "rps")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(f.EvalMap(map[string]float64{"queue": 120, "rps": 4}))
	fmt.Println(f.Eval([]float64{120, 4})) // in the order of f.Variables(); NaN is nil
	// Output:
	// 240 <nil>
	// 240 <nil>
}

func ExampleCompile_unknownName() {
	_, err := formula.Compile("queue + web-rps", "queue", "web_rps")
	fmt.Println(err)
	// Output: 1:9: unknown name "web"; did you mean "web_rps"?
}

func ExampleFormula_Eval() {
	f := formula.MustCompile("primary ?? backup")
	fmt.Println(f.Eval([]float64{10, 12}))
	fmt.Println(f.Eval([]float64{math.NaN(), 12}))
	fmt.Println(f.Eval([]float64{math.NaN(), math.NaN()}))
	// Output:
	// 10 <nil>
	// 12 <nil>
	// 0 the formula gives nil
}
