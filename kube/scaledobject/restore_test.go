package scaledobject_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trimtab-go/trimtab/kube/internal/kubetest"
	"github.com/trimtab-go/trimtab/kube/scaledobject"
)

func awaitOriginal(t *testing.T, ns *kubetest.Namespace, want int64) {
	t.Helper()
	kubetest.Await(t, "originalReplicaCount", want, func() int64 {
		count, _, _ := unstructured.NestedInt64(ns.Get("ScaledObject", "web").Object, "status", "originalReplicaCount")
		return count
	})
}

// scaledUp returns a controller that has taken "web" from 2 replicas to 5.
func scaledUp(t *testing.T, ns *kubetest.Namespace, grace time.Duration, spec string) *running {
	ns.Deployment("web", 2)
	c := start(t, ns, scaledobject.Options{RestoreAfter: &grace})
	create(ns, "web", spec)
	ns.AwaitReplicas("web", 5)
	awaitOriginal(t, ns, 2)
	return c
}

func TestDeletingAnObjectLeavesTheCount(t *testing.T) {
	ns := namespace(t)
	c := scaledUp(t, ns, 0, strings.Replace(fixedSpec(5), "ReplicaCount: true", "ReplicaCount: false", 1))
	ns.Delete("ScaledObject", "web")
	kubetest.Await(t, "open triggers", 0, func() int { return int(c.open.Load()) })
	c.stop()
	assert.NotContains(t, c.logs.String(), "restor")
	assert.Equal(t, 5, ns.Replicas("web"))
}

func TestTheOriginalCountOutlivesRecreationAndRestart(t *testing.T) {
	ns := namespace(t)
	c := scaledUp(t, ns, time.Hour, fixedSpec(5))
	history := ns.History("web")
	ns.Delete("ScaledObject", "web")
	create(ns, "web", fixedSpec(5))
	awaitOriginal(t, ns, 2)
	c.stop()

	const grace = 2 * time.Second
	c = start(t, ns, scaledobject.Options{RestoreAfter: new(grace)})
	c.awaitDecisions("web", 1)
	deleted := time.Now()
	ns.Delete("ScaledObject", "web")
	ns.AwaitReplicas("web", 2)
	assert.GreaterOrEqual(t, time.Since(deleted), grace)
	assert.Equal(t, []int{5, 2}, history())
}

func TestARecreationThatArrivesAsOneChange(t *testing.T) {
	ns := namespace(t)
	c := scaledUp(t, ns, time.Hour, fixedSpec(5))
	func() {
		c.loading.Lock()
		defer c.loading.Unlock()
		ns.Patch("ScaledObject", "web", "spec: {maxReplicaCount: 50}")
		kubetest.Await(t, "the stalled load", 2, func() int { return int(c.open.Load()) })
		ns.Delete("ScaledObject", "web")
		create(ns, "web", fixedSpec(7))
		kubetest.Await(t, "the successor in the cache", ns.Get("ScaledObject", "web").GetUID(), func() types.UID {
			cached := ns.Object("ScaledObject", "web")
			require.NoError(t, client.IgnoreNotFound(c.cache.Get(t.Context(), client.ObjectKeyFromObject(cached), cached)))
			return cached.GetUID()
		})
	}()

	awaitEvents(t, ns, "ScaledUp", 2)
	awaitOriginal(t, ns, 2)
	var events corev1.EventList
	require.NoError(t, ns.Client.List(t.Context(), &events, client.InNamespace(ns.Name),
		client.MatchingFields{"involvedObject.uid": string(ns.Get("ScaledObject", "web").GetUID()), "reason": "ScaledUp"}))
	assert.Len(t, events.Items, 1, "the second change belongs to the successor")
	assert.Equal(t, 7, ns.Replicas("web"))
}

func TestARestoreIsCalledOff(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		meanwhile func(*kubetest.Namespace)
		log       string
		replicas  int
	}{
		"by an object of another name": {func(ns *kubetest.Namespace) { create(ns, "renamed", fixedSpec(5)) }, "has a ScaledObject again", 5},
		"by an HPA":                    {func(ns *kubetest.Namespace) { ns.Create(idleHPA) }, "has an autoscaler", 5},
		"by a count set by hand":       {func(ns *kubetest.Namespace) { ns.Patch("Deployment", "web", "spec: {replicas: 4}") }, "has been scaled", 4},
		"by a new target": {func(ns *kubetest.Namespace) {
			ns.Delete("Deployment", "web")
			ns.Deployment("web", 5)
		}, "replaced or deleted", 5},
	} {
		t.Run(name, func(t *testing.T) {
			ns := namespace(t)
			controller := scaledUp(t, ns, 15*time.Second, fixedSpec(5))
			ns.Delete("ScaledObject", "web")
			controller.awaitLog("will be restored")
			c.meanwhile(ns)
			controller.awaitLog(c.log)
			controller.stop()
			assert.Equal(t, c.replicas, ns.Replicas("web"))
		})
	}
}

func TestANewTargetHasItsOwnOriginalCount(t *testing.T) {
	ns := namespace(t)
	scaledUp(t, ns, 0, fixedSpec(5))
	ns.Deployment("other", 3)
	ns.Patch("ScaledObject", "web", "spec: {scaleTargetRef: {name: other}}")
	ns.AwaitReplicas("other", 5)
	awaitOriginal(t, ns, 3)

	ns.Delete("ScaledObject", "web")
	ns.AwaitReplicas("other", 3)
	assert.Equal(t, 5, ns.Replicas("web"))
}
