package external_test

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/trigger/external"
	"github.com/trimtab-go/trimtab/trigger/httppending"
)

const (
	active    = `{"result": true}`
	inactive  = `{}`
	askJobs   = `{"metricName": "jobs"}`
	jobsSpecs = `{"metricSpecs": [{"metricName": "jobs", "targetSize": "5", "targetSizeFloat": 5}]}`
)

func kedaOverTCP(t *testing.T, cfg external.ServerConfig) keda {
	cfg.Timeout = patience
	return keda{t, dial(t, serve(t, newServer(t, cfg)).address)}
}

func kedaInMemory(t *testing.T, cfg external.ServerConfig) keda {
	return keda{t, inMemory(t, newServer(t, cfg))}
}

func TestServerFillsBothNumbers(t *testing.T) {
	b := newBackend(0)
	k := kedaOverTCP(t, external.ServerConfig{Metrics: []external.Metric{{Name: "jobs", Scaler: b, Target: 0.25}}})
	k.want("GetMetricSpec", `{}`, `{"metricSpecs": [{"metricName": "jobs", "targetSize": "1", "targetSizeFloat": 0.25}]}`)

	for value, fields := range map[float64]string{
		0:                  ``,
		-3:                 ``,
		1e-12:              `, "metricValue": "1", "metricValueFloat": 1e-12`,
		7:                  `, "metricValue": "7", "metricValueFloat": 7`,
		7.001:              `, "metricValue": "8", "metricValueFloat": 7.001`,
		7.9:                `, "metricValue": "8", "metricValueFloat": 7.9`,
		11.000000000000002: `, "metricValue": "11", "metricValueFloat": 11.000000000000002`,
		1e300:              `, "metricValue": "9223372036854775807", "metricValueFloat": 1e300`,
	} {
		b.set(scaler.Reading{Value: value}, nil)
		k.want("GetMetrics", askJobs, `{"metricValues": [{"metricName": "jobs"`+fields+`}]}`)
	}
}

func TestServerFindsTheMetricAskedFor(t *testing.T) {
	relayed := newBackend(0)
	relayed.set(scaler.Reading{Value: 9, Metrics: []scaler.Metric{{Name: "Lag", Value: 2}, {Name: "other", Value: 9}}}, nil)
	k := kedaOverTCP(t, external.ServerConfig{Metrics: append(jobs(newBackend(1)), external.Metric{Name: "Lag", Scaler: relayed, Target: 3})})

	k.want("GetMetrics", askJobs, `{"metricValues": [{"metricName": "jobs", "metricValue": "1", "metricValueFloat": 1}]}`)
	k.want("GetMetrics", `{"metricName": "lag"}`, `{"metricValues": [{"metricName": "Lag", "metricValue": "2", "metricValueFloat": 2}]}`)
	k.wantError("GetMetrics", `{"metricName": "depth"}`, codes.NotFound, `"depth"`)
	k.wantError("GetMetrics", `{}`, codes.NotFound, "GetMetricSpec")

	kedaOverTCP(t, external.ServerConfig{Metrics: jobs(newBackend(0))}).want("GetMetrics", `{}`, `{"metricValues": [{"metricName": "jobs"}]}`)
}

func TestServerActivity(t *testing.T) {
	first, second := newBackend(0), newBackend(0)
	k := kedaOverTCP(t, external.ServerConfig{Metrics: []external.Metric{
		{Name: "first", Scaler: first, Target: 1, Activation: 10},
		{Name: "second", Scaler: second, Target: 1},
	}})
	for _, c := range []struct {
		reading scaler.Reading
		want    string
	}{
		{scaler.Reading{Value: 10}, inactive},
		{scaler.Reading{Value: 10.5}, active},
		{scaler.Reading{Activity: scaler.Active}, active},
		{scaler.Reading{Value: 99, Activity: scaler.Inactive}, inactive},
	} {
		first.set(c.reading, nil)
		k.want("IsActive", `{}`, c.want)
	}

	second.set(scaler.Reading{}, errors.New("down"))
	k.wantError("IsActive", `{}`, codes.Unavailable, `"second" is unknown: down`)
	first.set(scaler.Reading{Value: 11}, nil)
	k.want("IsActive", `{}`, active)
}

