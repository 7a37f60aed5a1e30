package manifest_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fallback"
	"github.com/trimtab-go/trimtab/manifest"
	"github.com/trimtab-go/trimtab/scaler"
)

func TestEveryField(t *testing.T) {
	result := newLoader().LoadFiles(t.Context(), "testdata/worker.yaml")
	require.Empty(t, lines(result))
	require.Len(t, result.Objects, 1)
	o := result.Objects[0]

	got := o.Config
	got.Triggers = append([]scaler.Trigger(nil), got.Triggers...)
	for i := range got.Triggers {
		got.Triggers[i].Scaler = nil
	}
	assert.Equal(t, scaler.Config{
		Min: 2, Max: 40, Idle: new(0),
		Cooldown: new(2 * time.Minute), Interval: 15 * time.Second, IdleInterval: time.Minute,
		Fallback: fallback.AtLeast(6).AfterFailures(2),
		Pause:    scaler.Pause{ScaleDown: true},
		ScaleDown: scaler.Behavior{
			Window: new(time.Duration(0)), Tolerance: new(0.05), Select: scaler.SelectMin,
			Policies: []scaler.RatePolicy{{Percent: 10, Period: time.Minute}, {Replicas: 2, Period: 30 * time.Second}},
		},
		Triggers: []scaler.Trigger{
			{Name: "jobs", Target: scaler.Value(2.5), Activation: 3, Interval: time.Minute},
			{Name: "cron", Target: scaler.Replicas()},
			{Name: "cpu", Target: scaler.Utilization(70), Fallback: new(fallback.Policy)},
		},
	}, got)

	effective, err := json.Marshal(o)
	require.NoError(t, err)
	assert.JSONEq(t, `{
		"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "namespace": "shop", "name": "worker",
		"file": "testdata/worker.yaml", "line": 1,
		"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "StatefulSet", "namespace": "shop", "name": "worker", "envSourceContainerName": "main"},
		"minReplicaCount": 2, "maxReplicaCount": 40, "idleReplicaCount": 0,
		"pollingInterval": 60, "awakePollingInterval": 15, "cooldownPeriod": 120, "initialCooldownPeriod": 120,
		"restoreToOriginalReplicaCount": true,
		"paused": false, "pausedScaleIn": true, "pausedScaleOut": false, "forceActivation": false,
		"fallback": {"failureThreshold": 2, "replicas": 6, "behavior": "currentReplicasIfHigher"},
		"scaleUp": {"stabilizationWindowSeconds": 0, "tolerance": 0.1, "selectPolicy": "Max", "policies": [
			{"type": "Pods", "value": 4, "periodSeconds": 15}, {"type": "Percent", "value": 100, "periodSeconds": 15}]},
		"scaleDown": {"stabilizationWindowSeconds": 0, "tolerance": 0.05, "selectPolicy": "Min", "policies": [
			{"type": "Percent", "value": 10, "periodSeconds": 60}, {"type": "Pods", "value": 2, "periodSeconds": 30}]},
		"triggers": [
			{"name": "jobs", "type": "queue", "metricType": "Value", "target": 2.5, "activationTarget": 3, "useCachedMetrics": true,
				"metadata": {"activation": "3", "depth": "0", "queueLength": "2.5"}, "authParameters": ["password"]},
			{"name": "cron", "type": "cron", "metricType": "Replicas", "activationTarget": 0, "useCachedMetrics": false,
				"metadata": {"timezone": "Europe/Berlin", "start": "0 8 * * 1-5", "end": "0 18 * * 1-5", "desiredReplicas": "5"}},
			{"name": "cpu", "type": "cpu", "metricType": "Utilization", "target": 70, "activationTarget": 0, "useCachedMetrics": false,
				"metadata": {"value": "70"}}]
	}`, string(effective))
}

