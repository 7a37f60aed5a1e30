package prometheus_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/trimtab-go/trimtab/manifest"
	"github.com/trimtab-go/trimtab/manifest/prometheus"
)

func Example() {
	loader := manifest.Loader{Types: manifest.Registry{"prometheus": prometheus.Type()}}
	result := loader.Load(context.Background(), manifest.File{Name: "web.yaml", Content: strings.NewReader(`
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: web}
spec:
  scaleTargetRef: {name: web}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://mimir:8080/prometheus
        customHeaders: X-Scope-OrgID=shop
        query: sum(rate(http_requests_total{app="web"}[1m]))
        threshold: "100"
`)})
	defer result.Close()

	for _, object := range result.Objects {
		fmt.Println(object.Config.Triggers[0].Target)
		fmt.Println("ignoreNullValues:", object.Triggers[0].Settings["ignoreNullValues"])
	}
	// Output:
	// AverageValue(100)
	// ignoreNullValues: true
}
