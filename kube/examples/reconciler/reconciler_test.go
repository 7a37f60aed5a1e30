package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trimtab-go/trimtab/kube"
	"github.com/trimtab-go/trimtab/kube/internal/kubetest"
	"github.com/trimtab-go/trimtab/scaler"
)

var (
	shared     kubetest.Shared
	installCRD sync.Once // the plane outlives a test
)

func TestMain(m *testing.M) { shared.Main(m) }

func TestReconciler(t *testing.T) {
	ns := shared.Plane(t).Namespace(t)
	crd, err := os.ReadFile("crd.yaml")
	require.NoError(t, err)
	installCRD.Do(func() { ns.Create("%s", crd) })
	m := ns.Manager(ns.Admin, cache.Options{DefaultTransform: kube.Trim})
	require.NoError(t, addReconciler(t.Context(), m))
	kubetest.Run(t, m)

	var depth atomic.Int64
	queue := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintf(w, `{"depth": %d}`, depth.Load())
	}))
	t.Cleanup(queue.Close)

	pool := &WorkerPool{Spec: Spec{QueueURL: queue.URL, JobsPerReplica: 10, MaxReplicas: 3}}
	pool.Namespace, pool.Name = ns.Name, "mail"
	status := func() Status {
		var latest WorkerPool
		require.NoError(t, m.GetAPIReader().Get(t.Context(), client.ObjectKeyFromObject(pool), &latest))
		return latest.Status
	}
	awaitError := func(text string) {
		kubetest.Await(t, "an error with "+text, true, func() bool { return strings.Contains(status().Error, text) })
	}
	edit := func(change func(*Spec)) {
		before := pool.DeepCopyObject().(*WorkerPool)
		change(&pool.Spec)
		require.NoError(t, m.GetClient().Patch(t.Context(), pool, client.MergeFrom(before)))
	}

	// The Deployment comes later than its pool, and is woken.
	depth.Store(20)
	require.NoError(t, m.GetClient().Create(t.Context(), pool))
	awaitError("not found")
	ns.Deployment("mail", 0)
	ns.AwaitReplicas("mail", 2)
	kubetest.Await(t, "the status", Status{
		Reason:     scaler.ReasonProposal,
		LastChange: "0 -> 2: queue wakes the workload at 1; queue proposes 2 (20 / 10 each)",
	}, status)

	// After a bad edit, polling goes on under the last valid spec.
	edit(func(s *Spec) { s.MaxReplicas = 0 })
	awaitError("Max: must be")
	depth.Store(90)
	ns.AwaitReplicas("mail", 3)

	// A good edit applies at once, and the scale-down window then holds the count.
	edit(func(s *Spec) { s.MaxReplicas, s.JobsPerReplica = 3, 100 })
	kubetest.Await(t, "the reason", scaler.ReasonScaleDownWindow, func() scaler.Reason { return status().Reason })
	assert.Empty(t, status().Error)
	assert.Equal(t, 3, ns.Replicas("mail"))

	// A queue that cannot be read is not an empty one.
	edit(func(s *Spec) { s.QueueURL += "/gone" })
	awaitError("404")
	assert.Equal(t, 3, ns.Replicas("mail"))
}
