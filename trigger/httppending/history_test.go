package httppending

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// The history must agree with a full log of events, apart from a blur at the
// edge of a span of at most 1/32 of its length, or 10 ms.
func TestHistoryAgreesWithAFullLog(t *testing.T) {
	type event struct {
		at     time.Duration
		change int
	}
	rapid.Check(t, func(t *rapid.T) {
		var (
			h        history
			log      []event
			now      time.Duration
			inFlight int
		)
		units := rapid.SampledFrom([]time.Duration{time.Microsecond, time.Millisecond, 50 * time.Millisecond, time.Second})
		for range rapid.IntRange(0, 400).Draw(t, "events") {
			now += time.Duration(rapid.IntRange(0, 20).Draw(t, "gap")) * units.Draw(t, "unit")
			change := 1
			if inFlight > 0 && rapid.Bool().Draw(t, "ends") {
				change = -1
			}
			inFlight += change
			h.record(now, change)
			log = append(log, event{now, change})
		}
		exactlySince := func(from time.Duration) (sum totals) {
			for _, e := range log {
				sum.busy += float64(e.change) * float64(now-min(max(e.at, from), now))
				if e.change > 0 && e.at > from {
					sum.requests++
				}
			}
			return sum
		}

		span := time.Duration(rapid.Int64Range(0, int64(now)).Draw(t, "span"))
		blur := max(span/32, 10*time.Millisecond) + 1
		got, least, most := h.between(now-span, now), exactlySince(now-span+blur), exactlySince(now-span-blur)
		require.Equal(t, inFlight, h.latest().inFlight)
		require.GreaterOrEqual(t, got.requests, least.requests-1e-6)
		require.LessOrEqual(t, got.requests, most.requests+1e-6)
		require.GreaterOrEqual(t, got.busy, least.busy-1)
		require.LessOrEqual(t, got.busy, most.busy+1)
	})
}

func TestHistoryStaysSmall(t *testing.T) {
	var h history
	var now time.Duration
	// Ten years, at a pace that keeps every scale of age full.
	for _, step := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second, 11 * time.Millisecond} {
		for range 3650 {
			now += step
			h.record(now, +1)
			h.record(now, -1)
		}
	}
	for range 500_000 {
		now += 11 * time.Millisecond
		h.record(now, +1)
		h.record(now, -1)
	}
	assert.LessOrEqual(t, cap(h.bursts), 1700, "about 100 KiB")
	assert.Equal(t, 5*3650+500_000.0, h.between(0, now).requests)
}

func TestHistoryToleratesEventsOutOfOrder(t *testing.T) {
	var h history
	h.record(time.Second, +1)
	h.record(time.Second-time.Millisecond, +1)
	h.record(2*time.Second, -1)
	h.record(time.Second, -1)
	assert.Equal(t, totals{requests: 2, busy: 2e9}, h.between(0, time.Hour))
}
