package manifest_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/scaler"
)

// The defaults that are shown are written down here, and applied in package scaler.
func TestTheDefaultsShownAreTheOnesApplied(t *testing.T) {
	implicit := clean(t, newLoader(), object(aQueue))
	data, err := json.Marshal(implicit)
	require.NoError(t, err)
	var shown map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(data, &shown))
	explicit := clean(t, newLoader(), object(aQueue,
		fmt.Sprintf("cooldownPeriod: %s", shown["cooldownPeriod"]),
		fmt.Sprintf("initialCooldownPeriod: %s", shown["initialCooldownPeriod"]),
		fmt.Sprintf("advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleUp: %s, scaleDown: %s}}}", shown["scaleUp"], shown["scaleDown"])))

	counts := func(c scaler.Config) (all []int) {
		var depth int
		c.Interval, c.Triggers[0].Scaler = time.Second, scaler.Gauge(func() int { return depth })
		a, err := scaler.New(c)
		require.NoError(t, err)
		now, count := time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC), 1
		// Sleep, a ramp, each side of both tolerances, a drop, and sleep again.
		for _, depth = range []int{0, 500, 550, 560, 504, 500, 10, 0} {
			for range 320 {
				count = a.Evaluate(t.Context(), now, scaler.Status{Replicas: count, Ready: count}).Replicas
				all, now = append(all, count), now.Add(time.Second)
			}
		}
		return all
	}
	require.Equal(t, counts(implicit.Config), counts(explicit.Config))
}
