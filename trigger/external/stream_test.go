package external_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/trigger/external"
)

func pushClient(t *testing.T, f *foreign) (*external.Client, *logs) {
	log := new(logs)
	return newClient(t, external.ClientConfig{
		Conn: inMemory(t, f), Push: true, Logger: log.logger(),
		Object: external.ScaledObject{Metadata: external.Metadata{"tokenFromEnv": marker}},
	}), log
}

func TestStreamsFollowListeners(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var open atomic.Int64
		f := newForeign().on("StreamIsActive", func(ctx context.Context, _ string, _ func(string) error) error {
			open.Add(1)
			defer open.Add(-1)
			return hang(ctx, "", nil)
		})
		wantOpen := func(n int, why string) {
			t.Helper()
			synctest.Wait()
			assert.EqualValues(t, n, open.Load(), why)
		}
		countWakes(t, newClient(t, external.ClientConfig{Conn: inMemory(t, f)}))
		c, log := pushClient(t, f)
		wantOpen(0, "one client does not push, and the other has no listener")

		first, second := c.OnPush(func() {}), c.OnPush(func() {})
		wantOpen(1, "listeners share a stream")
		first()
		first()
		wantOpen(1, "one listener is left")
		second()
		wantOpen(0, "none is left")
		c.OnPush(func() {})
		wantOpen(1, "a new listener")
		require.NoError(t, c.Close())
		wantOpen(0, "closed")
		assert.Empty(t, log.String())
	})
}

func TestAFloodOfPushesIsCoalesced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pushes := make(chan string)
		c, _ := pushClient(t, newForeign().on("StreamIsActive", relay(pushes)))
		wakes := countWakes(t, c)

		pushes <- inactive
		synctest.Wait()
		assert.Zero(t, wakes.Load(), "inactive is ignored")
		pushes <- active
		synctest.Wait()
		assert.EqualValues(t, 1, wakes.Load(), "the first push is passed on at once")

		for range 500 {
			time.Sleep(5 * time.Millisecond)
			pushes <- active
			pushes <- inactive
		}
		time.Sleep(time.Minute)
		assert.EqualValues(t, 4, wakes.Load(), "one a second, with one after the last push")
	})
}

func TestAPushedActiveCountsForOnePoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pushes := make(chan string)
		c, _ := pushClient(t, newForeign().on("StreamIsActive", relay(pushes)).on("IsActive", answer(inactive)))
		countWakes(t, c)
		activitySince := func(lastPoll time.Time) scaler.Activity {
			reading, err := c.Measure(t.Context(), scaler.Request{Now: time.Now(), LastPoll: lastPoll})
			require.NoError(t, err)
			return reading.Activity
		}

		before := time.Now()
		time.Sleep(time.Second)
		pushes <- active
		pushes <- inactive
		synctest.Wait()
		after := time.Now()
		assert.Equal(t, scaler.Active, activitySince(time.Time{}))
		time.Sleep(time.Second)
		assert.Equal(t, scaler.Active, activitySince(before))
		assert.Equal(t, scaler.Active, activitySince(before), "a reading consumes nothing")
		assert.Equal(t, scaler.Inactive, activitySince(after))
		assert.Equal(t, scaler.Inactive, activitySince(time.Time{}))
	})
}

func TestStreamsBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const healthy = 20
		opened := make(chan time.Time)
		var attempts atomic.Int64
		c, log := pushClient(t, newForeign().on("StreamIsActive", func(ctx context.Context, _ string, send func(string) error) error {
			select {
			case opened <- time.Now():
			case <-ctx.Done():
			}
			if attempts.Add(1) == healthy {
				_ = send(inactive)
			}
			return refuse(codes.Unimplemented, "no "+marker)(ctx, "", send)
		}))
		countWakes(t, c)

		var delays []time.Duration
		for last := <-opened; len(delays) < healthy; {
			now := <-opened
			delays, last = append(delays, now.Sub(last)), now
		}
		limits := slices.Concat([]float64{1, 2, 4, 8, 16}, slices.Repeat([]float64{30}, healthy-6), []float64{1})
		for i, limit := range limits {
			assert.LessOrEqual(t, delays[i].Seconds(), limit, i)
			assert.GreaterOrEqual(t, delays[i].Seconds(), limit/2, i)
		}
		assert.Greater(t, len(slices.Compact(delays[5:healthy-1])), 1, "no jitter")
		assert.Equal(t, 2, strings.Count(log.String(), "no [redacted]"), "one line for each run of failures")
	})
}

func TestStreamedTargets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		specs := make(chan string)
		f := newForeign().on("StreamMetricSpec", relay(specs))
		c, log := pushClient(t, f)
		wakes := countWakes(t, c)
		send := func(response string) {
			specs <- response
			time.Sleep(2 * time.Second)
		}
		target := func() float64 { return mustMeasure(t, c).Metrics[0].Target.Amount() }

		for range 2 {
			send(`{"metricSpecs": [{"metricName": "jobs", "targetSize": 7}]}`)
		}
		assert.Equal(t, 7.0, target())
		assert.Zero(t, wakes.Load(), "nothing has changed")
		send(`{"metricSpecs": [{"metricName": "jobs", "targetSize": 9}]}`)
		assert.Equal(t, 9.0, target())
		assert.EqualValues(t, 1, wakes.Load())
		send(`{}`)
		_, err := measure(t, c)
		assert.ErrorContains(t, err, "0 metrics")
		assert.Empty(t, f.received("GetMetricSpec"))

		send("")
		assert.Equal(t, 5.0, target(), "polled again once the stream has ended")
		assert.Len(t, f.received("StreamMetricSpec"), 2)
		assert.Empty(t, log.String())
	})
}

func TestStreamedTargetsAreOptional(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newForeign()
		c, log := pushClient(t, f)
		countWakes(t, c)
		time.Sleep(3 * time.Minute)
		assert.Len(t, f.received("StreamMetricSpec"), 1)
		assert.Empty(t, log.String())
	})
}

func TestServerKilledInMidStream(t *testing.T) {
	var log logs
	b := newBackend(0)
	h := serve(t, newServer(t, external.ServerConfig{Metrics: jobs(b), Timeout: patience}))
	c := newClient(t, external.ClientConfig{Address: h.address, Push: true, Logger: log.logger()})
	wakes := countWakes(t, c)
	require.Eventually(t, func() bool { return b.reads.Load() > 0 }, patience, tick)

	h.kill()
	require.Eventually(t, func() bool { return strings.Contains(log.String(), "StreamIsActive") }, patience, tick)
	_, err := measure(t, c)
	assert.ErrorContains(t, err, h.address)
	assert.Zero(t, wakes.Load())

	b.set(scaler.Reading{Value: 3}, nil)
	h.restart()
	require.Eventually(t, func() bool { return wakes.Load() > 0 }, patience, tick)
	assert.Equal(t, 3.0, mustMeasure(t, c).Value)
}
