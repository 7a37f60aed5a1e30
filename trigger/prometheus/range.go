package prometheus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
)

const (
	// stepsPerRequest stays under the servers' limit of 11,000, even if a query
	// frontend widens the range to align it.
	stepsPerRequest = 10_000
	maxSteps        = 10_000_000
	// requestTimeout is above the two minutes that Prometheus allows a query.
	requestTimeout = 3 * time.Minute
)

// A Range is the instants Start, Start+Step and so on, up to and including End.
// There may be at most ten million.
type Range struct {
	// Start and End are cut to whole milliseconds.
	Start, End time.Time
	// Step is a whole number of milliseconds.
	Step time.Duration
	// Progress, if set, is called after each request, on the caller's goroutine,
	// with how many of the instants have been fetched.
	Progress func(done, total int)
}

// A Point is a query's value at one instant.
type Point struct {
	Time  time.Time
	Value float64
}

// Range returns what the expression gave over r, in time order, making as many
// requests as the length needs, each of at most three minutes.
//
// The points are as the server gave them, whether or not q ignores null values:
// an instant without data has no point, and a value may be NaN or ±Inf. One
// series may follow another, as when a label changes, but two at one instant
// are an error, as are a partial response and a histogram.
func (q *Query) Range(ctx context.Context, r Range) ([]Point, error) {
	r.Start, r.End = r.Start.Truncate(time.Millisecond), r.End.Truncate(time.Millisecond)
	total, err := r.steps()
	if err != nil {
		return nil, err
	}
	var points []Point
	for done := 0; done < total; {
		first := r.at(done)
		done = min(done+stepsPerRequest, total)
		samples, err := q.piece(ctx, v1.Range{Start: first, End: r.at(done - 1), Step: r.Step})
		if err != nil {
			return nil, q.client.fail(err)
		}
		for _, s := range samples {
			// A caching frontend may shift a piece past its edges.
			at := s.Timestamp.Time().UTC()
			repeated := len(points) > 0 && !at.After(points[len(points)-1].Time)
			if !repeated && !at.Before(r.Start) && !at.After(r.End) {
				points = append(points, Point{at, float64(s.Value)})
			}
		}
		if r.Progress != nil {
			r.Progress(done, total)
		}
	}
	return points, nil
}

func (r Range) at(step int) time.Time { return r.Start.Add(time.Duration(step) * r.Step) }

func (r Range) steps() (int, error) {
	length := r.End.Sub(r.Start)
	switch {
	case r.Step <= 0 || r.Step%time.Millisecond != 0:
		return 0, fmt.Errorf("the step of a range must be a positive whole number of milliseconds, not %v", r.Step)
	case r.Start.IsZero() || r.End.IsZero():
		return 0, errors.New("a range needs a start and an end")
	case length < 0:
		return 0, errors.New("the range ends before it starts")
	case length/r.Step >= maxSteps:
		return 0, fmt.Errorf("the range has more than %d steps; shorten it, or lengthen the step", maxSteps)
	}
	return int(length/r.Step) + 1, nil
}

// piece makes one request, and returns the samples of all series in time order.
func (q *Query) piece(ctx context.Context, r v1.Range) ([]model.SamplePair, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	result, _, _, err := q.client.api.QueryRange(ctx, q.expr, r)
	if err != nil {
		return nil, err
	}
	matrix, ok := result.(model.Matrix)
	if !ok {
		return nil, errNotAnAnswer
	}
	var samples []model.SamplePair
	for _, series := range matrix {
		samples = append(samples, series.Values...)
	}
	slices.SortFunc(samples, func(a, b model.SamplePair) int { return cmp.Compare(a.Timestamp, b.Timestamp) })
	for i := 1; i < len(samples); i++ {
		if at := samples[i].Timestamp; at == samples[i-1].Timestamp {
			return nil, fmt.Errorf("the query gives several series at %s; %s", at.Time().UTC().Format(time.RFC3339), aggregate)
		}
	}
	return samples, nil
}
