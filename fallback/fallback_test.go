package fallback_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/trimtab-go/trimtab/fallback"
)

var (
	noon    = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)
	errDown = errors.New("down")
)

func TestReplicas(t *testing.T) {
	for policy, want := range map[fallback.Policy][2]int{
		fallback.Static(5):    {5, 5},
		fallback.Current():    {2, 9},
		fallback.AtLeast(5):   {5, 9},
		fallback.AtMost(5):    {2, 5},
		fallback.InFormula(5): {5, 5},
	} {
		assert.Equal(t, want, [2]int{policy.Replicas(2), policy.Replicas(9)}, policy.String())
		assert.Equal(t, policy == fallback.InFormula(5), policy.NilInputs())
		assert.NoError(t, policy.Validate())
	}
}

func TestWhichFailureTrips(t *testing.T) {
	const never = 0
	static := fallback.Static(0)
	for policy, want := range map[fallback.Policy]int{
		{}:                                       never,
		static:                                   4,
		static.AfterFailures(0):                  1,
		static.After(0):                          1,
		static.After(time.Hour).AfterFailures(1): 2,
		static.AfterFailures(1).After(5 * time.Minute): 6,
	} {
		var state fallback.State
		assert.False(t, policy.Tripped(state, noon), policy.String())
		got := never
		for failure := 1; failure <= 10 && got == never; failure++ {
			now := noon.Add(time.Duration(failure) * time.Minute)
			if state.Record(now, errDown); policy.Tripped(state, now) {
				got = failure
			}
		}
		assert.Equal(t, want, got, policy.String())

		state.Record(noon.Add(time.Hour), nil)
		assert.False(t, policy.Tripped(state, noon.Add(2*time.Hour)), policy.String())
	}
}

func TestValidateNamesEveryProblem(t *testing.T) {
	err := fallback.Static(-1).After(-time.Second).Validate()
	assert.ErrorContains(t, err, "replicas must be from 0")
	assert.ErrorContains(t, err, "duration must not be negative")
	assert.ErrorContains(t, fallback.Current().AfterFailures(-1).Validate(), "threshold must not be negative")
	assert.ErrorContains(t, fallback.Policy{}.After(time.Second).Validate(), "no count to fall back to")
	assert.NoError(t, fallback.Policy{}.Validate())
}

func Example() {
	policy := fallback.AtLeast(5).After(2 * time.Minute)
	fmt.Println(policy)

	var state fallback.State
	for minute := range 3 {
		now := noon.Add(time.Duration(minute) * time.Minute)
		state.Record(now, errDown)
		if policy.Tripped(state, now) {
			fmt.Println(now.Format("15:04"), "fall back to", policy.Replicas(2))
		} else {
			fmt.Println(now.Format("15:04"), "hold")
		}
	}
	// Output:
	// at least 5 after 2m0s
	// 12:00 hold
	// 12:01 hold
	// 12:02 fall back to 5
}
