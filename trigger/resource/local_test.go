package resource_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/scaler/scalertest"
	"github.com/trimtab-go/trimtab/trigger/resource"
)

// A cgroup is a directory with the files of a cgroup v2, and a Local that reads it.
type cgroup struct {
	*resource.Local
	t       *testing.T
	replica resource.Replica
	used    time.Duration
}

func newCgroup(t *testing.T) *cgroup {
	c := &cgroup{t: t, replica: resource.Replica{Cgroup: filepath.Join(t.TempDir(), "web.service")}, used: time.Hour}
	c.Local = &resource.Local{Replicas: func() []resource.Replica { return []resource.Replica{c.replica} }}
	require.NoError(t, os.Mkdir(c.replica.Cgroup, 0o700))
	c.write("../cgroup.controllers", "cpu memory\n")
	c.write("cgroup.events", "populated 1\nfrozen 0\n")
	c.write("memory.current", "5000\n")
	c.write("memory.stat", "anon 3000\nactive_file 800\ninactive_file 1200\n")
	c.burn(0, 0)
	return c
}

func (c *cgroup) path(file string) string { return filepath.Join(c.replica.Cgroup, file) }
func (c *cgroup) write(file, text string) {
	require.NoError(c.t, os.WriteFile(c.path(file), []byte(text), 0o600))
}

// burn lets d pass, using so many cores.
func (c *cgroup) burn(cores float64, d time.Duration) {
	time.Sleep(d)
	c.used += time.Duration(cores * float64(d))
	c.write("cpu.stat", fmt.Sprintf("usage_usec %d\nuser_usec 1\nsystem_usec 2\n", c.used.Microseconds()))
}

func (c *cgroup) wantCPU(want float64) {
	c.t.Helper()
	got, err := measure(resource.CPU(c))
	require.NoError(c.t, err)
	assert.InDelta(c.t, want, got.Value, 1e-9)
}

func (c *cgroup) wantStarting() {
	c.t.Helper()
	_, err := measure(resource.CPU(c))
	require.ErrorIs(c.t, err, scaler.ErrStarting)
}

func inVirtualTime(t *testing.T, test func(*testing.T, *cgroup)) {
	synctest.Test(t, func(t *testing.T) { test(t, newCgroup(t)) })
}

func TestLocalCPUIsTheMeanOverAWindow(t *testing.T) {
	inVirtualTime(t, func(_ *testing.T, c *cgroup) {
		c.wantStarting()
		c.burn(2, 9*time.Second)
		c.wantStarting()
		c.burn(2, time.Second)
		c.wantCPU(2)
		c.burn(0.5, 15*time.Second)
		c.wantCPU(0.5)
	})
}

func TestLocalReadersDoNotShortenEachOthersSamples(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, c *cgroup) {
		c.wantStarting()
		c.burn(1, 5*time.Second)
		for range 50 {
			c.burn(0, 100*time.Millisecond)
			_, err := measure(resource.Memory(c))
			require.NoError(t, err)
		}
		c.wantCPU(0.5)
		c.wantCPU(0.5)
	})
}

func TestLocalGivesASlowReaderTheMeanSinceItsOwnPoll(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, c *cgroup) {
		c.wantStarting()
		c.burn(4, time.Minute)
		c.wantCPU(4)
		for _, cores := range []float64{2, 0, 0, 0} {
			c.burn(cores, 15*time.Second)
			c.wantCPU(cores)
		}
		// A poll reaches the source a little late, and not always equally so.
		got, err := resource.CPU(c).Measure(t.Context(), scaler.Request{Now: now, LastPoll: now.Add(-time.Minute - time.Millisecond)})
		require.NoError(t, err)
		assert.InDelta(t, 0.5, got.Value, 1e-9)
	})
}

func TestLocalLeavesOutTheCPUOfStarting(t *testing.T) {
	inVirtualTime(t, func(_ *testing.T, c *cgroup) {
		c.replica.Starting = true
		for range 3 {
			c.wantStarting()
			c.burn(4, 4*time.Minute)
		}
		c.replica.Starting = false
		c.wantStarting() // however long it took, its first sample is not overdue
		c.burn(0.25, 10*time.Second)
		c.wantCPU(0.25)
	})
}

