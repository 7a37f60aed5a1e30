// Package resource is KEDA's cpu and memory triggers for package manifest.
//
//	loader := manifest.Loader{Types: manifest.Registry{"cpu": resource.CPU(pods), "memory": resource.Memory(pods)}}
//
// A manifest names a workload but cannot measure it, so pods is a function of
// yours, a [Pods], that gives each workload a Source of package trigger/resource.
//
// A trigger needs a metricType. With Utilization, its metadata's value is a whole
// percentage of what the pods request; with AverageValue it is a quantity such as
// 500m or 512Mi. containerName narrows it to one container of each pod.
package resource

import (
	"context"
	"errors"
	"strings"

	"github.com/trimtab-go/trimtab/internal/quantity"
	"github.com/trimtab-go/trimtab/manifest"
	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/trigger/resource"
)

// Pods returns the source of samples for the workload in spec.ScaleTarget. It is
// called while loading, under the rules of a [manifest.TriggerType]. If it is
// nil, or returns nil, objects still load, and every poll fails and says why.
type Pods func(spec *manifest.TriggerSpec) resource.Source

// CPU returns the trigger type that KEDA calls "cpu".
func CPU(pods Pods) manifest.TriggerType { return newType(pods, resource.CPU) }

// Memory returns the trigger type that KEDA calls "memory".
func Memory(pods Pods) manifest.TriggerType { return newType(pods, resource.Memory) }

func newType(pods Pods, newScaler func(resource.Source, ...resource.Option) scaler.Scaler) manifest.TriggerType {
	return func(spec *manifest.TriggerSpec) scaler.Trigger {
		target := readTarget(spec)
		container := resource.WithContainer(spec.Metadata.String("containerName", ""))
		var source resource.Source
		if pods != nil && spec.ScaleTarget.Name != "" {
			source = pods(spec)
		}
		if source == nil {
			source = resource.SourceFunc(noPods)
		}
		return scaler.Trigger{Scaler: newScaler(source, container), Target: target}
	}
}

func noPods(context.Context, scaler.Request) ([]resource.Pod, error) {
	return nil, errors.New("the workload's pods cannot be seen from here: the trigger type was given no source of pods")
}

// manyCores is where a bare number is more likely a percentage or millicores.
const manyCores = 20

func readTarget(spec *manifest.TriggerSpec) scaler.Target {
	meta := spec.Metadata
	meta.Require("value")
	switch readMetricType(spec) {
	case scaler.TargetUtilization:
		if text := meta.String("value", ""); strings.HasSuffix(text, "%") {
			meta.Errorf("value", "is a percentage already: write it without the %% sign")
		}
		percent := meta.Int("value", 1)
		if percent < 1 {
			meta.Errorf("value", "must be a percentage of 1 or more, not %d", percent)
		}
		return scaler.Utilization(percent)
	case scaler.TargetAverageValue:
		text := meta.String("value", "")
		amount, err := quantity.Parse(text)
		if err != nil || amount <= 0 {
			meta.Errorf("value", "must be a quantity above 0, such as 500m of CPU or 512Mi of memory, not %.60q", text)
		} else if spec.Type == "memory" && amount < 1e6 {
			meta.Warnf("value", "is %v bytes, which any pod exceeds: write the unit as in 512Mi or 2Gi", amount)
		} else if spec.Type == "cpu" && amount >= manyCores && !strings.HasSuffix(text, "m") {
			meta.Warnf("value", "is %v whole cores for each pod: for a percentage set metricType to Utilization, or else write it in m, as in %.0fm", amount, amount*1000)
		}
		return scaler.AverageValue(amount)
	default:
		spec.Errorf("metricType", "must be Utilization or AverageValue for a %s trigger: add one of them beside type", spec.Type)
		return scaler.Target{}
	}
}

func readMetricType(spec *manifest.TriggerSpec) scaler.TargetType {
	meta := spec.Metadata
	switch {
	case !meta.Has("type"):
		return spec.MetricType
	case spec.MetricType != "":
		meta.Warnf("type", "is an old spelling, and has no effect beside metricType: remove it")
		return spec.MetricType
	}
	meta.Warnf("type", "is an old spelling: write metricType, beside the trigger's type")
	defer meta.Record("type", "")
	return scaler.TargetType(meta.OneOf("type", "Utilization", "AverageValue"))
}
