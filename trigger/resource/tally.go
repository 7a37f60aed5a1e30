package resource

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/scaler"
)

// tally sorts the pods into groups. It fails if none can be counted.
func (m *meter) tally(pods []Pod, req scaler.Request) (*scaler.Pods, error) {
	var (
		now     = req.Now
		exited  bool // a pod ended without being told to
		tally   scaler.Pods
		overdue *Pod // the first that should have had a sample by now
	)
	for i := range pods {
		pod := &pods[i]
		if pod.Terminating || pod.Phase == PhaseFailed || pod.Phase == PhaseSucceeded {
			tally.Gone++
			exited = exited || !pod.Terminating
			continue
		}
		usage, sampled := m.usage(pod)
		var group *scaler.PodGroup
		switch {
		case pod.Phase == PhasePending:
			group = &tally.Unready
		case !sampled || m.stale(pod, now):
			group = &tally.Unmeasured
			if overdue == nil && !m.awaitsFirstSample(pod, now) {
				overdue = pod
			}
		case m.kind == scaler.KindCPU && m.warming(pod, now):
			group = &tally.Unready
		default:
			group = &tally.Counted
			tally.Usage += usage
		}
		group.Count++
		request, err := m.request(pod)
		group.Requests += request
		tally.RequestsErr = cmp.Or(tally.RequestsErr, err)
	}

	switch {
	case tally.Counted.Count > 0:
		if tally.RequestsErr == nil && tally.Counted.Requests == 0 {
			tally.RequestsErr = fmt.Errorf("the counted pods' %s requests add up to 0", m.kind)
		}
		return &tally, nil
	case overdue != nil:
		return nil, fmt.Errorf("no pod's %s can be counted (%s): %w", m.kind, census(&tally), m.whyUnmeasured(overdue, now))
	case tally.Gone == len(pods) && (exited || req.Status.Ready > 0):
		// Otherwise the workload has just woken, and its pods are yet to appear.
		return nil, fmt.Errorf("the source lists no running pod (%s), and the workload reports %d ready", census(&tally), req.Status.Ready)
	default:
		return nil, fmt.Errorf("%w (%s)", scaler.ErrStarting, census(&tally))
	}
}

func census(tally *scaler.Pods) string {
	return fmt.Sprintf("%d unready, %d unmeasured, %d gone", tally.Unready.Count, tally.Unmeasured.Count, tally.Gone)
}

// warming reports whether the pod's CPU use may be that of starting up.
func (m *meter) warming(pod *Pod, now time.Time) bool {
	switch {
	case pod.Ready == ReadyAbsent || pod.Started.IsZero():
		return true
	case now.Before(pod.Started.Add(m.warmUp)):
		return pod.Ready == ReadyFalse || sampleTime(pod, now).Before(pod.ReadyChanged.Add(pod.SampleWindow))
	default:
		return pod.Ready == ReadyFalse && pod.ReadyChanged.Before(pod.Started.Add(m.readinessDelay))
	}
}

func sampleTime(pod *Pod, now time.Time) time.Time {
	if pod.SampleTime.IsZero() {
		return now
	}
	return pod.SampleTime
}

func (m *meter) stale(pod *Pod, now time.Time) bool {
	return now.Sub(sampleTime(pod, now)) > m.maxAge
}

// awaitsFirstSample reports whether youth explains why the pod is unmeasured.
func (m *meter) awaitsFirstSample(pod *Pod, now time.Time) bool {
	return now.Sub(pod.Started) < m.maxAge && pod.SampleErr == nil && len(m.containers(pod)) > 0
}

func (m *meter) whyUnmeasured(pod *Pod, now time.Time) error {
	_, sampled := m.usage(pod)
	switch {
	case len(m.containers(pod)) == 0:
		return m.noContainer(pod)
	case sampled:
		age := now.Sub(pod.SampleTime).Round(time.Millisecond)
		return fmt.Errorf("the sample of pod %q is stale: %v old, and the limit is %v", pod.Name, age, m.maxAge)
	case pod.SampleErr != nil:
		return fmt.Errorf("pod %q has no sample: %w", pod.Name, pod.SampleErr)
	default:
		return fmt.Errorf("pod %q has no sample", pod.Name)
	}
}

func (m *meter) noContainer(pod *Pod) error {
	if m.container == "" {
		return fmt.Errorf("pod %q has no containers", pod.Name)
	}
	return fmt.Errorf("pod %q has no container %q", pod.Name, m.container)
}

// containers returns those of the pod that are measured.
func (m *meter) containers(pod *Pod) []Container {
	if m.container == "" {
		return pod.Containers
	}
	if i := slices.IndexFunc(pod.Containers, func(c Container) bool { return c.Name == m.container }); i >= 0 {
		return pod.Containers[i : i+1]
	}
	return nil
}

// usage reports false unless every container has one: part of a pod's use would
// read as low load.
func (m *meter) usage(pod *Pod) (total float64, sampled bool) {
	containers := m.containers(pod)
	for _, c := range containers {
		used, ok := m.amount(c.Usage)
		if !ok {
			return 0, false
		}
		total += max(used, 0)
	}
	return total, len(containers) > 0
}

func (m *meter) request(pod *Pod) (total float64, err error) {
	if request, ok := m.amount(pod.Requests); ok && m.container == "" {
		if request < 0 {
			return 0, fmt.Errorf("pod %q has a negative %s request", pod.Name, m.kind)
		}
		return request, nil
	}
	containers := m.containers(pod)
	if len(containers) == 0 {
		return 0, m.noContainer(pod)
	}
	for _, c := range containers {
		request, ok := m.amount(c.Requests)
		if !ok {
			return 0, fmt.Errorf("container %q of pod %q has no %s request", c.Name, pod.Name, m.kind)
		}
		if request < 0 {
			return 0, fmt.Errorf("container %q of pod %q has a negative %s request", c.Name, pod.Name, m.kind)
		}
		total += request
	}
	return total, nil
}

// amount picks the meter's resource. NaN and ±Inf are as good as absent.
func (m *meter) amount(a Amounts) (float64, bool) {
	amount := a.CPU
	if m.kind == scaler.KindMemory {
		amount = a.Memory
	}
	if amount == nil || math.IsNaN(*amount) || math.IsInf(*amount, 0) {
		return 0, false
	}
	return *amount, true
}