func TestLocalLeavesOutTheCPUOfStartingAgain(t *testing.T) {
	inVirtualTime(t, func(_ *testing.T, c *cgroup) {
		c.wantStarting()
		c.burn(1, time.Hour)
		c.wantCPU(1)
		c.replica.Starting = true
		_, _ = measure(resource.Memory(c)) // any poll notices
		c.burn(4, time.Minute)
		c.wantStarting()
	})
}

func TestLocalForgetsAReplicaThatLeft(t *testing.T) {
	inVirtualTime(t, func(_ *testing.T, c *cgroup) {
		c.wantStarting()
		c.replica.Terminating = true
		c.wantStarting()
		c.burn(1, time.Minute)
		c.replica.Terminating = false
		c.wantStarting()
	})
}

func TestLocalBeginsAgainWhenTheCounterDoes(t *testing.T) {
	inVirtualTime(t, func(_ *testing.T, c *cgroup) {
		c.wantStarting()
		c.used = 0
		c.burn(1, time.Minute)
		c.wantStarting()
		c.burn(0.5, time.Minute)
		c.wantCPU(0.5)
	})
}

func TestCgroupMemoryIsTheWorkingSet(t *testing.T) {
	c := newCgroup(t)
	for current, want := range map[string]float64{"5000\n": 3800, "1000\n": 0} {
		c.write("memory.current", current)
		got, err := measure(resource.Memory(c))
		require.NoError(t, err)
		assert.Equal(t, want, got.Value)
	}
}

func TestCgroupWithoutAMemoryControllerStillHasCPU(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, c *cgroup) {
		require.NoError(t, os.Remove(c.path("memory.current")))
		c.wantStarting()
		c.burn(1, time.Minute)
		c.wantCPU(1)
		_, err := measure(resource.Memory(c))
		assert.ErrorContains(t, err, "memory controller")
		assert.NotErrorIs(t, err, scaler.ErrStarting)
	})
}

func TestLocalLeavesOutWhatHasEnded(t *testing.T) {
	for name, end := range map[string]func(*cgroup){
		"emptied":     func(c *cgroup) { c.write("cgroup.events", "populated 0\n") },
		"removed":     func(c *cgroup) { require.NoError(t, os.RemoveAll(c.replica.Cgroup)) },
		"terminating": func(c *cgroup) { c.replica.Terminating = true },
	} {
		c := newCgroup(t)
		end(c)
		_, err := measure(resource.Memory(c))
		assert.ErrorContains(t, err, "0 unmeasured, 1 gone", name)
	}
}

func TestLocalFailures(t *testing.T) {
	for want, spoil := range map[string]func(*cgroup){
		"Local.Replicas is not set": func(c *cgroup) { c.Replicas = nil },
		"Local.Window":              func(c *cgroup) { c.Window = -1 },
		"and not both":              func(c *cgroup) { c.replica.PID = 1 },
		"needs a PID":               func(c *cgroup) { c.replica = resource.Replica{} },
		"listed twice": func(c *cgroup) {
			c.Replicas = func() []resource.Replica { return []resource.Replica{c.replica, c.replica} }
		},
		"not in a cgroup v2 hierarchy": func(c *cgroup) { c.replica.Cgroup = filepath.Join(t.TempDir(), "typo") },
		`has no line "usage_usec N"`:   func(c *cgroup) { c.write("cpu.stat", "nr_periods 0\n") }, // as in v1
		"invalid syntax":               func(c *cgroup) { c.write("cpu.stat", "usage_usec many\n") },
	} {
		c := newCgroup(t)
		spoil(c)
		_, err := measure(resource.CPU(c))
		assert.ErrorContains(t, err, want)
		assert.NotErrorIs(t, err, scaler.ErrStarting, want)
	}
}

func TestLocalConformance(t *testing.T) {
	scalertest.Conform(t, func(t *testing.T) scalertest.Subject {
		c := newCgroup(t)
		return scalertest.Subject{Scaler: resource.Memory(c.Local), Want: 3800, Break: func() func() {
			c.write("cpu.stat", "")
			return func() { c.burn(0, 0) }
		}}
	})
}
