package resource_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/manifest"
	manifestresource "github.com/trimtab-go/trimtab/manifest/resource"
	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/trigger/resource"
)

func file(trigger string) manifest.File {
	return manifest.File{Content: strings.NewReader(`{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: api},
  spec: {scaleTargetRef: {name: api}, minReplicaCount: 1, triggers: [{` + trigger + `}]}}`)}
}

// onePod has a busy container beside an idle one.
func onePod(*manifest.TriggerSpec) resource.Source {
	requests := resource.Amounts{CPU: new(1.0), Memory: new(float64(1 << 30))}
	return resource.SourceFunc(func(_ context.Context, req scaler.Request) ([]resource.Pod, error) {
		started := req.Now.Add(-time.Hour)
		return []resource.Pod{{Started: started, Ready: resource.ReadyTrue, ReadyChanged: started, Containers: []resource.Container{
			{Name: "main", Requests: requests, Usage: requests},
			{Name: "proxy", Requests: requests, Usage: resource.Amounts{CPU: new(0.0), Memory: new(0.0)}},
		}}}, nil
	})
}

func Example() {
	loader := manifest.Loader{Types: manifest.Registry{"cpu": manifestresource.CPU(onePod)}}
	result := loader.Load(context.Background(), file(`type: cpu, metricType: Utilization, metadata: {value: "25"}`))
	if err := result.Err(); err != nil {
		log.Fatal(err)
	}
	autoscaler, err := scaler.New(result.Objects[0].Config)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(autoscaler.Evaluate(context.Background(), time.Now(), scaler.Status{Replicas: 1, Ready: 1}).Replicas)
	// Output: 2
}

func load(t *testing.T, pods manifestresource.Pods, trigger string) *manifest.Result {
	loader := manifest.Loader{Types: manifest.Registry{"cpu": manifestresource.CPU(pods), "memory": manifestresource.Memory(pods)}}
	return loader.Load(t.Context(), file(trigger))
}

func decide(t *testing.T, pods manifestresource.Pods, trigger string) scaler.Decision {
	t.Helper()
	result := load(t, pods, trigger)
	require.NoError(t, result.Err())
	a, err := scaler.New(result.Objects[0].Config)
	require.NoError(t, err)
	return a.Evaluate(t.Context(), time.Now(), scaler.Status{Replicas: 1, Ready: 1})
}

func TestTargets(t *testing.T) {
	for trigger, want := range map[string]int{
		"type: cpu, metricType: Utilization, metadata: {value: 25, containerName: main}": 4,
		"type: cpu, metricType: AverageValue, metadata: {value: 200m}":                   5,
		"type: memory, metricType: AverageValue, metadata: {value: 400Mi}":               3,
		"type: memory, metadata: {type: Utilization, value: 25}":                         2,
	} {
		assert.Equal(t, want, decide(t, onePod, trigger).Replicas, trigger)
	}
}

func TestWithoutPodsTheTriggerIsUnknown(t *testing.T) {
	for _, pods := range []manifestresource.Pods{nil, func(*manifest.TriggerSpec) resource.Source { return nil }} {
		d := decide(t, pods, "type: cpu, metricType: Utilization, metadata: {value: 25}")
		assert.True(t, d.Blind)
		assert.Equal(t, scaler.KindCPU, d.Triggers[0].Kind)
		require.ErrorContains(t, d.Triggers[0].Err, "no source of pods")
	}
}

func TestProblems(t *testing.T) {
	for trigger, want := range map[string]string{
		"type: cpu, metadata: {value: 1}":                                             "metricType: must be Utilization or AverageValue",
		"type: cpu, metricType: Value, metadata: {value: 1}":                          "metricType: must be Utilization or AverageValue",
		"type: cpu, metricType: utilisation, metadata: {value: 1}":                    `did you mean "Utilization"?`,
		"type: cpu, metricType: Utilization":                                          "value: is required",
		"type: cpu, metricType: Utilization, metadata: {value: 70%}":                  "without the % sign",
		"type: cpu, metricType: Utilization, metadata: {value: 0.7}":                  "must be a whole number",
		"type: cpu, metricType: Utilization, metadata: {value: 0}":                    "1 or more",
		"type: memory, metricType: AverageValue, metadata: {value: 1GB}":              "must be a quantity",
		"type: memory, metricType: AverageValue, metadata: {value: $LIMIT}":           "unexpanded variable",
		"type: memory, metricType: AverageValue, metadata: {value: 512m}":             "warning: spec.triggers[0].metadata.value: is 0.512 bytes",
		"type: cpu, metricType: AverageValue, metadata: {value: 60}":                  "warning: spec.triggers[0].metadata.value: is 60 whole cores",
		"type: memory, metricType: AverageValue, metadata: {value: 512}":              "warning: spec.triggers[0].metadata.value: is 512 bytes",
		"type: cpu, metricType: Utilization, metadata: {type: Utilization, value: 1}": "has no effect beside metricType",
	} {
		t.Run(trigger, func(t *testing.T) {
			problems := load(t, nil, trigger).Problems
			require.Len(t, problems, 1)
			assert.Contains(t, problems[0].Error(), want)
		})
	}
}
