package metricsapi_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/trimtab-go/trimtab/manifest"
	"github.com/trimtab-go/trimtab/manifest/metricsapi"
)

func Example() {
	const mailer = `
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: mailer}
spec:
  scaleTargetRef: {name: mailer}
  triggers:
    - type: metrics-api
      metadata:
        url: http://broker:8080/stats
        valueLocation: queues.#(name=="mail").depth
        targetValue: "20"
`
	loader := manifest.Loader{Types: manifest.Registry{"metrics-api": metricsapi.Type()}}
	result := loader.Load(context.Background(), manifest.File{Name: "mailer.yaml", Content: strings.NewReader(mailer)})
	defer result.Close()

	trigger := result.Objects[0].Config.Triggers[0]
	fmt.Println(trigger.Name, trigger.Target, result.Err())
	// Output: metrics-api AverageValue(20) <nil>
}
