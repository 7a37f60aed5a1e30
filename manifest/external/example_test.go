package external_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/trimtab-go/trimtab/manifest"
	"github.com/trimtab-go/trimtab/manifest/external"
)

func Example() {
	loader := manifest.Loader{Types: external.Types(external.Options{})}
	result := loader.Load(context.Background(), manifest.File{Name: "worker.yaml", Content: strings.NewReader(`
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: worker}
spec:
  scaleTargetRef: {name: worker}
  triggers:
    - type: external-push
      metadata:
        scalerAddress: scaler.jobs:9090
        queue: mail
`)})
	if err := result.Err(); err != nil {
		log.Fatal(err)
	}
	defer result.Close()

	trigger := result.Objects[0].Config.Triggers[0]
	fmt.Printf("%s: %v, with the target %v\n", trigger.Name, trigger.Scaler, trigger.Target)
	// Output: external-push: external scaler scaler.jobs:9090, with the target Reported()
}