func TestDefaultsAndExplicitZeros(t *testing.T) {
	o := clean(t, newLoader(), object(aQueue, "advanced: {scalingModifiers: {}, horizontalPodAutoscalerConfig: null}", "fallback:"))
	assert.Equal(t, manifest.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "default", Name: "app"}, o.ScaleTarget.Ref)
	require.Len(t, o.Config.Triggers, 1)
	assert.Equal(t, scaler.AverageValue(10), o.Config.Triggers[0].Target)
	o.Config.Triggers = nil
	assert.Equal(t, scaler.Config{Max: 100, Interval: 15 * time.Second, IdleInterval: 30 * time.Second}, o.Config)

	c := clean(t, newLoader(), object(aQueue, "cooldownPeriod: 0", `initialCooldownPeriod: "0"`, "pollingInterval: 5", "idleReplicaCount: 0",
		"advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleUp: {tolerance: 0, selectPolicy: Disabled}}}}")).Config
	assert.Equal(t, new(time.Duration(0)), c.Cooldown)
	assert.Equal(t, new(time.Duration(0)), c.InitialCooldown)
	assert.Equal(t, scaler.Behavior{Tolerance: new(0.0), Select: scaler.SelectDisabled}, c.ScaleUp)
	assert.Equal(t, []time.Duration{5 * time.Second, 5 * time.Second}, []time.Duration{c.Interval, c.IdleInterval})
}

// The defaults that the JSON shows must be those that the autoscaler applies.
func TestEffectiveDefaultsAreTheAutoscalers(t *testing.T) {
	implicit := clean(t, newLoader(), object(aQueue))
	data, err := json.Marshal(implicit)
	require.NoError(t, err)
	var shown map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(data, &shown))
	explicit := clean(t, newLoader(), object(aQueue,
		"cooldownPeriod: "+string(shown["cooldownPeriod"]), "initialCooldownPeriod: "+string(shown["initialCooldownPeriod"]),
		fmt.Sprintf("advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleUp: %s, scaleDown: %s}}}", shown["scaleUp"], shown["scaleDown"])))

	history := func(o *manifest.Object) (counts []int) {
		var depth float64
		o.Config.Triggers[0].Scaler = scaler.Gauge(func() float64 { return depth })
		a, err := scaler.New(o.Config)
		require.NoError(t, err)
		now, replicas := time.Unix(1e9, 0), 1
		for _, depth = range []float64{0, 500, 549, 551, 510, 200, 0} {
			for range 30 {
				replicas = a.Evaluate(t.Context(), now, scaler.Status{Replicas: replicas}).Replicas
				counts, now = append(counts, replicas), now.Add(15*time.Second)
			}
		}
		return counts
	}
	assert.Equal(t, history(implicit), history(explicit))
}

func TestAnnotations(t *testing.T) {
	for annotations, want := range map[string]scaler.Config{
		`paused: "true"`:                        {Pause: scaler.Pause{All: true}},
		`paused: true`:                          {Pause: scaler.Pause{All: true}},
		`paused: "false"`:                       {},
		`paused-replicas: "0"`:                  {Pause: scaler.Pause{At: new(0)}},
		`paused-replicas: 200, paused: "false"`: {Pause: scaler.Pause{At: new(200)}},
		`paused-replicas: null`:                 {},
		`paused-scale-in: "1"`:                  {Pause: scaler.Pause{ScaleDown: true}},
		`paused-scale-out: "True"`:              {Pause: scaler.Pause{ScaleUp: true}},
		`force-activation: "true"`:              {ForceActive: true},
	} {
		t.Run(annotations, func(t *testing.T) {
			const prefix = "autoscaling.keda.sh/"
			c := clean(t, newLoader(), withMetadata(object(aQueue), "annotations: {"+prefix+strings.ReplaceAll(annotations, ", ", ", "+prefix)+"}")).Config
			assert.Equal(t, want, scaler.Config{Pause: c.Pause, ForceActive: c.ForceActive})
		})
	}
	result := load(t, newLoader(), withMetadata(object(aQueue), `annotations: {autoscaling.keda.sh/paused: ""}`))
	wantProblems(t, result, "counts as true")
	assert.True(t, result.Objects[0].Config.Pause.All)
}

func TestFallbackBehaviors(t *testing.T) {
	for behavior, want := range map[string]fallback.Policy{
		"null": fallback.Static(5), "static": fallback.Static(5), "currentReplicas": fallback.Current(),
		"currentReplicasIfHigher": fallback.AtLeast(5), "currentReplicasIfLower": fallback.AtMost(5), "scalingModifiers": fallback.InFormula(5),
	} {
		o := clean(t, newLoader(), object(aQueue, "advanced: {scalingModifiers: {formula: queue, target: 1}}",
			"fallback: {failureThreshold: 0, replicas: 5, behavior: "+behavior+"}"))
		assert.Equal(t, want.AfterFailures(0), o.Config.Fallback, behavior)
	}
}

