package backtest_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/manifest"
	"github.com/trimtab-go/trimtab/manifest/all"
	"github.com/trimtab-go/trimtab/manifest/scenario"
	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/scaler/backtest"
)

const worker = `{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: worker}, spec: {
  scaleTargetRef: {name: worker}, maxReplicaCount: 30, pollingInterval: 15, cooldownPeriod: 120,
  fallback: {failureThreshold: 3, replicas: 8},
  triggers: [
    {type: prometheus, name: jobs, metadata: {serverAddress: "http://127.0.0.1:9", query: jobs, threshold: "20"}},
    {type: cron, metadata: {timezone: UTC, start: 0 1 * * *, end: 30 1 * * *, desiredReplicas: "3"}}]}}`

func TestABacktestAndAScenarioMakeTheSameDecisions(t *testing.T) {
	// A step forces a poll, so the inputs are the same only if each step falls on
	// one that is due anyway: the interval is 15 seconds, asleep too.
	random := rand.New(rand.NewPCG(8, 8))
	text := "manifest: " + worker + "\nstart: " + monday.Format(time.RFC3339) + "\nreplicas: 2\nsteps:\n"
	values := make([]float64, 360)
	for i := range values {
		if values[i] = values[max(i-1, 0)]; random.IntN(3) == 0 {
			values[i] = [...]float64{0, 0, 0, unknown, 35, 110, 420, 900}[random.IntN(8)]
		}
		text += fmt.Sprintf("  - {at: %dm, values: {jobs: %s}, expect: {atMost: 30}}\n", i, strings.Replace(fmt.Sprint(values[i]), "NaN", "error", 1))
	}
	scenarios, err := scenario.Loader{}.Load("scenario.yaml", strings.NewReader(text))
	require.NoError(t, err)
	played := scenarios[0].Run(t.Context())
	require.NoError(t, played.Err)

	// The two word the cause of an unknown reading differently.
	normal := func(d scaler.Decision) scaler.Decision {
		d = d.Clone()
		d.At = d.At.UTC()
		for i := range d.Triggers {
			if d.Triggers[i].Latency = 0; d.Triggers[i].Err != nil {
				d.Triggers[i].Err = backtest.ErrNoHistory
			}
		}
		return d
	}
	loader := manifest.Loader{Types: all.Types(all.Options{})}
	loaded := loader.Load(t.Context(), manifest.File{Name: "worker.yaml", Content: strings.NewReader(worker)})
	defer loaded.Close()
	require.NoError(t, loaded.Err())
	var replayed []scaler.Decision
	run(t, loaded.Objects[0].Config, only("jobs", every(time.Minute, values...)), backtest.Options{
		Replicas: new(2),
		OnSpan: func(s backtest.Span) {
			if s.Start.Second() == 0 {
				replayed = append(replayed, normal(*s.Decision))
			}
		},
	})

	require.Len(t, replayed, len(values))
	var reasons []scaler.Reason
	for i, want := range played.Decisions {
		require.Equal(t, normal(want), replayed[i], "minute %d", i)
		reasons = append(reasons, want.Reason)
	}
	assert.Subset(t, reasons, []scaler.Reason{
		scaler.ReasonProposal, scaler.ReasonFallback, scaler.ReasonBlind, scaler.ReasonIdle,
		scaler.ReasonScaleDownWindow, scaler.ReasonScaleUpPolicy, scaler.ReasonMax,
	})
}
