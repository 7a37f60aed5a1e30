package history_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/scaler/backtest"
	"github.com/trimtab-go/trimtab/scaler/backtest/history"
	"github.com/trimtab-go/trimtab/trigger/prometheus"
)

func reading(name string, target scaler.Target) scaler.Config {
	return scaler.Config{Max: 9, Triggers: []scaler.Trigger{{Name: name, Scaler: scaler.Gauge(func() int { return 0 }), Target: target}}}
}

func values(s backtest.Series) string {
	var all []float64
	for _, sample := range s.Samples {
		all = append(all, sample.Value)
	}
	return fmt.Sprint(all)
}

func TestReadCSVFindsTheColumnsOfEveryConfig(t *testing.T) {
	const file = "time,cpu,jobs,Replicas,pods\n0,45%,7,2,3\n60,,8,4,5\n"
	cpu, jobs := reading("cpu", scaler.Utilization(50)), reading("jobs", scaler.AverageValue(1))
	h, err := history.ReadCSV(strings.NewReader(file), history.CSVOptions{}, cpu, jobs, jobs)
	require.NoError(t, err)
	assert.Equal(t, []string{"[45 NaN]", "[7 8]", "[2 4]"}, []string{values(h.Triggers["cpu"]), values(h.Triggers["jobs"]), values(h.Replicas)})

	h, err = history.ReadCSV(strings.NewReader(file), history.CSVOptions{Columns: map[string]string{"replicas": "pods"}}, jobs)
	require.NoError(t, err)
	assert.Equal(t, "[3 5]", values(h.Replicas))

	h, err = history.ReadCSV(strings.NewReader(file), history.CSVOptions{}, reading("replicas", scaler.Replicas()))
	require.NoError(t, err)
	assert.Equal(t, "[2 4]", values(h.Triggers["replicas"]))
	assert.Empty(t, h.Replicas.Samples)

	h, err = history.ReadCSV(strings.NewReader(file), history.CSVOptions{})
	require.NoError(t, err)
	assert.Equal(t, 2*time.Minute, h.End.Sub(h.Start), "without triggers, the file gives the period")

	_, err = history.ReadCSV(strings.NewReader(file), history.CSVOptions{}, reading("cpu", scaler.Value(0.5)))
	assert.ErrorContains(t, err, `"45%" is not a number`, "it could be 45 or 0.45")
	_, err = history.ReadCSV(strings.NewReader(file), history.CSVOptions{}, cpu, reading("cpu", scaler.AverageValue(0.5)))
	assert.ErrorContains(t, err, `"45%" is not a number`, "the second config would read 45 cores")

	_, err = history.ReadCSV(strings.NewReader(file), history.CSVOptions{Columns: map[string]string{"job": "pods"}}, jobs)
	assert.ErrorContains(t, err, `"job"`, "a mistyped name would leave the wrong column in use")
}

func TestQueryFillsEachStepAsTheLiveTriggerWouldReadIt(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"status":"success","data":{"resultType":"matrix","result":[{"metric":{},
			"values":[[660,"5"],[780,"NaN"],[840,"+Inf"],[900,"6"]]}]}}`)
	}))
	defer server.Close()
	client, err := prometheus.New(prometheus.Config{Address: server.URL})
	require.NoError(t, err)
	defer client.Close()

	// The second start is off the server's steps, as with a caching frontend.
	for _, start := range []int64{600, 590} {
		r := prometheus.Range{Start: time.Unix(start, 0), End: time.Unix(start+7*60, 0), Step: time.Minute}
		for want, q := range map[string]*prometheus.Query{
			"[NaN 5 NaN NaN +Inf 6 NaN]": client.Query("x"),
			"[0 5 0 0 +Inf 6 0]":         client.Query("x", prometheus.IgnoreNullValues()),
		} {
			s, empty, err := history.Query(t.Context(), q, r)
			require.NoError(t, err)
			assert.Equal(t, want, values(s))
			assert.Equal(t, 4, empty)
		}
	}
	_, _, err = history.Query(t.Context(), client.Query("x"), prometheus.Range{Start: time.Unix(0, 0), End: time.Unix(60, 0)})
	assert.ErrorContains(t, err, "step")
}
