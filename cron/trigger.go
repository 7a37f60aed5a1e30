package cron

import (
	"context"
	"errors"

	"github.com/trimtab-go/trimtab/scaler"
)

// Measure implements [scaler.Scaler] for a target of [scaler.WhileActive]. As
// of req.Now, an open window reads 1 and is active, and a closed one reads 0
// and is inactive. NextChange is the next edge.
func (w *Window) Measure(ctx context.Context, req scaler.Request) (scaler.Reading, error) {
	return counted{w, 1}.Measure(ctx, req)
}

// Kind returns [scaler.KindSchedule].
func (*Window) Kind() scaler.Kind { return scaler.KindSchedule }

// Replicas returns a scaler that is like w but reads n while open, for a target
// of [scaler.Replicas] or as the input of a formula. It is active while open
// even if n is 0, so that a ceiling of 0 applies. A negative n counts as 0.
func (w *Window) Replicas(n int) scaler.Scaler { return counted{w, float64(max(n, 0))} }

type counted struct {
	window    *Window
	whileOpen float64
}

func (counted) Kind() scaler.Kind { return scaler.KindSchedule }

func (c counted) Measure(ctx context.Context, req scaler.Request) (r scaler.Reading, err error) {
	if err := ctx.Err(); err != nil {
		return r, err
	}
	if c.window == nil || c.window.hours == nil {
		return r, errors.New("the window was not made by NewWindow or ParseWindow")
	}
	open, until := c.window.At(req.Now)
	r.Activity, r.NextChange = scaler.Inactive, until
	if open {
		r.Activity, r.Value = scaler.Active, c.whileOpen
	}
	return r, nil
}
