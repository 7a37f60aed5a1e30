package external_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/trimtab-go/trimtab/trigger/external"
)

// A factory records the sources that it builds as "+name", and their closing as "-name".
type factory struct {
	delay    time.Duration
	closeErr error

	mu     sync.Mutex
	events []string
}

func (f *factory) record(event string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.events = append(f.events, event)
}

func (f *factory) take() (events []string) {
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	events, f.events = f.events, nil
	return events
}

func (f *factory) build(ctx context.Context, object external.ScaledObject) (external.Source, error) {
	target, err := object.Metadata.Target("target", 5)
	if err != nil {
		return external.Source{}, fmt.Errorf("building: %w", err)
	}
	select {
	case <-time.After(f.delay):
	case <-ctx.Done():
		return external.Source{}, ctx.Err()
	}
	f.record("+" + object.Name)
	return external.Source{
		Metrics: []external.Metric{{Name: "jobs", Scaler: newBackend(1), Target: target}},
		Close:   func() error { f.record("-" + object.Name); return f.closeErr },
	}, nil
}

func named(name string) string { return `{"name": "` + name + `"}` }

func TestOneSourceForEachObjectAndMetadata(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var f factory
		k := kedaInMemory(t, external.ServerConfig{Build: f.build})
		for range 10 { // a map's order on the wire varies
			k.want("GetMetricSpec", `{"name": "a", "scalerMetadata": {"x": "1", "y": "2", "z": "3"}}`, jobsSpecs)
		}
		assert.Equal(t, []string{"+a"}, f.take())

		k.want("GetMetricSpec", named("a"), jobsSpecs)
		k.want("GetMetricSpec", `{"name": "a", "namespace": "other"}`, jobsSpecs)
		k.want("GetMetricSpec", `{"name": "a", "scalerMetadata": {"target": " 7\n"}}`,
			`{"metricSpecs": [{"metricName": "jobs", "targetSize": "7", "targetSizeFloat": 7}]}`)
		assert.Equal(t, []string{"+a", "+a", "+a"}, f.take())
	})
}

func TestCallersShareABuildThatOutlastsTheFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := factory{delay: time.Second}
		k := kedaInMemory(t, external.ServerConfig{Build: f.build})
		ctx, giveUp := context.WithCancel(t.Context())
		k.open(ctx, "IsActive", named("a"))
		synctest.Wait()
		second := k.open(t.Context(), "IsActive", named("a"))
		synctest.Wait()
		giveUp()
		wantNext(t, second, active)
		assert.Equal(t, []string{"+a"}, f.take())
	})
}

func TestUnusedSourcesAreClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log logs
		f := factory{closeErr: errors.New("stuck")}
		k := kedaInMemory(t, external.ServerConfig{Build: f.build, IdleTimeout: time.Minute, Logger: log.logger()})
		ctx, endStream := context.WithCancel(t.Context())
		k.want("IsActive", named("streamed"), active)
		wantNext(t, k.open(ctx, "StreamIsActive", named("streamed")), active)
		for range 5 {
			k.want("IsActive", named("polled"), active)
			time.Sleep(59 * time.Second)
		}
		assert.Equal(t, []string{"+streamed", "+polled"}, f.take())

		time.Sleep(time.Second)
		assert.Equal(t, []string{"-polled"}, f.take())
		endStream()
		time.Sleep(time.Minute)
		assert.Equal(t, []string{"-streamed"}, f.take())
		assert.Contains(t, log.String(), "stuck")
	})
}

func TestCacheIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var f factory
		k := kedaInMemory(t, external.ServerConfig{Build: f.build, MaxSources: 2})
		for _, name := range []string{"a", "b", "a", "c"} {
			k.want("IsActive", named(name), active)
			time.Sleep(time.Second)
		}
		assert.Equal(t, []string{"+a", "+b", "-b", "+c"}, f.take())

		wantNext(t, k.open(t.Context(), "StreamIsActive", named("a")), active)
		wantNext(t, k.open(t.Context(), "StreamMetricSpec", named("c")), jobsSpecs)
		k.wantError("IsActive", named("d"), codes.ResourceExhausted, "MaxSources")
		k.want("IsActive", named("a"), active)
		assert.Empty(t, f.take())
	})
}

func TestCloseClosesEachSourceOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := factory{closeErr: errors.New("stuck"), delay: time.Second}
		server := newServer(t, external.ServerConfig{Build: f.build})
		k := keda{t, inMemory(t, server)}
		k.want("IsActive", named("idle"), active)
		wantNext(t, k.open(t.Context(), "StreamIsActive", named("streamed")), active)
		k.open(t.Context(), "IsActive", named("building"))
		f.take()

		assert.ErrorIs(t, server.Close(), f.closeErr)
		time.Sleep(time.Hour)
		assert.Equal(t, []string{"+building", "-building", "-idle", "-streamed"}, slices.Sorted(slices.Values(f.take())))
	})
}

func TestBadMetadataNamesTheKey(t *testing.T) {
	k := kedaOverTCP(t, external.ServerConfig{Build: new(factory).build})
	ref := `{"scalerMetadata": {"target": "` + marker + `"}}`
	for _, method := range []string{"GetMetricSpec", "IsActive", "StreamIsActive", "StreamMetricSpec"} {
		k.wantError(method, ref, codes.InvalidArgument, `metadata "target": must be a number`)
	}
	k.wantError("GetMetrics", `{"scaledObjectRef": `+ref+`}`, codes.InvalidArgument, `"target"`)
}

func TestFailedBuildsAreNotCached(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		closed, attempts := 0, 0
		k := kedaInMemory(t, external.ServerConfig{MaxSources: 1, Build: func(ctx context.Context, _ external.ScaledObject) (external.Source, error) {
			switch attempts++; attempts {
			case 1:
				return external.Source{}, errors.New("not yet")
			case 2:
				panic("oops")
			case 3:
				<-ctx.Done()
				return external.Source{}, ctx.Err()
			case 4:
				return external.Source{Close: func() error { closed++; return nil }}, nil
			}
			return external.Source{Metrics: jobs(newBackend(1))}, nil
		}})
		k.wantError("IsActive", `{}`, codes.Unavailable, "not yet")
		k.wantError("IsActive", `{}`, codes.Internal, "oops")
		k.wantError("IsActive", `{}`, codes.DeadlineExceeded, "deadline")
		k.wantError("IsActive", `{}`, codes.Internal, "0 metrics")
		k.want("IsActive", `{}`, active)
		assert.Equal(t, 1, closed)
	})
}

func TestMetadata(t *testing.T) {
	m := external.Metadata{"queue": " jobs\n", "blank": " ", "half": "0.5", "zero": "0", "nan": "NaN", "word": marker}

	queue, err := m.Required("queue")
	require.NoError(t, err)
	assert.Equal(t, "jobs", queue)
	for key, want := range map[string]float64{"half": 0.5, "zero": 0, "blank": 9, "absent": 9} {
		got, err := m.Float(key, 9)
		require.NoError(t, err)
		assert.Equal(t, want, got, key)
	}

	blames := func(key string) func(any, error) {
		return func(_ any, err error) {
			var bad *external.MetadataError
			require.ErrorAs(t, err, &bad)
			assert.Equal(t, key, bad.Key)
			assert.NotContains(t, err.Error(), marker)
		}
	}
	blames("blank")(m.Required("blank"))
	blames("nan")(m.Float("nan", 1))
	blames("word")(m.Target("word", 1))
	blames("zero")(m.Target("zero", 1))
	blames("absent")(m.Target("absent", 0))
}
