package fleet_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/scaler/fleet"
)

func memoryAfterGC() *runtime.MemStats {
	runtime.GC()
	stats := new(runtime.MemStats)
	runtime.ReadMemStats(stats)
	return stats
}

// wandering is a load that asks for a new count, from 1 to 20, at every poll.
func wandering(context.Context, scaler.Request) (scaler.Reading, error) {
	return scaler.Reading{Value: 1 + 1999*rand.Float64()}, nil
}

// plainConfig has one trigger, and every default.
func plainConfig(s scaler.Scaler) scaler.Config {
	return scaler.Config{Max: 1000, Triggers: []scaler.Trigger{{Name: "load", Scaler: s, Target: scaler.AverageValue(100)}}}
}

func benchKey(i int) string { return fmt.Sprintf("tenant-%06d/worker", i) }

func TestHeapStaysSmallOnceTheWindowsAreFullAndGoesOnRemoval(t *testing.T) {
	const members = 1000
	synctest.Test(t, func(t *testing.T) {
		heap := func() float64 { return float64(memoryAfterGC().HeapAlloc) }
		f, err := fleet.New(fleet.Options{WritesPerSecond: math.Inf(1)})
		require.NoError(t, err)
		defer running(t, f)()
		before := heap()
		for i := range members {
			require.NoError(t, f.Set(benchKey(i), fleet.Member{Config: plainConfig(scaler.Func(wandering)), Workload: &pool{}}))
		}
		pass(6 * time.Minute)
		full := (heap() - before) / members
		t.Logf("%.0f bytes each", full)
		assert.Less(t, full, 2048.0)

		for _, key := range f.Keys() {
			require.NoError(t, f.Remove(t.Context(), key))
		}
		assert.Less(t, (heap()-before)/members, 250.0, "only the room in the map and the heaps stays")
	})
}
