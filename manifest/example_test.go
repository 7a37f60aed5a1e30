package manifest_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/trimtab-go/trimtab/manifest"
	"github.com/trimtab-go/trimtab/scaler"
)

// A trigger type of your own is one function.
func Example() {
	const text = `
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: mailer}
spec:
  scaleTargetRef: {name: mailer}
  triggers:
    - type: outbox
      metadata: {queueName: newsletters, queueLength: "100"}
`
	depths := map[string]int{"newsletters": 350}
	loader := manifest.Loader{Types: manifest.Registry{
		"outbox": func(spec *manifest.TriggerSpec) scaler.Trigger {
			name := spec.Metadata.String("queueName", "default")
			return scaler.Trigger{Scaler: scaler.Gauge(func() int { return depths[name] }), Target: spec.Target("queueLength")}
		},
	}}

	ctx := context.Background()
	result := loader.Load(ctx, manifest.File{Name: "mailer.yaml", Content: strings.NewReader(text)})
	if err := result.Err(); err != nil {
		log.Fatal(err)
	}
	object := result.Objects[0]
	autoscaler, err := scaler.New(object.Config)
	if err != nil {
		log.Fatal(err)
	}
	defer result.Close()
	fmt.Println(object.ScaleTarget, "needs", autoscaler.Evaluate(ctx, time.Now(), scaler.Status{Replicas: 1}).Replicas)
	// Output: Deployment default/mailer needs 4
}

func ExampleProblem() {
	const text = `apiVersion: http.keda.sh/v1alpha1
kind: HTTPScaledObject
metadata: {name: shop}
spec:
  scaleTargetRef: {name: shop, service: shop, port: 8080}
  scaledownPeriod: 5m
  pathPrefix: [/api]
`
	var loader manifest.Loader
	result := loader.Load(context.Background(), manifest.File{Name: "shop.yaml", Content: strings.NewReader(text)})
	for _, problem := range result.Problems {
		fmt.Println(problem)
	}
	// Output:
	// shop.yaml:6: error: spec.scaledownPeriod: is in seconds, without a unit: write 300
	// shop.yaml:7: warning: spec.pathPrefix: unknown key: did you mean "pathPrefixes"?
}
