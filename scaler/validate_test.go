package scaler_test

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fallback"
	"github.com/trimtab-go/trimtab/scaler"
)

func fieldsOf(t *testing.T, err error) (fields []string) {
	var all interface{ Unwrap() []error }
	require.ErrorAs(t, err, &all)
	for _, err := range all.Unwrap() {
		problem, ok := errors.AsType[*scaler.FieldError](err)
		require.True(t, ok, err)
		fields = append(fields, problem.Field)
	}
	return fields
}

func TestEveryProblemIsReportedAtOnce(t *testing.T) {
	_, err := scaler.New(scaler.Config{
		Min: 9, Max: 3, Idle: new(9),
		Fallback: fallback.Static(-1).AfterFailures(-1),
		ScaleUp:  scaler.Behavior{Window: new(-time.Second), Tolerance: new(math.NaN()), Select: 7},
		ScaleDown: scaler.Behavior{Policies: []scaler.RatePolicy{
			{Period: time.Second}, {Replicas: 1, Percent: 1, Period: time.Second}, {Replicas: -1}, {Percent: -1, Period: 60},
		}},
		Cooldown: new(-time.Second), InitialCooldown: new(time.Duration(math.MaxInt64)),
		Interval: 30, IdleInterval: -time.Second, Timeout: -time.Second,
		Pause: scaler.Pause{At: new(-1)},
		Triggers: []scaler.Trigger{
			{Scaler: reads(1), Target: scaler.AverageValue(0)},
			{Name: "a", Activation: math.Inf(1), Max: -1, Interval: 5, Timeout: 5, Fallback: new(fallback.Policy{}.After(time.Second))},
			{Name: "a", Formula: sumOf("b")},
		},
	})
	assert.Equal(t, []string{
		"Min", "Idle", "Fallback", "Fallback", "ScaleUp.Window", "ScaleUp.Tolerance", "ScaleUp.Select",
		"ScaleDown.Policies[0]", "ScaleDown.Policies[1]", "ScaleDown.Policies[2].Replicas", "ScaleDown.Policies[2].Period",
		"ScaleDown.Policies[3].Percent", "ScaleDown.Policies[3].Period",
		"Cooldown", "InitialCooldown", "Interval", "IdleInterval", "Timeout", "Pause.At",
		"Triggers[0].Name", "Triggers[0].Target",
		"Triggers[1]", "Triggers[1].Activation", "Triggers[1].Max", "Triggers[1].Fallback", "Triggers[1].Interval", "Triggers[1].Timeout",
		"Triggers[2].Name", "Triggers[2].Formula",
	}, fieldsOf(t, err))
	assert.ErrorContains(t, err, "Interval: is 30ns, but must be at least 1ms: is a unit such as time.Second missing?")
	assert.Equal(t, []string{"Max", "Triggers"}, fieldsOf(t, scaler.Config{}.Validate()))
}

func TestTriggersThatCannotWork(t *testing.T) {
	cpu, one := usage(scaler.KindCPU, 1, 1), scaler.Value(1)
	for _, c := range []struct {
		trigger scaler.Trigger
		want    string
	}{
		{scaler.Trigger{Scaler: (*source)(nil), Target: one}, "exactly one of Scaler and Formula"},
		{scaler.Trigger{Scaler: scaler.Gauge[int](nil), Target: one}, "exactly one of Scaler and Formula"},
		{scaler.Trigger{Scaler: reads(1), Formula: sumOf(), Target: one}, "exactly one of Scaler and Formula"},
		{scaler.Trigger{Scaler: reads(1)}, "at least one trigger with a Target"},
		{scaler.Trigger{Scaler: reads(1), Target: scaler.Value(math.Inf(1))}, "Value(+Inf) needs a finite number"},
		{scaler.Trigger{Scaler: reads(1), Target: scaler.WhileActive(-1)}, "needs a count from 0"},
		{scaler.Trigger{Scaler: reads(1), Target: scaler.Utilization(50)}, "only a CPU or memory scaler"},
		{scaler.Trigger{Scaler: reads(1), Target: one, Ceiling: true}, "a ceiling takes"},
		{scaler.Trigger{Scaler: cpu, Target: one}, "takes Utilization or AverageValue"},
		{scaler.Trigger{Scaler: cpu, Target: scaler.AverageValue(1), Ceiling: true}, "cannot be a ceiling"},
		{scaler.Trigger{Formula: sumOf(), Target: scaler.Reported()}, "reports no targets"},
		{scaler.Trigger{Formula: sumOf("it"), Target: one}, "reads its own result: it reads it"},
		{scaler.Trigger{Formula: sumOf("ti"), Target: one}, `reads ["ti"], but the only names are`},
		{scaler.Trigger{Formula: wordy{sumOf("ti")}, Target: one}, "did you mean it?"},
	} {
		c.trigger.Name = "it"
		assert.ErrorContains(t, direct(c.trigger).Validate(), c.want)
	}
}

type wordy struct{ goFormula }

func (wordy) CheckNames(known []string) error {
	return errors.New("did you mean " + known[len(known)-1] + "?")
}
