// Package history reads the load for a backtest, from CSV or from Prometheus.
//
//	past, err := history.ReadCSV(file, history.CSVOptions{}, config)
//	...
//	summary, err := backtest.Run(ctx, config, past, backtest.Options{})
//
// [Query] fetches one series from Prometheus. The two differ on purpose where a
// value is missing. A hole in a file means that nothing was recorded, so it is
// unknown. A step at which Prometheus has no result is what the live trigger
// would have been told, so it is 0 if that trigger ignores null values.
package history

import (
	"context"
	"io"
	"math"
	"time"

	"github.com/trimtab-go/trimtab/internal/timetable"
	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/scaler/backtest"
	"github.com/trimtab-go/trimtab/trigger/prometheus"
)

// replicasColumn holds [backtest.History.Replicas], unless a trigger has that name.
const replicasColumn = "replicas"

// CSVOptions settle what a file leaves open. Most files need none.
type CSVOptions struct {
	// Location is the zone of times that name none. The default is UTC.
	Location *time.Location
	// Step is the usual time between rows. The default is the median.
	Step time.Duration
	// Columns gives the header of a trigger's column, or of "replicas", where it
	// is not the name itself.
	Columns map[string]string
	// Decimal is the decimal mark, '.' or ','. By default the file must show it.
	Decimal rune
	// DateOrder is "dmy" or "mdy", for dates such as 03/04/2026.
	DateOrder string
}

// ReadCSV reads the history that the configs need: a column of times, one
// column named after each trigger, and perhaps one named "replicas".
//
// It takes files as Grafana and spreadsheets write them, and guesses nothing:
// the error for an ambiguous file names the line and the way out.
// docs/backtest.md lists the forms. The limits are 1 GiB and ten million rows.
func ReadCSV(r io.Reader, opts CSVOptions, configs ...scaler.Config) (backtest.History, error) {
	var columns []timetable.Column
	index := make(map[string]int)
	for _, c := range configs {
		for _, t := range backtest.Needs(c) {
			if _, seen := index[t.Name]; !seen {
				index[t.Name] = len(columns)
				columns = append(columns, timetable.Column{
					Name: t.Name, Header: opts.Columns[t.Name], Percent: t.Target.Type() == scaler.TargetUtilization,
				})
			}
		}
	}
	_, taken := index[replicasColumn]
	if header := opts.Columns[replicasColumn]; !taken {
		columns = append(columns, timetable.Column{Name: replicasColumn, Header: header, Optional: header == ""})
	}
	table, err := timetable.Read(r, columns, timetable.Format{Location: opts.Location, Decimal: opts.Decimal, DateOrder: opts.DateOrder})
	if err != nil {
		return backtest.History{}, err
	}

	series := func(values []float64) backtest.Series {
		s := backtest.Series{Samples: make([]backtest.Sample, len(values)), Step: opts.Step}
		for i, value := range values {
			s.Samples[i] = backtest.Sample{Time: table.Time(i), Value: value}
		}
		return s
	}
	h := backtest.History{Triggers: make(map[string]backtest.Series)}
	for name, i := range index {
		h.Triggers[name] = series(table.Values[i])
	}
	if !taken {
		h.Replicas = series(table.Values[len(columns)-1])
	}
	if len(index) == 0 {
		// A policy of schedules alone takes only its period from the file.
		times := backtest.History{Triggers: map[string]backtest.Series{"time": series(make([]float64, table.Len()))}}
		h.Start, h.End, err = times.Bounds()
	}
	return h, err
}

// Query returns what the trigger q would have read at each step from r.Start up
// to, but not including, r.End. empty counts the steps with no result, or NaN;
// they are 0 if q ignores null values, and unknown otherwise.
func Query(ctx context.Context, q *prometheus.Query, r prometheus.Range) (s backtest.Series, empty int, err error) {
	next, end := r.Start.Truncate(time.Millisecond), r.End
	if r.End.Sub(r.Start) >= time.Millisecond {
		r.End = r.End.Add(-time.Millisecond)
	}
	points, err := q.Range(ctx, r)
	if err != nil {
		return s, 0, err
	}
	null := math.NaN()
	if q.IgnoresNullValues() {
		null = 0
	}
	s = backtest.Series{Samples: make([]backtest.Sample, 0, end.Sub(next)/r.Step+1), Step: r.Step}
	// Samples stay on the steps that were asked for, even if a caching frontend
	// has moved the points to steps of its own.
	for ; next.Before(end); next = next.Add(r.Step) {
		value := math.NaN()
		for len(points) > 0 && points[0].Time.Sub(next) < r.Step {
			value, points = points[0].Value, points[1:]
		}
		if math.IsNaN(value) {
			value = null
			empty++
		}
		s.Samples = append(s.Samples, backtest.Sample{Time: next, Value: value})
	}
	return s, empty, nil
}
