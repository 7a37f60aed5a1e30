package scenario_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/manifest/scenario"
)

// The hpa-*.yaml files were recorded from a real HPA. The expected values in the
// others are model-written from the rules. None may be edited to make it pass.
func TestAcceptance(t *testing.T) { scenario.Test(t, "testdata/acceptance") }

// These are model-written too, for the rules that the acceptance set barely touches.
func TestRules(t *testing.T) { scenario.Test(t, "testdata/rules") }

func BenchmarkAcceptance(b *testing.B) {
	for b.Loop() {
		scenarios, err := scenario.Loader{}.LoadFiles("testdata/acceptance")
		require.NoError(b, err)
		steps := 0
		for _, s := range scenarios {
			result := s.Run(b.Context())
			require.NoError(b, result.Err)
			steps += len(result.Decisions)
		}
		b.ReportMetric(float64(len(scenarios)), "scenarios")
		b.ReportMetric(float64(steps), "steps")
	}
}