func names(triggers []scaler.Trigger) (all []string) {
	for _, t := range triggers {
		all = append(all, t.Name)
	}
	return all
}

func TestMadeUpNamesAvoidGivenOnes(t *testing.T) {
	named := func(name string) string { return "{type: queue, name: " + name + ", metadata: {queueLength: 1}}" }
	o := clean(t, newLoader(), object(strings.Join([]string{aQueue, aQueue, named("queue-2"), aQueue}, ",")))
	assert.Equal(t, []string{"queue", "queue-3", "queue-2", "queue-4"}, names(o.Config.Triggers))

	o = clean(t, newLoader(), object(named("formula"), "advanced: {scalingModifiers: {formula: formula, target: 1}}"))
	assert.Equal(t, []string{"formula", "formula-2"}, names(o.Config.Triggers))
}

func TestUnderAFormulaOnlyItAndThePodsPropose(t *testing.T) {
	result := load(t, newLoader(), object(`
    {type: queue, name: a, metadata: {depth: 6, queueLength: 0.001}},
    {type: queue, name: b, metadata: {depth: 9000}},
    {type: memory, metricType: AverageValue, metadata: {value: 1Gi, containerName: main}}`,
		`advanced: {scalingModifiers: {formula: "a + replicas", target: "2.5", activationTarget: "1"}}`))
	wantProblems(t, result, `app.yaml:8: warning: spec.triggers[1]: trigger "b" has no effect`)
	o := result.Objects[0]
	assert.Equal(t, []string{"a", "memory", "formula"}, names(o.Config.Triggers))
	assert.Equal(t, scaler.AverageValue(1<<30), o.Config.Triggers[1].Target)
	assert.InDelta(t, 1, o.Config.Triggers[2].Activation, 0)
	require.Len(t, o.Triggers, 3)
	assert.Equal(t, []bool{false, true, false}, []bool{o.Triggers[0].Ignored, o.Triggers[1].Ignored, o.Triggers[2].Ignored})
	assert.Equal(t, 4, decide(t, o, 2).Replicas)

	effective, err := json.Marshal(o)
	require.NoError(t, err)
	assert.Contains(t, string(effective), `"scalingModifiers":{"name":"formula","formula":"a + replicas","metricType":"AverageValue","target":2.5,"activationTarget":1}`)
}

func TestTheWholeEnvOfAFormulaIsKEDAs(t *testing.T) {
	o := clean(t, newLoader(), object(`{type: queue, name: a}, {type: queue, name: b}, {type: cpu, name: c, metricType: Utilization, metadata: {value: 50}}`,
		`advanced: {scalingModifiers: {formula: "sum(values($env))", target: 1, metricType: Value}}`))
	assert.ElementsMatch(t, []string{"a", "b"}, o.Config.Triggers[3].Formula.Variables())
	assert.Equal(t, scaler.Value(1), o.Config.Triggers[3].Target)
}

func TestOldSpellings(t *testing.T) {
	result := load(t, newLoader(), `apiVersion: keda.k8s.io/v1alpha1
kind: ScaledObject
metadata: {name: app}
spec:
  scaleTargetRef:
    deploymentName: web
    containerName: main
  triggers:
    - {type: queue, metadata: {queueLength: 1, metricName: jobs}}
    - {type: cpu, metadata: {type: Utilization, value: 50}}`)
	wantProblems(t, result,
		"1: warning: apiVersion: is an old spelling",
		"6: warning: spec.scaleTargetRef.deploymentName: is an old spelling: write name",
		"7: warning: spec.scaleTargetRef.containerName: is an old spelling: write envSourceContainerName",
		"9: warning: spec.triggers[0].metadata.metricName: is an old spelling",
		"10: warning: spec.triggers[1].metadata.type: is an old spelling: write metricType")
	o := result.Objects[0]
	assert.Equal(t, "web", o.ScaleTarget.Name)
	assert.Equal(t, "main", o.ScaleTarget.EnvSourceContainerName)
	assert.Equal(t, scaler.Utilization(50), o.Config.Triggers[1].Target)
}
