package metrics_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/scaler/metrics"
)

func Example() {
	c := metrics.New(metrics.Options{PerAutoscaler: func(string) bool { return true }})
	registry := prometheus.NewRegistry()
	registry.MustRegister(c)

	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("/autoscalers", c.Handler())

	a, err := scaler.New(scaler.Config{Max: 10, Triggers: []scaler.Trigger{
		{Name: "jobs", Scaler: scaler.Gauge(func() int { return 250 }), Target: scaler.AverageValue(100)},
	}})
	if err != nil {
		log.Fatal(err)
	}
	// With Run, pass scaler.OnDecision(record) instead of calling it.
	record := c.OnDecision("pool")
	record(a.Evaluate(context.Background(), time.Now(), scaler.Status{Replicas: 1}), nil)

	scrape := httptest.NewRecorder()
	mux.ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(scrape.Body.String()) {
		if strings.Contains(line, "_replicas{") {
			fmt.Print(line)
		}
	}
	// Output:
	// trimtab_autoscaler_current_replicas{autoscaler="pool"} 1
	// trimtab_autoscaler_desired_replicas{autoscaler="pool"} 3
	// trimtab_trigger_replicas{autoscaler="pool",trigger="jobs"} 3
}
