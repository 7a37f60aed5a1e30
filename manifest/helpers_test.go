package manifest_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/manifest"
	"github.com/trimtab-go/trimtab/manifest/cron"
	"github.com/trimtab-go/trimtab/manifest/resource"
	"github.com/trimtab-go/trimtab/scaler"
)

// queue is a trigger type that reads the number in its "depth".
func queue(spec *manifest.TriggerSpec) scaler.Trigger {
	depth := spec.Metadata.Float("depth", 0)
	spec.Auth.Secret("password")
	return scaler.Trigger{
		Scaler:     scaler.Gauge(func() float64 { return depth }),
		Target:     spec.Target("queueLength"),
		Activation: spec.Metadata.Float("activation", 0),
	}
}

func newLoader() *manifest.Loader {
	return &manifest.Loader{Types: manifest.Registry{
		"queue": queue, "cron": cron.Type(), "cpu": resource.CPU(nil), "memory": resource.Memory(nil),
	}}
}

// withProbe adds the type "probe", which hands its spec to inspect.
func withProbe(inspect func(*manifest.TriggerSpec)) *manifest.Loader {
	l := newLoader()
	l.Types["probe"] = func(spec *manifest.TriggerSpec) scaler.Trigger {
		inspect(spec)
		return scaler.Trigger{Scaler: scaler.Gauge(func() int { return 0 }), Target: scaler.AverageValue(1)}
	}
	return l
}

func load(t *testing.T, l *manifest.Loader, documents ...string) *manifest.Result {
	t.Helper()
	result := l.Load(t.Context(), manifest.File{Name: "app.yaml", Content: strings.NewReader(strings.Join(documents, "\n---\n"))})
	t.Cleanup(func() { assert.NoError(t, result.Close()) })
	return result
}

// clean returns the only object, and fails on any problem.
func clean(t *testing.T, l *manifest.Loader, documents ...string) *manifest.Object {
	t.Helper()
	result := load(t, l, documents...)
	require.Empty(t, lines(result))
	require.Len(t, result.Objects, 1)
	return result.Objects[0]
}

func lines(result *manifest.Result) (all []string) {
	for _, p := range result.Problems {
		all = append(all, p.Error())
	}
	return all
}

// wantProblems checks that there is one problem for each text, and that it holds it.
func wantProblems(t *testing.T, result *manifest.Result, want ...string) {
	t.Helper()
	got := lines(result)
	require.Len(t, got, len(want), strings.Join(got, "\n"))
	for i := range want {
		assert.Contains(t, got[i], want[i])
	}
}

const aQueue = `{type: queue, metadata: {queueLength: "10"}}`

// object returns a ScaledObject with the triggers on line 6, and the other
// fields of its spec from line 7 on.
func object(triggers string, spec ...string) string {
	return fmt.Sprintf("apiVersion: keda.sh/v1alpha1\nkind: ScaledObject\nmetadata: {name: app}\nspec:\n"+
		"  scaleTargetRef: {name: app}\n  triggers: [%s]\n  %s", triggers, strings.Join(spec, "\n  "))
}

func withMetadata(document, fields string) string {
	return strings.Replace(document, "metadata: {name: app}", "metadata: {name: app, "+fields+"}", 1)
}

func decide(t *testing.T, o *manifest.Object, replicas int) scaler.Decision {
	t.Helper()
	a, err := scaler.New(o.Config)
	require.NoError(t, err)
	return a.Evaluate(t.Context(), time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC), scaler.Status{Replicas: replicas, Ready: replicas})
}
