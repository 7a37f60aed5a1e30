package backtest

import (
	"fmt"
	"math"
	"slices"

	"github.com/trimtab-go/trimtab/scaler"
)

var errNoReplicas = fmt.Errorf("cannot be rescaled, because the replicas have %w", ErrNoHistory)

func (s *source) measuresPods() bool { return s.kind == scaler.KindCPU || s.kind == scaler.KindMemory }

// markRescaled finds the triggers whose values depend on the count, and wraps
// the formulas among them.
func (p *player) markRescaled(triggers []scaler.Trigger) {
	for i := range p.sources {
		s := &p.sources[i]
		depends := s.measuresPods() || (s.Target.Type() == scaler.TargetValue && s.kind != scaler.KindSchedule)
		switch {
		case !depends || (s.Formula != nil && p.followsCount(s.Formula)):
		case p.recorded == nil:
			p.asRecorded = append(p.asRecorded, s.Name)
		case s.Formula != nil:
			triggers[i].Formula = rescaledFormula{s.Formula, p}
		default:
			s.rescaled = true
		}
	}
}

// followsCount reports whether f already responds to the count in the replay,
// through one of its variables. Rescaling it would then count that twice.
func (p *player) followsCount(f scaler.Formula) bool {
	return slices.ContainsFunc(f.Variables(), func(name string) bool {
		i := slices.IndexFunc(p.sources, func(s source) bool { return s.Name == name })
		if i < 0 {
			return true // replicas or readyReplicas
		}
		s := &p.sources[i]
		return s.measuresPods() || s.Target.Type() == scaler.TargetValue || (s.Formula != nil && p.followsCount(s.Formula))
	})
}

// rescale spreads a value that was measured on the recorded replicas over those
// that serve in the replay. None counts as one on either side.
func (p *player) rescale(value float64) (float64, error) {
	recorded := p.recorded.value
	if math.IsNaN(recorded) || math.IsInf(recorded, 0) || recorded < 0 {
		return 0, errNoReplicas
	}
	return value * max(recorded, 1) / float64(p.serving), nil
}

type rescaledFormula struct {
	scaler.Formula
	player *player
}

func (f rescaledFormula) Eval(values []float64) (float64, error) {
	value, err := f.Formula.Eval(values)
	if err != nil {
		return 0, err
	}
	return f.player.rescale(value)
}

// account turns the mean in r.Value into the pod accounting that CPU and memory
// triggers decide from.
func (s *source) account(r *scaler.Reading, pods *scaler.Pods, status scaler.Status) {
	// A percentage does not say of what, and any request gives the same count.
	var request float64
	if s.Target.Type() == scaler.TargetUtilization {
		request, r.Note = 1, "supposing that each requests 1 core"
		if s.kind == scaler.KindMemory {
			request, r.Note = 1<<30, "supposing that each requests 1 GiB"
		}
		r.Value *= request / 100
	}
	group := func(count int) scaler.PodGroup {
		return scaler.PodGroup{Count: count, Requests: request * float64(count)}
	}
	*pods = scaler.Pods{
		Usage:   r.Value * float64(status.Ready),
		Counted: group(status.Ready),
		Unready: group(status.Replicas - status.Ready),
	}
	r.Pods = pods
}
