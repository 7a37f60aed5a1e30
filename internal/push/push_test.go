package push_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/trimtab-go/trimtab/internal/push"
)

func TestAListenerMayStopItselfWithoutHidingOthers(t *testing.T) {
	var listeners push.Listeners
	var calls []string
	var stop func()
	stop = listeners.Add(func() { calls = append(calls, "once"); stop() })
	listeners.Add(func() { calls = append(calls, "always") })

	listeners.Notify()
	stop()
	listeners.Notify()
	assert.Equal(t, []string{"once", "always", "always"}, calls)
	assert.Equal(t, 1, listeners.Len())
}
