package external_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/trimtab-go/trimtab/fallback"
	"github.com/trimtab-go/trimtab/formula"
	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/scaler/scalertest"
	"github.com/trimtab-go/trimtab/trigger"
	"github.com/trimtab-go/trimtab/trigger/external"
	"github.com/trimtab-go/trimtab/trigger/httppending"
)

func TestConformance(t *testing.T) {
	scalertest.Conform(t, func(t *testing.T) scalertest.Subject {
		b := newBackend(12.5)
		mend := func() { b.set(scaler.Reading{Value: 12.5}, nil) }
		c := newClient(t, external.ClientConfig{
			Address: serve(t, newServer(t, external.ServerConfig{Metrics: jobs(b), Timeout: patience})).address,
			Object:  external.ScaledObject{Metadata: external.Metadata{"tokenFromEnv": marker}},
			Push:    true,
		})
		c.SetWakeGap(tick)
		return scalertest.Subject{
			Scaler:   c,
			Want:     12.5,
			Break:    func() func() { b.set(scaler.Reading{}, errors.New("refused "+marker)); return mend },
			Hang:     func() func() { b.hang(); return mend },
			Push:     b.Notify,
			Secrets:  []string{marker},
			Patience: patience,
		}
	})
}

// newAutoscaler follows its triggers at once, in both directions.
func newAutoscaler(t *testing.T, policy fallback.Policy, triggers ...scaler.Trigger) *scaler.Autoscaler {
	t.Helper()
	none := new(time.Duration(0))
	a, err := scaler.New(scaler.Config{
		Max: 100, Triggers: triggers, Fallback: policy, Cooldown: none, Timeout: 2 * patience,
		ScaleUp:   scaler.Behavior{Policies: []scaler.RatePolicy{{Replicas: 100, Period: time.Second}}},
		ScaleDown: scaler.Behavior{Window: none},
	})
	require.NoError(t, err)
	return a
}

func reported(s scaler.Scaler) scaler.Trigger {
	return scaler.Trigger{Name: "remote", Scaler: s, Target: scaler.Reported()}
}

// polls returns what takes a one interval further, and applies its decision.
func polls(t *testing.T, a *scaler.Autoscaler, replicas int) func() scaler.Decision {
	now := time.Now()
	return func() scaler.Decision {
		now = now.Add(15 * time.Second)
		d := a.Evaluate(t.Context(), now, scaler.Status{Replicas: replicas, Ready: replicas})
		replicas = d.Replicas
		return d
	}
}

func TestEachMetricProposes(t *testing.T) {
	small, large := newBackend(40), newBackend(300)
	c := newClient(t, external.ClientConfig{Address: serve(t, newServer(t, external.ServerConfig{
		Metrics: append(jobs(small), external.Metric{Name: "bytes", Scaler: large, Target: 100}), Timeout: patience,
	})).address})
	poll := polls(t, newAutoscaler(t, fallback.Policy{}, reported(c)), 1)

	assert.Equal(t, 8, poll().Replicas)
	large.set(scaler.Reading{Value: 1200}, nil)
	assert.Equal(t, 12, poll().Replicas)
}

func TestATargetOfZeroIsUnknown(t *testing.T) {
	c := clientOf(t, newForeign().on("GetMetricSpec", answer(`{"metricSpecs": [{"metricName": "jobs"}]}`)))
	d := polls(t, newAutoscaler(t, fallback.Policy{}, reported(c)), 3)()
	assert.Equal(t, 3, d.Replicas)
	assert.ErrorContains(t, d.Triggers[0].Err, "above 0")
	assert.Equal(t, 20.0, mustMeasure(t, c).Value, "a formula can still use the value")
}

func TestAFormulasInputNeedsNoTarget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClient(t, external.ClientConfig{Conn: inMemory(t, newForeign().
			on("GetMetricSpec", answer(`{"metricSpecs": [{"metricName": "jobs"}]}`)).on("IsActive", answer(active)))})
		for expression, want := range map[string]int{
			"jobs * 3": 6,
			"jobs * 0": 0, // the server says "active", but an input wakes nothing
		} {
			d := polls(t, newAutoscaler(t, fallback.Policy{},
				scaler.Trigger{Name: "jobs", Scaler: c},
				scaler.Trigger{Name: "load", Formula: formula.MustCompile(expression), Target: scaler.AverageValue(10)},
			), 0)()
			require.NoError(t, d.Triggers[1].Err)
			assert.Equal(t, want, d.Replicas, expression)
		}
	})
}

// A server pushes once for the request that it holds, so the poll that the push
// causes is the only one before the next interval.
func TestAPushOutlivesAFailedPoll(t *testing.T) {
	for outage, want := range map[time.Duration][]int{2500 * time.Millisecond: {4}, time.Minute: nil} {
		synctest.Test(t, func(t *testing.T) {
			pushes := make(chan string)
			var down, busy atomic.Bool
			f := newForeign().on("StreamIsActive", relay(pushes)).on("IsActive", func(ctx context.Context, req string, send func(string) error) error {
				switch {
				case down.Load():
					return errors.New("try again")
				case busy.Load():
					return answer(active)(ctx, req, send)
				}
				return answer(inactive)(ctx, req, send)
			})
			c, _ := pushClient(t, f)
			remote, workload := reported(c), scalertest.NewWorkload(0)
			remote.Interval = time.Hour
			a := newAutoscaler(t, fallback.Policy{}, remote)
			go func() { _ = a.Run(t.Context(), workload) }()
			time.Sleep(5 * time.Second)

			down.Store(true)
			busy.Store(true)
			pushes <- active
			time.Sleep(outage)
			assert.LessOrEqual(t, len(f.received("IsActive")), 12, "the retries are spaced, and end")
			down.Store(false)
			time.Sleep(time.Minute)
			assert.Equal(t, want, workload.Writes())
		})
	}
}