func TestUnknownIsAnErrorWhileSpecsAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*backend)
		code  codes.Code
		text  string
	}{
		"error":    {func(b *backend) { b.set(scaler.Reading{Value: 3}, errors.New("refused "+marker)) }, codes.Unavailable, "refused [redacted]"},
		"NaN":      {func(b *backend) { b.set(scaler.Reading{Value: math.NaN()}, nil) }, codes.Unavailable, "NaN"},
		"infinity": {func(b *backend) { b.set(scaler.Reading{Value: math.Inf(-1)}, nil) }, codes.Unavailable, "-Inf"},
		"hang":     {(*backend).hang, codes.DeadlineExceeded, "deadline"},
		"panic": {func(b *backend) {
			b.do(func(context.Context, scaler.Request) (scaler.Reading, error) { panic("oops " + marker) })
		}, codes.Internal, "panic: oops"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var log logs
				b := newBackend(1)
				c.spoil(b)
				k := kedaInMemory(t, external.ServerConfig{Metrics: jobs(b), Logger: log.logger()})
				ref := `{"scalerMetadata": {"tokenFromEnv": "` + marker + `"}}`

				k.want("GetMetricSpec", ref, jobsSpecs)
				assert.Zero(t, b.reads.Load())
				k.wantError("GetMetrics", `{"metricName": "jobs", "scaledObjectRef": `+ref+`}`, c.code, c.text)
				k.wantError("IsActive", ref, c.code, c.text)
				assert.NotContains(t, log.String(), marker)
			})
		})
	}
}

func TestNoCallConsumesHTTPActivity(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		counter := httppending.NewCounter()
		k := kedaInMemory(t, external.ServerConfig{Metrics: jobs(counter.Concurrency())})
		k.want("IsActive", `{}`, inactive)

		counter.Wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(20 * time.Millisecond) })).
			ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
		for range 5 { // as KEDA's two loops would, in turn
			time.Sleep(11 * time.Second)
			_, err := k.call("GetMetrics", askJobs)
			require.NoError(t, err)
			k.want("IsActive", `{}`, active)
		}
		time.Sleep(11 * time.Second)
		k.want("IsActive", `{}`, inactive)
	})
}

func TestServerWindowAndTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := kedaInMemory(t, external.ServerConfig{Window: time.Hour, Timeout: time.Minute, Metrics: jobs(scaler.Func(
			func(ctx context.Context, req scaler.Request) (scaler.Reading, error) {
				deadline, _ := ctx.Deadline()
				assert.Equal(t, time.Minute, time.Until(deadline))
				assert.Equal(t, time.Hour, req.Now.Sub(req.LastPoll))
				return scaler.Reading{Value: 1}, nil
			}))})
		k.want("IsActive", `{}`, active)
	})
}

func TestStreamsOverTCP(t *testing.T) {
	b := newBackend(0)
	server := newServer(t, external.ServerConfig{Metrics: jobs(b), Timeout: patience})
	k := keda{t, dial(t, serve(t, server).address)}
	activity, specs := k.open(t.Context(), "StreamIsActive", `{}`), k.open(t.Context(), "StreamMetricSpec", `{}`)
	wantNext(t, specs, jobsSpecs)
	wantNext(t, activity, inactive)

	b.set(scaler.Reading{Value: 1}, nil)
	for range 2 { // "active" is an event, so it is repeated
		b.Notify()
		wantNext(t, activity, active)
	}

	require.NoError(t, server.Close())
	for _, next := range []func() (string, error){activity, specs} {
		_, err := next()
		assert.ErrorIs(t, err, io.EOF)
	}
	assert.Zero(t, b.Len(), "listeners left")
	k.wantError("IsActive", `{}`, codes.Unavailable, "shutting down")
}

func TestStreamSendsAtAnAnnouncedChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opens := time.Now().Add(time.Hour)
		b := newBackend(0)
		b.set(scaler.Reading{NextChange: opens}, nil)
		next := kedaInMemory(t, external.ServerConfig{Metrics: jobs(b)}).open(t.Context(), "StreamIsActive", `{}`)
		wantNext(t, next, inactive)

		b.set(scaler.Reading{Value: 1, NextChange: opens}, nil)
		wantNext(t, next, active)
		assert.WithinDuration(t, opens, time.Now(), 0)
		time.Sleep(time.Minute)
		assert.EqualValues(t, 2, b.reads.Load(), "a change in the past must not be polled for")
	})
}

func TestStreamOutlastsAnUnknownReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log logs
		b := newBackend(0)
		b.set(scaler.Reading{}, errors.New("refused "+marker))
		next := kedaInMemory(t, external.ServerConfig{Metrics: jobs(b), Logger: log.logger()}).
			open(t.Context(), "StreamIsActive", `{"scalerMetadata": {"tokenFromEnv": "`+marker+`"}}`)
		time.Sleep(time.Minute)
		assert.Equal(t, 1, strings.Count(log.String(), "refused [redacted]"))

		b.set(scaler.Reading{Value: 1}, nil)
		wantNext(t, next, active) // the first message: no "inactive" stood in for unknown
	})
}

func TestStreamCoalescesPushes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBackend(1)
		wantNext(t, kedaInMemory(t, external.ServerConfig{Metrics: jobs(b)}).open(t.Context(), "StreamIsActive", `{}`), active)
		for range 1000 {
			b.Notify()
			time.Sleep(time.Millisecond)
		}
		time.Sleep(time.Second)
		assert.InDelta(t, 11, b.reads.Load(), 1)
	})
}

func TestSlowReaderBlocksNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBackend(1)
		k := kedaInMemory(t, external.ServerConfig{Metrics: jobs(b)})
		k.open(t.Context(), "StreamIsActive", `{}`) // and never read

		// Push until flow control has stopped that stream.
		for pushes, before := 0, int64(-1); b.reads.Load() != before; pushes++ {
			require.Less(t, pushes, 100_000)
			before = b.reads.Load()
			b.Notify()
			time.Sleep(time.Second)
		}
		next := k.open(t.Context(), "StreamIsActive", `{}`)
		wantNext(t, next, active)
		for range 3 {
			b.Notify()
			wantNext(t, next, active)
		}
		k.want("IsActive", `{}`, active)
	})
}

func TestNewServerRefuses(t *testing.T) {
	b := newBackend(0)
	build := func(context.Context, external.ScaledObject) (external.Source, error) { return external.Source{}, nil }
	one := func(m external.Metric) external.ServerConfig {
		return external.ServerConfig{Metrics: []external.Metric{m}}
	}
	for _, c := range []struct {
		cfg  external.ServerConfig
		want string
	}{
		{external.ServerConfig{}, "exactly one"},
		{external.ServerConfig{Metrics: jobs(b), Build: build}, "exactly one"},
		{external.ServerConfig{Build: build, MaxSources: -1}, "MaxSources"},
		{external.ServerConfig{Build: build, IdleTimeout: -1}, "IdleTimeout"},
		{external.ServerConfig{Build: build, Window: -1}, "Window"},
		{external.ServerConfig{Build: build, Timeout: -1}, "Timeout"},
		{external.ServerConfig{Metrics: make([]external.Metric, 101)}, "1 to 100"},
		{external.ServerConfig{Metrics: append(jobs(b), external.Metric{Name: "JOBS", Scaler: b, Target: 1})}, "taken"},
		{one(external.Metric{Scaler: b, Target: 1}), "Name"},
		{one(external.Metric{Name: "a/b", Scaler: b, Target: 1}), `"/"`},
		{one(external.Metric{Name: "\xff", Scaler: b, Target: 1}), "UTF-8"},
		{one(external.Metric{Name: "a", Target: 1}), "Scaler"},
		{one(external.Metric{Name: "a", Scaler: scaler.Gauge[int](nil), Target: 1}), "Scaler"},
		{one(external.Metric{Name: "a", Scaler: b}), "Target"},
		{one(external.Metric{Name: "a", Scaler: b, Target: math.Inf(1)}), "Target"},
		{one(external.Metric{Name: "a", Scaler: b, Target: 1, Activation: math.NaN()}), "Activation"},
	} {
		_, err := external.NewServer(c.cfg)
		assert.ErrorContains(t, err, c.want)
	}
}
