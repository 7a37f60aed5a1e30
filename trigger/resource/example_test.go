package resource_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/trigger/resource"
)

// Two pods are busy, and a third is on its way.
func Example() {
	source := resource.SourceFunc(func(_ context.Context, req scaler.Request) ([]resource.Pod, error) {
		pod := func(phase resource.Phase, cores *float64) resource.Pod {
			return resource.Pod{
				Phase: phase, Started: req.Now.Add(-time.Hour), Ready: resource.ReadyTrue,
				Containers: []resource.Container{{
					Name:     "app",
					Requests: resource.Amounts{CPU: new(0.5)},
					Usage:    resource.Amounts{CPU: cores},
				}},
			}
		}
		return []resource.Pod{
			pod(resource.PhaseRunning, new(0.7)),
			pod(resource.PhaseRunning, new(0.8)),
			pod(resource.PhasePending, nil),
		}, nil
	})
	autoscaler, err := scaler.New(scaler.Config{
		Min: 1, Max: 10,
		Triggers: []scaler.Trigger{{Name: "cpu", Scaler: resource.CPU(source), Target: scaler.Utilization(50)}},
	})
	if err != nil {
		log.Fatal(err)
	}

	d := autoscaler.Evaluate(context.Background(), time.Now(), scaler.Status{Replicas: 3, Ready: 2})
	cpu := d.Triggers[0]
	fmt.Printf("%v%% on %d pods, %d unready: %d replicas\n", cpu.Value, cpu.Pods.Counted.Count, cpu.Pods.Unready.Count, d.Replicas)
	// Output: 150% on 2 pods, 1 unready: 6 replicas
}

func ExampleLocal() {
	local := &resource.Local{Replicas: func() []resource.Replica {
		return []resource.Replica{{PID: os.Getpid(), Requests: resource.Amounts{CPU: new(0.5)}}}
	}}
	autoscaler, err := scaler.New(scaler.Config{
		Min: 1, Max: 10,
		Triggers: []scaler.Trigger{
			{Name: "cpu", Scaler: resource.CPU(local), Target: scaler.Utilization(70)},
			{Name: "memory", Scaler: resource.Memory(local), Target: scaler.AverageValue(512 << 20)},
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	// Memory is known at once, and CPU once the process has been watched for a while.
	fmt.Println(autoscaler.Evaluate(context.Background(), time.Now(), scaler.Status{Replicas: 1, Ready: 1}).Explain())
}
