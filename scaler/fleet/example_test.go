package fleet_test

import (
	"context"
	"fmt"
	"log"

	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/scaler/fleet"
)

// pool is a Workload. It needs no lock, since a key's calls never overlap.
type pool struct{ size int }

func (p *pool) Status(context.Context) (scaler.Status, error) {
	return scaler.Status{Replicas: p.size, Ready: p.size}, nil
}

func (p *pool) Scale(_ context.Context, _, to int) error {
	p.size = to
	return nil
}

func Example() {
	f, err := fleet.New(fleet.Options{WritesPerSecond: 20})
	if err != nil {
		log.Fatal(err)
	}
	for tenant, jobs := range map[string]int{"acme": 250, "globex": 0} {
		err := f.Set(tenant, fleet.Member{
			Workload: &pool{},
			Config: scaler.Config{Max: 10, Triggers: []scaler.Trigger{
				{Name: "jobs", Scaler: scaler.Gauge(func() int { return jobs }), Target: scaler.AverageValue(100)},
			}},
		})
		if err != nil {
			log.Fatal(err)
		}
	}

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	f.Observe(func(e fleet.Event) {
		if e.Type == fleet.Scaled {
			fmt.Println(e.Key, "now has", e.Decision.Replicas, "replicas")
			stop()
		}
	})
	if err := f.Run(ctx); err != nil {
		log.Print(err)
	}
	// Output: acme now has 3 replicas
}