func TestAServerThatIsDownTripsFallbackAndIsPickedUp(t *testing.T) {
	h := serve(t, newForeign())
	h.kill()
	c := newClient(t, external.ClientConfig{Address: h.address})
	poll := polls(t, newAutoscaler(t, fallback.Static(9).AfterFailures(2), reported(c)), 4)

	for range 2 { // down at the start, and down later
		for range 2 {
			d := poll()
			assert.True(t, d.Blind)
			assert.Equal(t, 4, d.Replicas)
		}
		assert.Equal(t, 9, poll().Replicas)

		h.restart()
		require.Eventually(t, func() bool { return poll().Replicas == 4 }, patience, 10*tick)
		h.kill()
	}
}

func TestPushWakesAndNeverOverridesAnotherTrigger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pushes := make(chan string)
		f := newForeign().on("StreamIsActive", relay(pushes)).on("IsActive", answer(inactive)).on("GetMetrics", values(`{}`))
		c, _ := pushClient(t, f)
		other, workload := scalertest.NewScaler(0), scalertest.NewWorkload(0)
		a := newAutoscaler(t, fallback.Policy{}, reported(c), scaler.Trigger{Name: "other", Scaler: other, Target: scaler.AverageValue(1)})
		go func() { _ = a.Run(t.Context(), workload) }()
		time.Sleep(5 * time.Second)

		pushes <- active
		synctest.Wait()
		assert.Equal(t, []int{1}, workload.Writes(), "woken with no time passing")

		other.Set(3)
		for range 120 {
			pushes <- inactive
			time.Sleep(time.Second)
		}
		assert.Equal(t, []int{1, 3}, workload.Writes())
	})
}

// A proxy counts real HTTP requests, and serves the count over gRPC.
type proxy struct {
	counter *httppending.Counter
	url     string
	client  *external.Client
	hung    atomic.Bool
}

func startProxy(t *testing.T) *proxy {
	p := &proxy{counter: httppending.NewCounter()}
	web := httptest.NewServer(p.counter.Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })))
	t.Cleanup(web.Close)
	p.url = web.URL

	server := newServer(t, external.ServerConfig{
		Metrics: []external.Metric{{Name: "concurrency", Scaler: p.counter.Concurrency(), Target: 2}},
		Timeout: patience,
	})
	h := serve(t, server, grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		if p.hung.Load() {
			return nil, hang(ctx, "", nil)
		}
		return next(ctx, req)
	}))
	p.client = newClient(t, external.ClientConfig{Address: h.address})
	return p
}

// hold keeps n more requests in flight until the test ends.
func (p *proxy) hold(t *testing.T, n int) {
	want := p.counter.InFlight() + n
	var requests sync.WaitGroup
	t.Cleanup(requests.Wait)
	for range n {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, p.url, nil)
		require.NoError(t, err)
		requests.Go(func() {
			if response, err := http.DefaultClient.Do(req); err == nil {
				response.Body.Close()
			}
		})
	}
	require.Eventually(t, func() bool { return p.counter.InFlight() == want }, patience, tick)
}

func TestThreeProxiesAreSummedThoughOneHangs(t *testing.T) {
	var proxies []*proxy
	parts := map[string]scaler.Scaler{}
	for i, requests := range []int{2, 4, 6} {
		p := startProxy(t)
		p.hold(t, requests)
		mustMeasure(t, p.client) // so that connecting is not held against the sum's timeout
		proxies, parts[fmt.Sprint("proxy-", i)] = append(proxies, p), p.client
	}
	sum, err := trigger.NewSum(trigger.SumConfig{Parts: parts, Timeout: 1500 * time.Millisecond, MaxAge: new(20 * time.Second)})
	require.NoError(t, err)
	poll := polls(t, newAutoscaler(t, fallback.Policy{}, reported(sum)), 1)
	require.Equal(t, 6, poll().Replicas, "12 requests at 2 each")

	// The others' load still gets through, beside the hung one's last count.
	proxies[2].hung.Store(true)
	proxies[0].hold(t, 4)
	start := time.Now()
	d := poll()
	assert.Equal(t, 8, d.Replicas)
	assert.Contains(t, d.Triggers[0].Note, "proxy-2")
	assert.Less(t, time.Since(start), patience, "the poll waited for the hung client's own timeout")

	d = poll() // that count is now too old to use
	assert.True(t, d.Blind)
	assert.Equal(t, 8, d.Replicas)

	proxies[2].hung.Store(false)
	d = poll()
	assert.NoError(t, d.Triggers[0].Err)
	assert.Equal(t, 16.0, d.Triggers[0].Value)
}
