package scaler

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/fallback"
)

const (
	defaultInterval  = 15 * time.Second
	defaultTimeout   = 3 * time.Second
	defaultCooldown  = 5 * time.Minute
	defaultTolerance = 0.1
)

// The HPA's defaults. They are never written to, and are shared because most
// of a large fleet uses them.
var (
	defaultUp = pace{tolerance: defaultTolerance, policies: []RatePolicy{
		{Replicas: 4, Period: 15 * time.Second},
		{Percent: 100, Period: 15 * time.Second},
	}}
	defaultDown = pace{window: 5 * time.Minute, tolerance: defaultTolerance, policies: []RatePolicy{
		{Percent: 100, Period: 15 * time.Second},
	}}
)

// A plan is a valid Config with its defaults filled in. It shares no memory
// that the caller can change.
type plan struct {
	triggers []triggerPlan
	// formulas indexes the formula triggers, each after those that it reads.
	formulas []int
	up, down *pace

	floor, max, idle          int
	cooldown, initialCooldown time.Duration
	interval, idleInterval    time.Duration
	pause                     Pause
	canSleep, forceActive     bool
}

// A pace is a Behavior with its defaults filled in.
type pace struct {
	window    time.Duration
	tolerance float64
	policies  []RatePolicy
	selection Select
}

type triggerPlan struct {
	name       string
	kind       Kind
	scaler     Scaler
	formula    *formulaPlan
	target     Target
	activation float64
	fallback   fallback.Policy
	interval   time.Duration // 0 follows the plan's
	timeout    time.Duration
	max        int32
	ceiling    bool
}

func (t *triggerPlan) proposes() bool { return t.target.typ != "" && !t.ceiling }

func newPlan(c Config) (plan, error) {
	var found problems
	found.checkConfig(c)

	p := plan{
		triggers:    make([]triggerPlan, len(c.Triggers)),
		up:          newPace(c.ScaleUp, &defaultUp),
		down:        newPace(c.ScaleDown, &defaultDown),
		floor:       max(c.Min, 1),
		max:         c.Max,
		idle:        valueOr(c.Idle, 0),
		cooldown:    valueOr(c.Cooldown, defaultCooldown),
		interval:    cmp.Or(c.Interval, defaultInterval),
		pause:       c.Pause,
		forceActive: c.ForceActive,
	}
	p.initialCooldown = valueOr(c.InitialCooldown, p.cooldown)
	p.idleInterval = cmp.Or(c.IdleInterval, p.interval)
	if c.Pause.At != nil {
		p.pause.At, p.pause.All = new(*c.Pause.At), true
	}
	for i, t := range c.Triggers {
		tp := &p.triggers[i]
		*tp = triggerPlan{
			name:       t.Name,
			kind:       kindOfTrigger(t),
			target:     t.Target,
			activation: t.Activation,
			fallback:   valueOr(t.Fallback, c.Fallback),
			interval:   t.Interval,
			timeout:    cmp.Or(t.Timeout, c.Timeout, defaultTimeout),
			max:        int32(t.Max),
			ceiling:    t.Ceiling,
		}
		if !isNil(t.Scaler) {
			tp.scaler = t.Scaler
		}
		// A workload sleeps only if something could wake it again.
		if tp.proposes() && !tp.kind.measuresPods() && (c.Min == 0 || c.Idle != nil) {
			p.canSleep = true
		}
	}
	p.bindFormulas(c.Triggers, &found)
	return p, errors.Join(found...)
}

func newPace(b Behavior, defaults *pace) *pace {
	if b.Window == nil && b.Tolerance == nil && len(b.Policies) == 0 && b.Select == SelectMax {
		return defaults
	}
	p := &pace{
		window:    valueOr(b.Window, defaults.window),
		tolerance: valueOr(b.Tolerance, defaults.tolerance),
		policies:  defaults.policies,
		selection: b.Select,
	}
	if len(b.Policies) > 0 {
		p.policies = slices.Clone(b.Policies)
	}
	return p
}

func valueOr[T any](set *T, otherwise T) T {
	if set != nil {
		return *set
	}
	return otherwise
}

func (p *plan) asleep(replicas int) bool { return p.canSleep && replicas <= p.idle }

// base is the count moved into the bounds that hold while awake.
func (p *plan) base(replicas int) int { return min(max(replicas, p.floor), p.max) }

func (p *plan) intervalAt(replicas int) time.Duration {
	if p.asleep(replicas) {
		return p.idleInterval
	}
	return p.interval
}

// longestPeriod is how long a change matters. Each direction's policies read
// the changes of both.
func (p *plan) longestPeriod() (longest time.Duration) {
	for _, pace := range [...]*pace{p.up, p.down} {
		for _, policy := range pace.policies {
			longest = max(longest, policy.Period)
		}
	}
	return longest
}

// index returns the position of the named trigger, or -1.
func (p *plan) index(name string) int {
	for i := range p.triggers {
		if p.triggers[i].name == name {
			return i
		}
	}
	return -1
}
