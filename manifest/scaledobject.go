package manifest

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trimtab-go/trimtab/scaler"
)

const (
	annotationPrefix = "autoscaling.keda.sh/"

	defaultMax             = 100
	defaultPollingInterval = 30 * time.Second
	defaultCooldown        = 5 * time.Minute
	// hpaInterval is how often the HPA reads the triggers of a workload that is awake.
	hpaInterval = 15 * time.Second

	maxCount   = math.MaxInt32
	maxSeconds = 365 * 24 * 60 * 60
)

func (l *load) scaledObject(doc *document) *Object {
	spec, annotations := doc.open()
	o := doc.newObject()
	c := &o.Config
	readAnnotations(annotations, c)

	ref := spec.get("scaleTargetRef").mapping()
	o.ScaleTarget = readScaleTarget(ref, "deploymentName", o.Namespace)
	o.ScaleTarget.EnvSourceContainerName = ref.renamed("envSourceContainerName", "containerName").name("")
	ref.done()

	readBounds(spec.get("minReplicaCount"), spec.get("maxReplicaCount"), c)
	readIdle(spec.get("idleReplicaCount"), c)
	c.Cooldown = spec.get("cooldownPeriod").seconds(0, maxSeconds)
	c.InitialCooldown = spec.get("initialCooldownPeriod").seconds(0, maxSeconds)
	c.IdleInterval = valueOr(spec.get("pollingInterval").seconds(1, maxSeconds), defaultPollingInterval)
	c.Interval = min(c.IdleInterval, hpaInterval)

	advanced := spec.get("advanced").mapping()
	o.RestoreToOriginalReplicaCount = advanced.get("restoreToOriginalReplicaCount").boolean()
	readHPA(advanced.get("horizontalPodAutoscalerConfig").mapping(), c)
	modifiers := advanced.get("scalingModifiers").mapping()
	advanced.done()

	hasFormula := modifiersOn(modifiers)
	entries := l.readTriggers(spec.get("triggers"), o, hasFormula)
	if hasFormula {
		readModifiers(modifiers, entries, o)
	}
	modifiers.done()
	readFallback(spec.get("fallback"), o, hasFormula)
	spec.done()
	warnOfIdleSettings(spec, c)
	return o
}

func valueOr[T any](p *T, def T) T {
	if p == nil {
		return def
	}
	return *p
}

func readScaleTarget(ref *mapping, oldName, namespace string) ScaleTarget {
	return ScaleTarget{Ref: Ref{
		APIVersion: ref.get("apiVersion").name("apps/v1"),
		Kind:       ref.get("kind").name("Deployment"),
		Namespace:  namespace,
		Name:       ref.renamed("name", oldName).required().name(""),
	}}
}

func readBounds(least, most field, c *scaler.Config) {
	c.Min, _ = least.integer(0, maxCount)
	var given bool
	if c.Max, given = most.integer(1, maxCount); !given {
		c.Max = defaultMax
		if most.present() && most.node.Value != "" {
			c.Max = maxCount // it is wrong, so nothing is compared with it
		}
	}
	if c.Min > c.Max {
		least.errorf("%d is above the maximum of %d: lower it, or raise %s", c.Min, c.Max, most.path)
	}
}

func readIdle(f field, c *scaler.Config) {
	idle, given := f.integer(0, maxCount)
	if !given {
		return
	}
	if idle > 0 && idle >= c.Min {
		f.errorf("must be 0 or below minReplicaCount (%d), not %d: lower it, or raise the minimum", c.Min, idle)
	}
	c.Idle = &idle
}

// warnOfIdleSettings points out what matters only to a workload that can sleep.
// It passes over KEDA's defaults, which most templates spell out and which ask
// for nothing.
func warnOfIdleSettings(spec *mapping, c *scaler.Config) {
	if spec.report.errors > 0 {
		return
	}
	mayIdle := c.Min == 0 || c.Idle != nil
	if mayIdle && !onlyPods(c) {
		return
	}
	if mayIdle {
		key := "minReplicaCount"
		if c.Min > 0 {
			key = "idleReplicaCount"
		}
		spec.peek(key).warnf("cpu and memory cannot wake a workload, so it never goes below %d: "+
			"add another trigger, or set a minReplicaCount of 1 or more and no idleReplicaCount", max(c.Min, 1))
		return
	}
	cached := slices.ContainsFunc(c.Triggers, func(t scaler.Trigger) bool { return t.Interval != 0 })
	if f := spec.peek("pollingInterval"); c.IdleInterval > c.Interval && c.IdleInterval != defaultPollingInterval && !cached {
		f.warnf("has no effect, because the workload never sleeps and is polled every %v: remove it, or set useCachedMetrics on a trigger that allows it", c.Interval)
	}
	const neverSleeps = "has no effect, because the workload never sleeps: remove it, or slow scaling down with scaleDown.stabilizationWindowSeconds"
	if valueOr(c.Cooldown, defaultCooldown) != defaultCooldown {
		spec.peek("cooldownPeriod").warnf(neverSleeps)
	}
	if valueOr(c.InitialCooldown, 0) != 0 {
		spec.peek("initialCooldownPeriod").warnf(neverSleeps)
	}
}

func measuresPods(t scaler.Trigger) bool {
	kind := scaler.KindOf(t.Scaler)
	return kind == scaler.KindCPU || kind == scaler.KindMemory
}

func onlyPods(c *scaler.Config) bool {
	for _, t := range c.Triggers {
		if !measuresPods(t) {
			return false
		}
	}
	return len(c.Triggers) > 0
}

func readAnnotations(annotations *mapping, c *scaler.Config) {
	flag := func(name string) bool {
		f := annotations.get(annotationPrefix + name)
		if !f.present() {
			return false
		}
		on, err := strconv.ParseBool(f.text())
		if err != nil {
			f.warnf(`is neither "true" nor "false", and so counts as true, as in KEDA: write one of them`)
		}
		return on || err != nil
	}
	c.Pause = scaler.Pause{All: flag("paused"), ScaleDown: flag("paused-scale-in"), ScaleUp: flag("paused-scale-out")}
	c.ForceActive = flag("force-activation")
	if at := annotations.get(annotationPrefix + "paused-replicas"); at.present() {
		if n, ok := at.integer(0, maxCount); ok {
			c.Pause.At = &n
		} else if at.node.ShortTag() == "!!str" && strings.TrimSpace(at.node.Value) == "" {
			at.errorf("is empty: give the count to pause at, or remove the annotation to resume")
		}
	}

	var names []string
	for _, key := range annotations.known {
		names = append(names, strings.TrimPrefix(key, annotationPrefix))
	}
	for _, key := range annotations.keys {
		domain, name, _ := strings.Cut(key, "/")
		switch hint := didYouMean(name, names); {
		case slices.Contains(annotations.known, key) || !strings.Contains(domain, "keda"):
		case name == "transfer-hpa-ownership" || name == "hpa-excluded-labels":
			annotations.peek(key).warnf("has no effect here, because there is no HPA: only KEDA needs it")
		case hint != "":
			annotations.peek(key).warnf("unknown annotation%s", strings.Replace(hint, `"`, `"`+annotationPrefix, 1))
		case domain+"/" == annotationPrefix:
			annotations.peek(key).warnf("unknown annotation, which has no effect: remove it")
		}
	}
}
