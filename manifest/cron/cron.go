// Package cron is KEDA's cron trigger for package manifest.
//
//	loader := manifest.Loader{Types: manifest.Registry{"cron": cron.Type()}}
//
// Its metadata is timezone, start, end and desiredReplicas, all required. While
// the window is open the trigger asks for exactly desiredReplicas, which is also
// its value in a formula; otherwise it reads 0.
//
// Zones are loaded with [time.LoadLocation]. A program that may run without a
// zone database imports time/tzdata.
package cron

import (
	"strings"
	"time"

	"github.com/trimtab-go/trimtab/cron"
	"github.com/trimtab-go/trimtab/manifest"
	"github.com/trimtab-go/trimtab/scaler"
)

// Type returns the trigger type that KEDA calls "cron".
func Type() manifest.TriggerType { return build }

func build(spec *manifest.TriggerSpec) scaler.Trigger {
	meta := spec.Metadata
	meta.Require("timezone", "start", "end", "desiredReplicas")
	zone := readZone(meta)
	start, end := readSchedule(meta, "start", zone), readSchedule(meta, "end", zone)
	replicas := meta.Int("desiredReplicas", 0)
	if replicas < 0 {
		meta.Errorf("desiredReplicas", "must be 0 or more, not %d", replicas)
	} else if replicas == 0 && !spec.Failed() {
		meta.Warnf("desiredReplicas", "0 has no effect, because the largest proposal wins: give the hours in which the workload runs, and set minReplicaCount to 0")
	}
	if spec.MetricType == scaler.TargetValue && !spec.UnderFormula {
		spec.Warnf("metricType", "has no effect, because a cron trigger asks for an exact count: remove it")
	}

	trigger := scaler.Trigger{Target: scaler.Replicas()}
	if start == nil || end == nil {
		return trigger
	}
	window, err := cron.NewWindow(start, end)
	if err != nil {
		meta.Errorf("end", "%v", err)
		return trigger
	}
	if err := window.CheckAlternation(); err != nil {
		meta.Warnf("end", "%v", err)
	}
	trigger.Scaler = window.Replicas(replicas)
	return trigger
}

// readZone gives UTC for a zone that is wrong, so that the schedules are still checked.
func readZone(meta *manifest.Params) *time.Location {
	name := meta.String("timezone", "")
	zone, err := time.LoadLocation(name)
	// "Local" would mean something else on each machine.
	if err != nil || strings.EqualFold(name, "local") {
		meta.Errorf("timezone", "unknown time zone %.60q: give an IANA name such as Europe/Berlin, America/New_York or UTC", name)
		return time.UTC
	}
	return zone
}

func readSchedule(meta *manifest.Params, key string, zone *time.Location) *cron.Schedule {
	text := meta.String(key, "")
	if text == "" {
		return nil
	}
	schedule, err := cron.Parse(text, zone)
	if err != nil {
		meta.Errorf(key, "%v", err)
		return nil
	}
	return schedule
}
