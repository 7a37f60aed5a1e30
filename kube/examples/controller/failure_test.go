package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/kube/internal/kubetest"
)

// scaleOn creates the Deployment "web" with one replica, and a ScaledObject that
// asks every second for as many as load returns.
func scaleOn(t *testing.T, ns *kubetest.Namespace, load func() int32) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"load": %d}`, load()) }))
	t.Cleanup(server.Close)
	ns.Deployment("web", 1)
	ns.Create(`
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: web}
spec:
  scaleTargetRef: {name: web}
  pollingInterval: 1
  maxReplicaCount: 1000
  advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleUp: {tolerance: "0", policies: [{type: Pods, value: 100, periodSeconds: 1}]}}}}
  triggers: [{type: metrics-api, metadata: {url: %q, valueLocation: load, targetValue: "1"}}]`, server.URL)
}

func TestALeaderKilledUnderLoad(t *testing.T) {
	t.Parallel()
	ns := shared.Plane(t).Namespace(t)
	var load, lull atomic.Int32
	scaleOn(t, ns, func() int32 {
		if lull.Add(-1) >= 0 {
			return 0
		}
		return load.Add(1)
	})
	history := ns.History("web")
	awaitGrowth := func() {
		t.Helper()
		want := ns.Replicas("web") + 3
		kubetest.Await(t, "three more replicas", true, func() bool { return ns.Replicas("web") >= want })
	}

	leader := launch(t, ns.Plane, "--namespace", ns.Name)
	awaitGrowth()
	standby := launch(t, ns.Plane, "--namespace", ns.Name)
	awaitGrowth()
	leader.Kill()
	killed := time.Now()
	lull.Store(3) // the first that the new leader sees is no load at all
	awaitGrowth()

	assert.IsIncreasing(t, history(), "the count dipped")
	first, second := leader.writes(), standby.writes()
	require.NotEmpty(t, first)
	require.NotEmpty(t, second)
	assert.True(t, second[0].At.After(killed), "the standby wrote while the leader lived")
	assert.True(t, second[0].At.After(first[len(first)-1].At), "their writes overlap")
}

// It is not parallel, since it takes the API server from every test.
func TestAnAPIServerOutage(t *testing.T) {
	plane := shared.Plane(t)
	ns, elected := plane.Namespace(t), plane.Namespace(t)
	var load atomic.Int32
	load.Store(3)
	for _, n := range []*kubetest.Namespace{ns, elected} {
		scaleOn(t, n, load.Load)
	}
	alone := launch(t, plane, "--namespace", ns.Name, "--leader-elect=false")
	leader := launch(t, plane, "--namespace", elected.Name)
	ns.AwaitReplicas("web", 3)
	elected.AwaitReplicas("web", 3)
	before := ns.Get("Deployment", "web").GetGeneration()

	func() {
		plane.KillAPIServer()
		defer func() { require.NoError(t, plane.StartAPIServer(t.Context())) }()
		load.Store(6)
		assert.Equal(t, 1, leader.awaitExit(), "a leader that cannot renew its Lease must stop")
		kubetest.Await(t, "the failure on /autoscalers", true, func() bool {
			return strings.Contains(get(alone.metricsAddress+"/autoscalers"), "refused")
		})
		assert.Equal(t, "ok", get(alone.healthAddress+"/healthz"))
	}()

	launch(t, plane, "--namespace", elected.Name)
	for _, n := range []*kubetest.Namespace{ns, elected} {
		n.AwaitReplicas("web", 6)
		assert.Equal(t, before+1, n.Get("Deployment", "web").GetGeneration(), "from 3 to 6 should be the only change")
	}
	ns.Patch("ScaledObject", "web", "spec: {maxReplicaCount: 4}")
	ns.AwaitReplicas("web", 4)
	ns.AwaitCondition("web", "Ready", "True/ScaledObjectReady")
}
