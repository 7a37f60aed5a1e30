package scenario

import (
	"cmp"
	"strconv"
	"time"

	"github.com/trimtab-go/trimtab/trigger/resource"
)

const sampleWindow = 30 * time.Second

// A podGroup is some pods that are alike.
type podGroup struct {
	count              int
	phase              resource.Phase
	ready, terminating bool
	age, since         time.Duration
	containers         []resource.Container
}

// parsePods returns nil only if f is absent.
func parsePods(f field) []podGroup {
	if f.absent() {
		return nil
	}
	groups, total := []podGroup{}, int64(0)
	for _, item := range f.items() {
		item.only("count", "phase", "ready", "terminating", "age", "since", "requests", "usage", "containers")
		g := podGroup{
			count:       or(item.get("count").count(), 1),
			phase:       resource.Phase(or(item.get("phase").oneOf("Running", "Pending", "Succeeded", "Failed", "Unknown"), "Running")),
			ready:       or(item.get("ready").flag(), true),
			terminating: or(item.get("terminating").flag(), false),
			age:         or(item.get("age").duration(), time.Hour),
			containers:  parseContainers(item),
		}
		g.since = or(item.get("since").duration(), g.age)
		groups, total = append(groups, g), total+int64(g.count)
	}
	if total > maxPods {
		f.errorf("has %d pods, and the limit is %d", total, maxPods)
	}
	return groups
}

func parseContainers(group field) (containers []resource.Container) {
	list := group.get("containers")
	if list.absent() {
		return []resource.Container{parseContainer(group)}
	}
	if !group.get("requests").absent() || !group.get("usage").absent() {
		list.errorf("replaces requests and usage: move those into a container")
	}
	for _, item := range list.items() {
		item.only("name", "requests", "usage")
		c := parseContainer(item)
		if c.Name = or(item.get("name").text(), ""); c.Name == "" {
			item.get("name").errorf("is required")
		}
		containers = append(containers, c)
	}
	return containers
}

func parseContainer(f field) resource.Container {
	amounts := func(f field) resource.Amounts {
		f.only("cpu", "memory")
		return resource.Amounts{CPU: f.get("cpu").amount(), Memory: f.get("memory").amount()}
	}
	return resource.Container{Requests: amounts(f.get("requests")), Usage: amounts(f.get("usage"))}
}

func countReady(groups []podGroup) (ready int) {
	for _, g := range groups {
		if g.phase == resource.PhaseRunning && g.ready && !g.terminating {
			ready += g.count
		}
	}
	return ready
}

// listPods returns the pods as of now. A pod's only container, if it has no
// name, is the one that the trigger asks for.
func listPods(groups []podGroup, now time.Time, container string) (pods []resource.Pod) {
	for _, g := range groups {
		pod := resource.Pod{
			Phase: g.phase, Terminating: g.terminating, Containers: g.containers,
			Started: now.Add(-g.age), Ready: resource.ReadyFalse, ReadyChanged: now.Add(-g.since),
			SampleTime: now, SampleWindow: sampleWindow,
		}
		if g.ready {
			pod.Ready = resource.ReadyTrue
		}
		if len(g.containers) == 1 && g.containers[0].Name == "" {
			only := g.containers[0]
			only.Name = cmp.Or(container, "main")
			pod.Containers = []resource.Container{only}
		}
		for range g.count {
			pod.Name = "pod-" + strconv.Itoa(len(pods)+1)
			pods = append(pods, pod)
		}
	}
	return pods
}
